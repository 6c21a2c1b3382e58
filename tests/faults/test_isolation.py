"""One failure touches nothing else: a send, a route, or a commit whose answer is lost."""

import pytest

from tests.support.repo import AGENTS, make_repo
from tests.support.world import until
from tests.watches.test_watches import data, person
from wakeloop.hosts.base.host import Host
from wakeloop.scheduler.delivery import outbox
from wakeloop.scheduler.errors import StoreError
from wakeloop.scheduler.ports.delivery import SendError, SendUnconfirmed
from wakeloop.server.mcp.connection import LogRoute

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("error", "labelled"), [(SendError, False), (SendUnconfirmed, True), (KeyError, True)])
async def test_when_one_send_of_a_batch_fails_the_earlier_ones_are_not_repeated(
    world, agent, monkeypatch, error, labelled
):
    send, tries = LogRoute.send, []

    async def fail_the_second(route, event):
        tries.append(event.run)
        if len(tries) == 2:
            raise error("the pipe broke")
        await send(route, event)

    monkeypatch.setattr(LogRoute, "send", fail_the_second)
    for prompt in "abc":
        await agent.create(prompt, at="1m")
    await world.jump(60)
    await world.every(1, 3)
    assert sorted(text[-1] for text in agent.texts) == ["a", "b", "c"]
    assert [event["run"] for event in agent.heard if "possible repeat" in event["text"]] == [tries[1]] * labelled


def lose_the_answer_to_a_commit(services, monkeypatch, once):
    """The first transaction that leaves a row for the query `once` is committed, but seems to fail."""
    database, lost = services.store.database, []
    transaction = database.transaction

    def ambiguous(work):
        result = transaction(work)
        if not lost and database.query(once):
            lost.append(True)
            raise StoreError("the connection dropped during COMMIT")
        return result

    monkeypatch.setattr(database, "transaction", ambiguous)
    return lost


async def test_a_run_taken_by_a_commit_that_seemed_to_fail_is_still_sent(world, agent, monkeypatch):
    await agent.create(at="1m")
    lost = lose_the_answer_to_a_commit(agent.services, monkeypatch, "SELECT 1 FROM run WHERE state = 'sent'")
    await world.jump(60)
    await world.jump(2)
    assert (lost, len(agent.heard)) == ([True], 1)


async def test_an_agent_admitted_by_a_commit_that_seemed_to_fail_still_starts_once(world, monkeypatch):
    world.configure(AGENTS)
    make_repo(world.project)
    server = await world.serve()
    world.cli("add", "--name", "n", "--prompt", f"$ echo >> {world.root}/ran", "--agent", "shell", "--at", "1m")
    lost = lose_the_answer_to_a_commit(server.services, monkeypatch, "SELECT 1 FROM run WHERE state = 'started'")
    await world.jump(60)
    await world.jump(2)
    await until(lambda: world.states() == ["done"])
    assert (lost, (world.root / "ran").read_text()) == ([True], "\n")


@pytest.mark.parametrize("part", ["route", "observe", "take"])
async def test_a_fault_in_one_conversation_holds_up_no_other_and_is_told(world, monkeypatch, part):
    agent, jobs, broken = await world.connect("codex-mcp-client", environ={"PATH": ""}), {}, []
    for thread in ("bad", "good"):
        agent.meta = {"threadId": thread}
        jobs[thread] = await agent.create(thread, every="1m")

    def fail_for(conversation):
        if broken and conversation == "bad":
            raise RuntimeError("a surprise")

    take, route = outbox._take, Host.route
    monkeypatch.setattr(
        "wakeloop.hosts.codex.host.Codex.route",
        lambda host, name: (part == "route" and fail_for(name)) or route(host, name),
    )
    if part == "take":
        monkeypatch.setattr(outbox, "_take", lambda s, each, *more: fail_for(each.id) or take(s, each, *more))
    elif part == "observe":
        monkeypatch.setattr("wakeloop.hosts.codex.host.Codex.observe", lambda host: fail_for("bad"))
    broken.append(True)
    await world.every(60, 2)
    heard = [event["job"] for event in agent.heard]
    assert (heard.count(jobs["good"]), heard.count(jobs["bad"])) == (2, 2 * (part == "observe"))
    assert [jobs["bad"] in text and "a surprise" in text for text in world.notices()] == [True] * (part != "observe")
    broken.clear()
    await world.jump(2)
    assert jobs["bad"] in [event["job"] for event in agent.heard]


async def test_a_monitor_follows_its_conversation_to_the_process_that_takes_it_over(world):
    first, second = await world.connect(client=person(), conversation="chat"), await world.connect(conversation="chat")
    await first.create(watch=["sh", "-c", "echo started; exec sleep 600"])
    await until(lambda: first.heard)
    await second.jobs()
    await until(lambda: second.heard)
    assert [data(text) for text in first.texts + second.texts] == [["started"]] * 2
