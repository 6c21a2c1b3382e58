"""Months of random use on a virtual clock, checked against a model that only counts."""

import random
import re
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.support.clock import instant

pytestmark = pytest.mark.anyio
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
INTENDED = ("the job was paused", "the job was deleted", "a new wakeup replaced it", "the job ended")
CRON_PERIODS = {"*/20 * * * *": 20 * MINUTE, "0 */6 * * *": 6 * HOUR}


@dataclass
class Expected:
    creator: str
    durable: bool
    first: int
    period: int | None
    expires: int | None
    deleted_at: int | None = None

    def slots_until(self, end):
        end = min(end, self.deleted_at or end)
        if end < self.first:
            return 0
        return 1 + max(0, min(end, self.expires) - self.first) // self.period if self.period else 1


class Simulation:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.open, self.jobs, self.heard, self.listed = {}, {}, [], []
        self.latest = world.clock.now()

    async def step(self):
        actions = [self.create] * 3 + [self.wait] * 6 + [self.turn] * 3
        actions += [self.delete, self.pause, self.restart, self.restart, self.sleep, self.step_back, self.wake_up]
        name = self.random.choice("abc")
        if name not in self.open:
            self.open[name] = await self.world.connect(conversation=name, max_runs_per_hour=20)
            self.collect()
        await self.random.choice(actions)(name, self.open[name])
        self.collect()

    def collect(self):
        for name, agent in self.open.items():
            for event in agent.heard:
                if job := self.jobs.get(event["job"]):
                    assert job.deleted_at is None, "it fired after it was deleted"
                    assert job.durable or name == job.creator, "it fired in another conversation"
                assert instant(event["due"]) <= self.latest, "it fired early"
                self.heard.append(event)
                agent.last_event = event
            agent.heard.clear()

    def live(self):
        return [job["id"] for job in self.world.cli("list") if job["id"] in self.jobs]

    async def list(self, agent):
        listing = await agent.call("CronList")
        self.listed += [notice["id"] for notice in listing["notices"]]
        return listing

    async def create(self, name, agent):
        if len((await self.list(agent))["jobs"]) > 8:
            return
        minutes, cron = self.random.choice([7, 45, 600, 4000]), self.random.choice(list(CRON_PERIODS))
        when, period = self.random.choice(
            [
                ({"every": f"{minutes}m"}, minutes * MINUTE),
                ({"at": f"{minutes}m"}, None),
                ({"cron": cron}, CRON_PERIODS[cron]),
            ]
        )
        durable = self.random.random() < 0.3
        made = await agent.call("CronCreate", prompt=f"job {len(self.jobs)}", durable=durable, **when)
        expires = made["expiresAt"] and instant(made["expiresAt"])
        self.jobs[made["id"]] = Expected(name, durable, instant(made["nextFireAt"]), period, expires)

    async def wake_up(self, name, agent):
        await agent.client.call_tool("ScheduleWakeup", {"delaySeconds": 600, "prompt": "loop", "reason": "r"})

    def chosen(self):
        # By creation order, because ids are random and the run must repeat.
        live = set(self.live())
        return self.random.choice([job for job in self.jobs if job in live] or [None])

    async def delete(self, name, agent):
        if self.world.clock.now() == self.latest and (job := self.chosen()):
            self.world.cli("delete", job)
            self.jobs[job].deleted_at = self.latest

    async def pause(self, name, agent):
        if job := self.chosen():
            self.world.cli(self.random.choice(["pause", "resume", "resume"]), job)
            await self.jump(0)

    async def turn(self, name, agent):
        await agent.turn(self.random.choice(["busy", "busy", "done", "failed"]), getattr(agent, "last_event", None))

    async def restart(self, name, agent):
        await self.random.choice([agent.close, agent.kill])()
        self.collect()
        del self.open[name]

    async def jump(self, seconds):
        self.latest = max(self.latest, self.world.clock.now() + seconds * 1000)
        await self.world.jump(seconds)

    async def wait(self, name, agent):
        await self.jump(self.random.randrange(1, 3600))

    async def sleep(self, name, agent):
        await self.jump(self.random.randrange(3600, 6 * 86_400))

    async def step_back(self, name, agent):
        await self.jump(-self.random.randrange(1, 7200))

    async def wind_down(self):
        """With everything open, idle and unpaused for long enough, nothing may be left waiting."""
        await self.jump((self.latest - self.world.clock.now()) // 1000)
        for name in "abc":
            self.open[name] = self.open.get(name) or await self.world.connect(conversation=name)
        for _ in range(3):
            for job in self.world.cli("list"):
                self.world.cli("resume", job["id"])
            for agent in self.open.values():
                await agent.turn("done")
            await self.jump(8 * 86_400)
            self.collect()
        for agent in self.open.values():
            while (await self.list(agent))["notices"]:
                pass


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(60 if metafunc.config.getoption("thorough") else 4))


async def test_every_slot_is_accounted_for_once_and_nothing_is_stuck(world, seed, monkeypatch):
    monkeypatch.setattr("wakeloop.scheduler.delivery.upkeep.KEPT_FOR", 10_000 * DAY)
    simulation, start = Simulation(world, seed), world.clock.now()
    for _ in range(500):
        await simulation.step()
    while simulation.latest - start < 60 * DAY:
        await simulation.step()
    await simulation.wind_down()

    runs, accounted = world.cli("runs", "--limit", 100_000), Counter()
    for run in runs:
        accounted[run["job"]] += 1 + run["missed"] + run["merged"]
    assert {job: accounted[job] for job in simulation.jobs} == {
        job: expected.slots_until(simulation.latest) for job, expected in simulation.jobs.items()
    }
    assert Counter(event["run"] for event in simulation.heard) == Counter(run["id"] for run in runs if run["sentAt"])
    assert ([run for run in runs if run["state"] == "due"], world.cli("list")) == ([], [])
    assert len(simulation.heard) > 100
    assert_nothing_went_unsaid(world, simulation, runs)


def assert_nothing_went_unsaid(world, simulation, runs):
    """Each dropped run falls within a notice of its job, unless someone asked for that. Each notice is told once."""
    notices = world.sql("SELECT id, job, run, cause, created_at, cleared_at FROM notice")
    dropped = [run for run in runs if run["state"] in ("failed", "skipped", "cancelled")]
    dropped_at = dict(world.sql("SELECT id, closed_at FROM run"))
    for run in (run for run in dropped if run["reason"] not in INTENDED):
        at, theirs = dropped_at[run["id"]], [notice for notice in notices if notice[1] == run["job"]]
        # The clock also steps back, by up to two hours at a time.
        assert any(
            named == run["id"] or (cleared or at) + DAY >= at >= made - DAY for _, _, named, _, made, cleared in theirs
        ), run
    intended = {run["id"] for run in dropped if run["reason"] == "the job was deleted"}
    assert [notice for notice in notices if notice[2] in intended and notice[3] not in ("unserved", "waiting")] == []
    for job, expected in simulation.jobs.items():
        assert expected.deleted_at or not expected.period or job in {notice[1] for notice in notices}, "it ended unsaid"

    shown = []
    while page := world.cli("status")["notices"]:
        shown += [notice["id"] for notice in page]
    assert sorted(shown) == sorted(notice[0] for notice in notices)
    assert sorted(simulation.listed) == sorted(shown)
    counted = [re.match(r"wakeloop: (\d+) notices", text) for text in world.notifications]
    assert sum(int(many[1]) if many else 1 for many in counted) == len(shown) > 10
