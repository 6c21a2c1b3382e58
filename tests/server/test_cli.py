"""The command line, beside a running server."""

import pytest

from tests.support.clock import settle

pytestmark = pytest.mark.anyio


async def test_list_shows_every_conversation_soonest_first_and_paused_last(world, agent):
    other = await world.connect(project=world.home)
    paused, later, sooner = await agent.create(every="1m"), await agent.create(at="2h"), await other.create(at="1h")
    world.cli("pause", paused)
    assert [(job["id"], job["nextFireAt"]) for job in world.cli("list")] == [
        (sooner, "2027-01-04T13:00:00+00:00"),
        (later, "2027-01-04T14:00:00+00:00"),
        (paused, None),
    ]


async def test_paused_slots_are_counted_and_never_run(world, agent):
    job = await agent.create(every="1m")
    world.cli("pause", job)
    await world.every(70, 3)
    assert world.cli("resume", job)["nextFireAt"] == "2027-01-04T12:04:00+00:00"
    await world.jump(30)
    assert [event["due"][11:16] for event in agent.heard] == ["12:04"]
    assert [(run["state"], run["missed"]) for run in world.cli("runs", job)] == [("sent", 0), ("skipped", 2)]


@pytest.mark.parametrize("paused", [False, True])
async def test_run_reaches_another_process_at_once_and_keeps_the_cadence(world, agent, paused):
    job = await agent.create(every="1h")
    if paused:
        world.cli("pause", job)
    await world.jump(100)
    run = world.cli("run", job)
    await settle()
    assert [(event["run"], "by hand" in event["text"]) for event in agent.heard] == [(run["id"], True)]
    assert world.cli("resume", job)["nextFireAt"] == "2027-01-04T13:00:00+00:00"


async def test_run_says_when_nobody_can_receive_it(world, agent):
    job = await agent.create(every="1h")
    await agent.close()
    assert "conversation is closed" in world.cli("run", job)["notes"][0]


async def test_delete_stops_a_job_in_another_process(world, agent):
    job = await agent.create(every="1m")
    assert world.command("delete", job.upper()) == (0, f"Deleted {job}.\n", "")
    await world.jump(60)
    assert agent.heard == []


@pytest.mark.parametrize("command", ["delete", "pause", "resume", "run", "runs"])
async def test_an_unknown_job_is_named(world, command):
    assert "There is no job 'nope'" in world.cli_refusal(command, "nope")


async def test_tables_cannot_steer_the_terminal(world, agent):
    await agent.create("\x1b]0;pwned\x07 \u202eevil\nmore", every="1m")
    await world.jump(60)
    await agent.call("schedule_noop", summary="\x1b[2Jquiet")
    listed, runs = world.command("list")[1], world.command("runs")[1]
    assert "\\x1b]0;pwned\\x07 \\u202eevil more" in listed
    assert "\\x1b[2Jquiet" in runs
    assert all(line.isprintable() for line in (listed + runs).split("\n"))
