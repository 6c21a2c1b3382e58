"""CronWait, and the log route beside it."""

import asyncio

import mcp_types as types
import pytest

from tests.support.clock import settle

pytestmark = pytest.mark.anyio


async def start_waiting(agent, seconds=600):
    waiting = asyncio.ensure_future(agent.call("CronWait", timeoutSeconds=seconds))
    await settle()
    return waiting


async def check(agent):
    return (await agent.call("CronWait", timeoutSeconds=0))["runs"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_it_returns_a_run_as_it_comes_due_and_the_next_call_is_the_receipt(world, mode):
    agent = await world.connect(mode=mode)
    waiting = await start_waiting(agent)
    job = await agent.create(at="2m")
    await agent.turn("busy")
    await world.jump(119)
    assert not waiting.done()
    await world.jump(1)
    assert [event["job"] for event in (await waiting)["runs"]] == [job]
    assert (agent.heard, world.states()) == ([], ["sent"])
    assert await check(agent) == []
    assert world.states() == ["started"]


async def test_it_returns_nothing_when_the_time_is_up(world, agent):
    waiting = await start_waiting(agent, 30)
    await world.jump(30)
    assert await waiting == {"runs": []}
    assert "timeoutSeconds is -1" in await agent.refusal("CronWait", timeoutSeconds=-1)


async def test_it_returns_each_jobs_latest_logged_run_once(world, agent):
    await agent.create("often", every="1m")
    await agent.create("once", at="90s")
    deleted = await agent.create("unwanted", every="150s")
    await world.every(30, 6)
    await agent.call("CronDelete", id=deleted)
    assert await check(agent) == [agent.heard[1], agent.heard[-1]]
    assert await check(agent) == []


async def test_with_nobody_collecting_one_run_waits_and_later_slots_merge(world):
    agent = await world.connect(mode="auto")
    await agent.create(every="1m")
    await world.every(60, 4)
    assert [(run["state"], run["merged"]) for run in world.cli("runs")] == [("due", 3)]
    assert len(await check(agent)) == 1


async def test_a_cancelled_wait_takes_nothing(world):
    agent = await world.connect(mode="auto")
    await agent.create(at="1m")
    (await start_waiting(agent)).cancel()
    await world.jump(60)
    assert world.states() == ["due"]
    assert len(await check(agent)) == 1


async def test_a_cancellation_that_crosses_the_result_puts_the_run_back(world):
    agent = await world.connect(mode="auto")
    await agent.create(at="1m")
    await world.jump(60)
    [event] = await check(agent)
    for request in range(10):
        cancellation = types.CancelledNotification(params=types.CancelledNotificationParams(request_id=request))
        await agent.client.session.send_notification(cancellation)
    await settle()
    assert await check(agent) == [event]


async def test_a_run_with_no_receipt_is_sent_once_more_after_a_crash_and_labelled(world):
    agent = await world.connect(mode="auto", conversation="chat")
    await agent.create(at="1m")
    await world.jump(60)
    seen = []
    for _ in range(3):
        seen += await check(agent)
        await agent.kill()
        agent = await world.connect(mode="auto", conversation="chat")
    assert ["possible repeat" in event["text"] for event in seen] == [False, True]
    assert seen[0]["run"] == seen[1]["run"]
    assert world.states() == ["failed"]


@pytest.mark.filterwarnings("ignore:.*deprecated")
async def test_a_client_that_silences_notices_keeps_its_runs(world, agent):
    await agent.client.set_logging_level("error")
    await agent.create(at="1m")
    await world.jump(60)
    assert (agent.heard, world.states()) == ([], ["due"])
    await agent.client.set_logging_level("info")
    await settle()
    assert len(agent.heard) == 1
