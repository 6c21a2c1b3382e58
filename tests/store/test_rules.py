"""The safeguards that stand behind the code: the tables of transitions, and the schema's own rules."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Barrier

import pytest

from tests.support.repo import AGENTS, make_repo
from wakeloop.scheduler.errors import Refusal, RuleBroken
from wakeloop.scheduler.jobs import ledger, states
from wakeloop.scheduler.schedules import admission, editing
from wakeloop.scheduler.store.queries.agents import AgentRuns
from wakeloop.scheduler.store.queries.jobs import Jobs
from wakeloop.scheduler.store.records import Server

pytestmark = pytest.mark.anyio


@pytest.fixture
def s(world):
    services = world.services()
    with closing(services.store):
        yield services


@pytest.fixture
async def done(world, agent, s):
    """A job and its finished run."""
    job = await agent.create(every="1m")
    await world.jump(60)
    await agent.turn("done", agent.heard[0])
    return s.store.jobs.get(job), s.store.runs.get(agent.heard[0]["run"])


@pytest.mark.parametrize("state", ["due", "sent", "started", "noop"])
async def test_a_finished_run_cannot_start_again(world, s, done, state):
    with pytest.raises(ValueError, match=f"cannot go from done to {state}"):
        ledger.move(s, done[1], state)
    assert world.states() == ["done"]


async def test_a_deleted_job_cannot_come_back(world, s, done):
    world.cli("delete", done[0].id)
    with pytest.raises(ValueError, match="cannot go from deleted to active"):
        states.move(s, s.store.jobs.get(done[0].id), "active", "user")


async def test_the_store_refuses_a_second_run_for_a_slot(world, s, done):
    job, run = done
    with pytest.raises(RuleBroken):
        s.store.atomically(lambda: ledger.record(s, job, run.slot))
    assert world.states() == ["done"]


@pytest.mark.parametrize(
    "change",
    [
        "job SET state = 'sleeping'",
        "job SET state = 'finished'",
        "job SET owner = 'another'",
        "job SET target = 'agent'",
        "job SET trigger = 'once', watched = TRUE",
        "run SET state = 'lost'",
        "run SET closed_at = NULL",
        "run SET job = 'nothing'",
    ],
)
async def test_the_store_refuses_states_that_nobody_designed(world, done, change):
    with pytest.raises(RuleBroken):
        world.sql(f"UPDATE {change}")


def race(world, monkeypatch, table, query, operation):
    """Run an operation in two processes, which on PostgreSQL both make `query` before either goes on."""
    both, ask, waited = Barrier(2), getattr(table, query), set()

    def in_step(self, *arguments):
        answer = ask(self, *arguments)
        if self not in waited and world.services().settings.database_url:
            waited.add(self)
            both.wait(10)
        return answer

    def attempt(number):
        s = world.services(max_working=1)
        with closing(s.store):
            try:
                return operation(s, number)
            except Refusal as refusal:
                return str(refusal)

    monkeypatch.setattr(table, query, in_step)
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(attempt, range(2)))


async def test_of_two_schedules_added_at_once_under_one_name_one_is_refused(world, monkeypatch):
    world.configure(AGENTS)
    draft = editing.Draft("twin", "p", str(make_repo(world.project)), every="1h", agent="shell")
    world.cli("list")
    results = race(world, monkeypatch, Jobs, "schedule_named", lambda s, _: editing.add(s, draft))
    assert sorted("already has a schedule named 'twin'" in str(result) for result in results) == [False, True]
    assert len(world.cli("list")) == 1


async def test_two_servers_admitting_at_once_keep_to_max_working(world, s, monkeypatch):
    world.configure(AGENTS)
    make_repo(world.project)
    for name in "ab":
        world.cli("run", world.cli("add", "--name", name, "--prompt", "p", "--every", "1h", "--agent", "shell")["id"])
    for number in range(2):
        s.store.insert(Server(f"node{number}", s.machine, "url"))
    # Each sees another run first, as when each has claimed a different job's slot.
    monkeypatch.setattr(admission, "_stopped", lambda s, job, *_: job.name != "ab"[int(s.node[-1])])
    known = admission.Known(frozenset(), True, None)
    race(world, monkeypatch, AgentRuns, "working_on", lambda s, n: admission.admit(replace(s, node=f"node{n}"), known))
    assert sorted(state for (state,) in world.sql("SELECT state FROM run")) == ["held", "started"]
