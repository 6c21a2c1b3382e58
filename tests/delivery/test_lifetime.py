"""Scope, resuming, durable jobs, and several servers on one store."""

import anyio
import pytest

from wakeloop.scheduler.ports.delivery import SendError
from wakeloop.server.mcp.connection import LogRoute

pytestmark = pytest.mark.anyio


async def test_a_job_is_seen_deleted_and_heard_only_in_its_conversation(world, agent):
    other = await world.connect()
    job = await agent.create(every="1m")
    assert await other.jobs() == []
    assert "no job" in await other.refusal("CronDelete", id=job)
    await world.jump(60)
    await agent.close()
    await world.jump(60)
    assert (len(agent.heard), other.heard) == (1, [])
    assert [listed["status"] for listed in world.cli("list")] == ["closed"]


@pytest.mark.parametrize("ending", ["close", "kill"])
async def test_resuming_restores_what_is_still_ahead_with_no_tool_call(world, ending):
    first = await world.connect(conversation="chat")
    recurring, passed, ahead = [await first.create(**when) for when in ({"every": "4m"}, {"at": "5m"}, {"at": "20m"})]
    wakeup = (await first.wake_in(120))["id"]
    await getattr(first, ending)()
    await world.jump(600)
    resumed = await world.connect(conversation="chat")
    assert {event["job"] for event in resumed.heard} == {recurring, wakeup}
    assert all("late by" in text for text in resumed.texts)
    assert {job["id"] for job in await resumed.jobs()} == {recurring, ahead}
    assert [(run["state"], run["reason"]) for run in world.cli("runs", passed)] == [
        ("skipped", "its conversation was closed")
    ]


async def test_an_expired_job_is_not_restored(world):
    first = await world.connect(conversation="chat", expiry="1h")
    await first.create(every="10m")
    await first.close()
    await world.jump(2 * 3600)
    resumed = await world.connect(conversation="chat")
    assert resumed.heard == await resumed.jobs() == []
    assert [(run["state"], run["missed"]) for run in world.cli("runs")] == [("skipped", 5)]


async def test_a_run_that_was_waiting_at_a_crash_is_sent_plainly(world):
    first = await world.connect(conversation="chat")
    await first.create(at="1m")
    await first.turn("busy")
    await world.jump(60)
    await first.kill()
    resumed = await world.connect(conversation="chat")
    assert ["possible repeat" in text for text in resumed.texts] == [False]


async def test_two_servers_for_one_conversation_give_one_run_per_slot(world):
    one, two = await world.connect(conversation="chat"), await world.connect(conversation="chat")
    await one.create(every="1m")
    await world.every(60, 2)
    await two.jobs()
    await world.every(60, 2)
    await two.kill()
    await world.every(60, 2)
    minutes = [[event["due"][14:16] for event in agent.heard] for agent in (one, two)]
    assert minutes == [["01", "02", "05", "06"], ["03", "04"]]


@pytest.mark.parametrize("when", [{"every": "1m"}, {"at": "1m"}])
@pytest.mark.parametrize("takeover", ["by a second server", "of a durable job"])
@pytest.mark.parametrize("ending", ["killed", "fails", "succeeds"])
async def test_a_run_in_mid_send_is_not_lost_when_its_job_moves_on(world, monkeypatch, when, takeover, ending):
    send, stuck, unstuck = LogRoute.send, [], anyio.Event()

    async def stick_once(route, event):
        if not stuck:
            stuck.append(event)
            await unstuck.wait()
            if ending == "fails":
                raise SendError("the pipe broke")
        await send(route, event)

    monkeypatch.setattr(LogRoute, "send", stick_once)
    if takeover == "by a second server":
        first, second = await world.connect(conversation="chat"), await world.connect(conversation="chat")
        await first.create(**when)
    else:
        await (creator := await world.connect(conversation="creator")).create(durable=True, **when)
        await creator.close()
        first = await world.connect()
    await world.jump(60)
    if takeover == "by a second server":
        await second.jobs()
    else:
        second = await world.connect(conversation="creator")
    await world.jump(60)
    await first.kill() if ending == "killed" else unstuck.set()
    await world.every(1, 2)

    heard = first.heard + second.heard
    assert sorted(event["run"] for event in heard) == sorted(run["id"] for run in world.cli("runs"))
    assert [event["run"] for event in heard if "possible repeat" in event["text"]] == [stuck[0].run] * (
        ending == "killed"
    )


async def test_a_durable_job_goes_to_its_creator_then_to_one_adopter_then_back(world):
    creator = await world.connect(conversation="creator")
    job = await creator.create(every="1m", durable=True)
    older = await world.connect()
    await world.jump(1)
    newer, elsewhere = await world.connect(), await world.connect(project=world.home)
    assert [listed["id"] for listed in await older.jobs()] == [job]
    assert await elsewhere.jobs() == []
    await world.jump(59)
    await creator.kill()
    await world.jump(60)
    await older.turn("busy")
    await older.turn("done")
    await world.jump(60)
    back = await world.connect(conversation="creator")
    await world.jump(60)
    minutes = [[event["due"][14:16] for event in agent.heard] for agent in (creator, newer, older, back, elsewhere)]
    assert minutes == [["01"], ["02"], ["03"], ["04"], []]


async def test_a_death_is_noticed_with_no_time_passing(world):
    creator, heir = await world.connect(), await world.connect()
    await creator.create(at="1m", durable=True)
    await creator.turn("busy")
    await world.jump(60)
    await creator.kill()
    assert len(heir.heard) == 1


async def test_an_adopter_that_can_be_woken_is_preferred(world):
    creator, wakeable = await world.connect(), await world.connect(mode="auto")
    await wakeable.request("events/poll", name="prompt.due")
    await creator.create(at="1m", durable=True)
    await world.jump(1)
    latest = await world.connect()
    await creator.close()
    await world.jump(60)
    assert latest.heard == []
    assert len((await wakeable.call("CronWait", timeoutSeconds=0))["runs"]) == 1


async def test_a_durable_one_shot_catches_up_in_the_next_conversation(world, agent):
    await agent.create(at="1m", durable=True)
    await agent.close()
    await world.jump(3600)
    assert ["late by 59m" in text for text in (await world.connect()).texts] == [True]


async def test_jobs_of_a_conversation_that_never_returns_are_settled(world, agent):
    gone = await world.connect()
    await gone.create(at="1m")
    await gone.create(every="1d")
    await gone.close()
    await world.jump(8 * 86_400)
    assert (world.cli("list"), world.states()) == ([], ["skipped", "skipped"])
