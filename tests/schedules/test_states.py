"""A schedule stays in view, and says so, for as long as something is owed."""

from pathlib import Path

import psutil
import pytest

from tests.schedules.test_schedules import add, outcome, reaches, repo, server  # noqa: F401
from tests.support.world import until

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("repo")]


def statuses(world):
    return [job["status"] for job in world.cli("list")]


async def test_a_one_off_approved_after_its_time_runs_now(world):
    await world.serve()
    job = await (await world.connect(agent="asker")).create("hello", at="1h", fresh=True, name="n")
    await world.every(86_400, 2)
    assert "runs now" in world.cli("approve", job)["notes"][0]
    await until(lambda: world.states() == ["done"])


async def test_a_one_off_is_listed_until_its_run_is_archived(world):
    await world.serve()
    add(world, "WRITE a.txt", "--at", "1m", agent="asker")
    await world.jump(60)
    [run] = await until(lambda: world.cli("status")["runs"])
    assert statuses(world) == ["active"]
    world.cli("answer", run["id"], "allow")
    await reaches(world, run["id"], "done")
    assert statuses(world) == ["active"]
    world.cli("archive", run["id"], "--save")
    assert (statuses(world), world.notices()) == ([], [])


async def test_a_one_off_that_fails_stays_and_can_be_tried_again(world):
    await world.serve()
    job = add(world, f"$ test -e {world.root}/mended", "--at", "1m")
    await world.jump(60)
    await until(lambda: statuses(world) == ["paused"])
    assert [job in notice and "failed" in notice for notice in world.notifications] == [True]
    (world.root / "mended").touch()
    world.cli("resume", job)
    await until(lambda: world.states() == ["failed", "done"])
    assert statuses(world) == []


async def test_with_nothing_serving_the_model_the_person_and_doctor_are_told(world):
    agent = await world.connect(agent="asker", model_schedules="allow")
    made = await agent.call("CronCreate", prompt="p", every="1h", fresh=True, name="nightly")
    assert ["Nothing is serving" in note for note in made["notes"]].count(True) == 1
    status, said, _ = world.command("doctor")
    assert (status, f"Schedule nightly ({made['id']}): Nothing is serving" in said) == (1, True)
    await world.every(3600, 3)
    assert [made["id"] in each and "nothing is serving" in each for each in world.notifications] == [True]
    assert [notice["job"] for notice in (await agent.call("CronList"))["notices"]] == [made["id"]]


async def test_a_run_held_past_catch_up_is_told_once(world):
    await world.serve(hold_command="false", catch_up="10m")
    job = add(world, "$ true")
    for count in (1, 2):
        await world.jump(3600 - 601 * (count > 1))
        await until(lambda: world.states()[-1:] == ["held"])
        await world.jump(601)
        await until(lambda count=count: world.states() == ["skipped"] * count)
    assert [job in each and "hold command" in each for each in world.notifications] == [True]


async def test_deleting_a_schedule_stops_its_agent_keeps_its_work_and_says_so(world):
    await world.serve()
    job = add(world, "$ echo $$ > pid; exec sleep 600")
    run = world.cli("run", job)["id"]
    [pid] = await until(lambda: [path for path in world.store.glob("worktrees/*/pid") if path.read_text()])
    assert f"Run {run} was stopped" in world.cli("delete", job)["notes"][0]
    await until(lambda: world.notifications)
    assert not psutil.pid_exists(int(pid.read_text()))
    assert [(each["id"], each["state"]) for each in world.cli("status")["runs"]] == [(run, "cancelled")]
    assert str(pid.parent) in world.notifications[0]


@pytest.mark.parametrize("ending", ["close", "kill"])
@pytest.mark.parametrize("verdict", ["allow", "deny"])
async def test_a_request_for_permission_outlasts_a_restart_of_serve(world, ending, verdict):
    first = await world.serve()
    run = await outcome(world, add(world, "WRITE a.txt", agent="asker"))
    await getattr(first, ending)()
    await world.serve()
    assert world.cli("runs", run["id"])["request"] == run["request"]
    world.cli("answer", run["id"], verdict)
    done = await reaches(world, run["id"], "done")
    assert (done["asked"], Path(run["worktree"], "a.txt").exists(), world.notices()) == (1, verdict == "allow", [])
