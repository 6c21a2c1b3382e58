"""Receipts, busy conversations and schedule_noop."""

import pytest

pytestmark = pytest.mark.anyio


async def test_slots_during_a_turn_merge_into_one_prompt_after_it(world, agent):
    job = await agent.create(every="1m")
    await agent.turn("busy")
    await world.every(60, 3)
    assert agent.heard == []
    assert world.cli("runs")[0]["reason"] == "waiting for the turn to end"
    await agent.turn("done")
    assert ["2 more merged" in text for text in agent.texts] == [True]
    await agent.turn("busy", agent.heard[0])
    assert world.states(job) == ["started"]
    await agent.turn("done")
    assert world.states(job) == ["done"]


async def test_a_long_turn_gets_no_prompt_in_its_middle_and_its_failure_is_recorded(world, agent):
    job = await agent.create(every="1m")
    await world.jump(60)
    await agent.turn("busy", agent.heard[0])
    await world.every(600, 5)
    assert (len(agent.heard), world.notices()) == (1, [])
    await world.every(600, 3)
    assert ["has waited for over an hour" in notice for notice in world.notices()] == [True]
    await agent.turn("failed", agent.heard[0], reason="out of credit")
    assert [(run["state"], run["reason"]) for run in world.cli("runs", job)][-1] == ("failed", "out of credit")


async def test_a_turn_that_outlasts_all_waiting_still_has_its_end_recorded(world, agent):
    job = await agent.create(every="1h")
    await world.jump(3600)
    await agent.turn("busy", agent.heard[0])
    await world.every(3600, 13)
    assert len(agent.heard) == 2
    await agent.turn("failed", agent.heard[0])
    assert world.states(job)[0] == "failed"


async def test_deleting_a_job_cancels_its_waiting_run(world, agent):
    jobs = [await agent.create(every="1m"), await agent.create(at="1m")]
    await agent.turn("busy")
    await world.jump(60)
    for job in jobs:
        await agent.call("CronDelete", id=job)
    await agent.turn("done")
    assert agent.heard == (await agent.call("CronWait", timeoutSeconds=0))["runs"] == []
    assert world.states() == ["cancelled", "cancelled"]


async def test_a_failing_job_backs_off_and_a_success_resets_it(world, agent):
    await agent.create(every="1m")
    await world.jump(60)
    await agent.turn("failed", agent.heard[0])
    await world.jump(60)
    assert len(agent.heard) == 1
    await world.jump(60)
    await agent.turn("done", agent.heard[1])
    await world.jump(60)
    assert world.states() == ["failed", "done", "sent"]


async def test_noop_closes_the_open_run_and_keeps_the_job(world, agent):
    job = await agent.create(every="1m")
    assert "no open run" in await agent.refusal("schedule_noop", summary="nothing")
    await world.every(60, 2)
    assert "one line" in await agent.refusal("schedule_noop", summary="two\nlines")
    closed = await agent.call("schedule_noop", summary="Deploy is still green")
    assert (closed["id"], closed["state"], closed["summary"]) == (
        agent.heard[1]["run"],
        "noop",
        "Deploy is still green",
    )
    assert "no open run" in await agent.refusal("schedule_noop", summary="again")
    assert [(listed["id"], listed["lastRun"]) for listed in await agent.jobs()] == [(job, closed)]


async def test_noop_needs_the_run_when_several_are_open_and_only_its_own(world, agent):
    stranger = await world.connect()
    await agent.create("a", at="1m")
    await agent.create("b", at="1m")
    await world.jump(60)
    first, second = (event["run"] for event in agent.heard)
    assert first in await agent.refusal("schedule_noop", summary="s")
    assert "no open run" in await stranger.refusal("schedule_noop", summary="s", run=first)
    assert (await agent.call("schedule_noop", summary="s", run=first))["id"] == first
    assert (await agent.call("schedule_noop", summary="s"))["id"] == second


async def test_a_run_is_closed_once_its_turn_ends(world, agent):
    await agent.create(at="1m")
    await world.jump(60)
    await agent.turn("done", agent.heard[0])
    assert "no open run" in await agent.refusal("schedule_noop", summary="too late")
