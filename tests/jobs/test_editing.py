"""An edit makes only what creating could have made."""

import pytest

from tests.support.repo import AGENTS, make_repo
from tests.support.world import until

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("made", [{"cron": "0 15 * * *"}, {"every": "3h"}])
@pytest.mark.parametrize(
    "change", [("--timezone", "Europe/Berlin"), ("--cron", "0 16 * * *"), ("--every", "2h"), ("--times", "17:00")]
)
async def test_a_one_off_written_as_a_cadence_stays_one(world, agent, made, change):
    job = await agent.create(recurring=False, **made)
    assert world.cli("edit", job, *change)["recurring"] is False
    await world.every(3 * 3600, 20)
    assert (len(agent.heard), world.cli("list")) == (1, [])


async def test_a_one_off_that_is_given_a_cadence_expires_like_any_other(world, agent):
    job = await agent.create(at="1h")
    assert world.cli("edit", job, "--every", "1h")["expiresAt"] == "2027-01-11T12:00:00+00:00"
    assert world.cli("edit", job, "--at", "30d")["expiresAt"] is None


async def test_a_new_zone_leaves_an_intervals_countdown_alone(world, agent):
    job = await agent.create(every="1h")
    await world.jump(1800)
    assert world.cli("edit", job, "--timezone", "Asia/Tokyo")["nextFireAt"] == "2027-01-04T22:00:00+09:00"
    await world.every(1800, 3)
    assert [event["due"][11:16] for event in agent.heard] == ["22:00", "23:00"]


@pytest.mark.parametrize("limit", [1, 2])
async def test_lowering_max_runs_to_the_runs_made_allows_no_more(world, agent, limit):
    job = await agent.create(every="1m")
    await world.every(60, 2)
    await agent.turn("busy")
    await world.jump(60)
    assert "stops here" in world.cli("edit", job, "--max-runs", limit)["notes"][0]
    await agent.turn("done")
    await world.every(60, 2)
    assert (len(agent.heard), world.cli("list")) == (2, [])


@pytest.fixture
def repos(world):
    world.configure(AGENTS)
    folders = make_repo(world.project), make_repo(world.root / "other")
    for folder in folders:
        (folder / "check.sh").write_text(f"#!/bin/sh\necho in {folder.name} | tee -a {world.root}/ran\n")
        (folder / "check.sh").chmod(0o755)
    return folders


async def watched_schedule(world):
    words = ("--name", "n", "--prompt", "$ true", "--agent", "shell", "--every", "1h", "--watch", "./check.sh")
    await world.command_in_thread("add", *words)
    return world.cli("list")[0]["id"]


async def test_a_watched_schedule_becomes_a_one_off_only_without_its_watch(world, repos):
    job = await watched_schedule(world)
    assert "needs a recurring" in world.cli_refusal("edit", job, "--at", "1m")
    world.cli("edit", job, "--at", "1m", "--watch", "")
    await world.serve()
    await world.jump(60)
    await until(lambda: world.states() == ["done"])


async def test_a_watch_moves_with_its_schedule_to_another_repo(world, repos):
    job = await watched_schedule(world)
    assert "| in other" in (await world.command_in_thread("edit", job, "--repo", repos[1]))[1]
    (repos[0] / "check.sh").unlink()
    assert "is not an executable file" in world.cli_refusal("edit", job, "--repo", repos[0])


async def test_a_models_watch_needs_approval_again_in_another_repo(world, repos):
    agent = await world.connect(agent="asker")
    job = await agent.create(every="1h", fresh=True, name="n", watch=["./check.sh"])
    await world.command_in_thread("approve", job, "--yes")
    assert world.cli("edit", job, "--repo", repos[1])["status"] == "needs approval"
    assert (world.root / "ran").read_text() == "in project\n"
    assert f"{repos[1]}/check.sh" in world.cli("status")["approvals"][0]["description"]


@pytest.mark.parametrize("due_when_paused", [False, True])
async def test_a_one_off_resumed_after_its_time_runs_now(world, agent, due_when_paused):
    job = await agent.create(at="1m")
    await agent.turn("busy")
    await world.jump(60 * due_when_paused)
    world.cli("pause", job)
    await agent.turn("done")
    await world.every(86_400, 3)
    assert world.cli("resume", job)["notes"] == ["Its time has passed, so it runs now."]
    await world.jump(0)
    assert (["late by" in text for text in agent.texts], world.states()) == ([True], ["sent"])


async def test_a_one_off_that_is_postponed_while_it_waits_runs_once_at_the_new_time(world, agent):
    job = await agent.create(at="1m")
    await agent.turn("busy")
    await world.jump(60)
    world.cli("edit", job, "--at", "1h")
    await agent.turn("done")
    assert agent.heard == []
    await world.jump(3600)
    assert (len(agent.heard), world.states(job), world.notices()) == (1, ["skipped", "sent"], [])
