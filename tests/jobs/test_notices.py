"""Whatever will not happen is said, once, in each place."""

import pytest

from tests.hosts.test_host_routes import hook, inbox, we_are_the_host  # noqa: F401
from wakeloop.scheduler.delivery.courier import Courier

pytestmark = pytest.mark.anyio


async def listed(agent):
    return [notice["job"] for notice in (await agent.call("CronList"))["notices"]]


def shown(world, *options):
    return [notice["job"] for notice in world.cli("status", *options)["notices"]]


async def test_a_reminder_missed_while_its_host_was_closed_is_told_once_in_each_place(world):
    first = await world.connect(conversation="chat")
    missed, other = await first.create("Take the bread out", at="5m"), await first.create("tick", every="11m")
    await first.close()
    await world.jump(600)
    resumed = await world.connect(conversation="chat")
    await world.every(660, 2)
    assert [missed in each and "Take the bread out" in each for each in world.notifications] == [True]
    assert [(event["job"], missed in event["text"]) for event in resumed.heard] == [(other, True), (other, False)]
    assert all(text.endswith("]\ntick") for text in resumed.texts)
    assert [await listed(resumed), await listed(resumed)] == [[missed], []]
    assert [shown(world), shown(world), shown(world, "--all")] == [[missed], [], [missed]]


async def test_any_running_process_tells_at_the_time_and_resuming_does_not_tell_again(world, agent):
    first = await world.connect(conversation="chat")
    job = await first.create(at="5m")
    await first.close()
    await world.jump(299)
    assert world.notifications == []
    await world.jump(9)
    assert [job in each and "its conversation is closed" in each for each in world.notifications] == [True]
    assert await listed(agent) == []
    resumed = await world.connect(conversation="chat")
    assert (world.states(), len(world.notifications), await listed(resumed)) == (["skipped"], 1, [job])


async def test_with_nothing_running_status_finds_it(world, agent):
    job = await agent.create(at="5m")
    await agent.kill()
    await world.jump(600)
    assert f"Job {job} (check the deploy): It is due, but its conversation is closed." in world.command("status")[1]


@pytest.mark.parametrize("kind", ["one-off", "loop", "daily"])
async def test_sleeping_past_catch_up_is_told_and_the_next_call_carries_it(world, agent, kind):
    when = {"one-off": {"at": "1h"}, "daily": {"cron": "0 13 * * *"}}.get(kind)
    job = await agent.create(**when) if when else (await agent.wake_in(3600))["id"]
    await world.jump(14 * 3600)
    assert [job in each and "catch_up" in each for each in world.notifications] == [True]
    notes = [(await agent.call("CronCreate", prompt=prompt, at="1h"))["notes"] for prompt in "ab"]
    assert [[job in note for note in each] for each in notes] == [[True], []]


async def test_a_hook_tells_the_person_and_the_model_at_the_next_start_or_turn(world, inbox):  # noqa: F811
    agent = await world.connect("claude-code", "auto", environ=inbox.environ)
    job = await agent.create("Stretch", at="1m")
    await hook("claude", "start", session_id="second")
    await world.jump(120)
    assert await hook("claude", "prompt", session_id="second", prompt="hello") is None
    answer = await hook("claude", "start", session_id="first")
    assert (job in answer["systemMessage"], job in answer["hookSpecificOutput"]["additionalContext"]) == (True, True)
    assert await hook("claude", "prompt", session_id="first", prompt="hello") is None


async def test_a_host_that_exits_with_its_turn_promises_nothing_and_tells_as_it_goes(world, inbox):  # noqa: F811
    agent = await world.connect("claude-code", "auto", environ=inbox.environ | {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    made = await agent.call("CronCreate", prompt="p", at="1h")
    assert ("notification" in made["delivery"]["note"], "will not fire" in made["delivery"]["note"]) == (False, True)
    await agent.close()
    assert [made["id"] in each for each in world.notifications] == [True]


async def test_one_cause_gives_one_notice_until_it_clears(world, agent):
    await agent.create(every="1h")
    counts = []
    for outcome in ("failed", "failed", "done", "failed"):
        await world.jump(3600)
        await agent.turn(outcome, agent.heard[-1])
        counts.append(len(world.notifications))
    assert counts == [1, 1, 1, 2]
    assert [notice["resolved"] for notice in world.cli("status")["notices"]] == [True, False]


async def test_what_was_merged_paused_interrupted_or_deleted_is_no_news(world, agent):
    paused, merged, once = [await agent.create(**when) for when in ({"every": "2m"}, {"every": "1m"}, {"at": "1m"})]
    await agent.turn("busy")
    await world.every(60, 3)
    for job in (paused, once):
        world.cli("pause", job)
    await agent.turn("done")
    await agent.turn("interrupted", agent.heard[0])
    world.cli("pause", merged)
    await world.jump(2 * 86_400)
    world.cli("resume", paused)
    world.cli("delete", merged)
    await agent.wake_in(60)
    await agent.call("ScheduleWakeup", stop=True)
    assert world.notices() == world.notifications == []


async def test_a_job_that_expires_and_a_loop_that_sets_no_wakeup_are_told(world):
    agent = await world.connect(expiry="2m")
    loop, job = (await agent.wake_in(60))["id"], await agent.create(every="90s")
    await world.jump(60)
    await agent.turn("done", agent.heard[0])
    await world.every(60, 3)
    [ended, expired] = world.notices()
    assert (loop in ended, "no new wakeup" in ended, job in expired, "expiry" in expired) == (True,) * 4


async def test_many_at_once_make_one_notification_that_names_each(world, agent):
    jobs = [await agent.create(f"p{number}", at="1h") for number in range(20)]
    await world.jump(14 * 3600)
    assert [all(job in each for job in jobs) for each in world.notifications] == [True]
    assert sorted(shown(world)) == sorted(jobs)


async def test_a_notice_whose_prompt_did_not_arrive_is_told_again(world):
    agent = await world.connect(mode="auto", conversation="chat")
    missed = await agent.create(at="1m")
    await agent.create("later", at="14h")
    await world.jump(14 * 3600)
    texts = [(await agent.call("CronWait", timeoutSeconds=0))["runs"][0]["text"]]
    await agent.kill()
    again = await world.connect(mode="auto", conversation="chat")
    texts += [(await again.call("CronWait", timeoutSeconds=0))["runs"][0]["text"]]
    assert [missed in text for text in texts] == [True, True]


async def test_a_suspended_host_gives_up_its_durable_job_and_its_own_is_reported(world, monkeypatch):
    suspended, live = await world.connect(), await world.connect()
    durable, own = await suspended.create("shared", every="1m", durable=True), await suspended.create(every="1m")
    deliver, stopped = Courier.deliver, [suspended.services]

    async def unless_suspended(courier):
        if courier._s not in stopped:
            return await deliver(courier)
        for entry in courier._attached.values():
            entry.check_at = 2**62
        return None

    monkeypatch.setattr(Courier, "deliver", unless_suspended)
    await world.jump(60)
    await world.every(8, 3)
    assert [event["job"] for event in live.heard] == [durable]
    assert [own in each and "not responding" in each for each in world.notifications] == [True]
    stopped.clear()
    await world.every(8, 6)
    assert ([event["job"] for event in suspended.heard].count(durable), len(live.heard)) == (1, 1)


async def test_a_notice_cannot_steer_the_terminal(world, agent):
    await agent.create("\x1b[2J\u202eevil", at="1m")
    await world.jump(14 * 3600)
    assert "\\x1b[2J\\u202eevil" in world.command("status")[1]


async def test_status_shows_what_is_due_and_why_it_has_not_started(world, agent):
    await agent.create("stir", at="1m")
    await agent.turn("busy")
    closed = await world.connect(conversation="chat")
    await closed.create("bread", at="1m")
    await closed.close()
    await world.jump(90)
    world.configure("disable = true")
    said, [waiting] = world.command("status")[1], world.cli("status")["waiting"]
    assert f"{waiting['id']}, due 2027-01-04 12:01:00+00:00: {waiting['reason']}" in said
    assert ("bread  (overdue, " in said, "is disabled" in said, "Nothing needs you" in said) == (True, True, False)


async def test_an_unread_notice_says_how_the_job_ended(world, agent):
    first = await world.connect(conversation="chat")
    await first.create(at="1m")
    await first.close()
    await world.jump(70)
    await world.connect(conversation="chat")
    assert (["was skipped" in each for each in world.notices()], len(world.notifications)) == ([True], 1)


@pytest.mark.sqlite_only
async def test_many_processes_give_one_notification_for_a_store_that_cannot_be_used(world):
    world.store.mkdir(exist_ok=True)
    (world.store / "wakeloop.db").write_text("not a database, though long enough to be taken for one")
    for _ in range(3):
        await world.connect()
    assert ["no job can run" in each for each in world.notifications] == [True]
