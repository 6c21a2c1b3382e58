"""The running loop: sleep until a conversation needs a look, claim its slots, and send what may go."""

import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

from .delivery import conversations, outbox, outcomes
from .delivery.conversations import Identity
from .delivery.outbox import Batch
from .errors import StoreError
from .ports import Channel, Delivery, DueEvent, Route, SendError
from .reports import history
from .services import Services
from .store.database import PEERS_CHANGED, RINGS_LOST
from .time.clock import NEVER, Clock
from .time.durations import HOUR, SECOND

log = logging.getLogger("wakeloop")
T = TypeVar("T")

TICK = 8 * SECOND
"""Timers stand still while a machine sleeps, so the wall clock is read at least this often."""
RECHECKED_PER_TICK = 20
RETRY_AFTER_ERROR = 2 * SECOND


@dataclass
class _Attached:
    who: Identity
    channel: Channel
    wakes: bool
    held: bool = False
    """False while another process has the same conversation open and delivers to it."""
    look_at: int = 0
    sending: anyio.Event | None = None
    held_back: bool = False
    """A look found a send under way, so another is needed after it."""
    unsure: bool = False
    """A take failed, and the database may have committed it all the same."""
    collectors: list[anyio.Event] = field(default_factory=list[anyio.Event])


@dataclass
class _Duty:
    look: Callable[[], int]
    """Does what is due, and returns when to look again."""
    look_at: int = 0


async def sleep_until(clock: Clock, instant: int) -> None:
    while clock.now() < instant:
        await clock.wait(instant, anyio.Event())


async def until_stored(s: Services, work: Callable[[], T]) -> T:
    """For what must not be lost to a store that is locked or full for a while."""
    while True:
        try:
            return work()
        except StoreError as error:
            log.error("%s", error)
            await sleep_until(s.clock, s.clock.now() + RETRY_AFTER_ERROR)


@asynccontextmanager
async def running_engine(s: Services) -> AsyncGenerator["Engine"]:
    node = s.node = s.peers.join()
    try:
        async with anyio.create_task_group() as tasks:
            engine = Engine(s, tasks)
            tasks.start_soon(s.peers.listen, engine.recheck)
            tasks.start_soon(engine.run)
            yield engine
            tasks.cancel_scope.cancel()
    finally:
        with suppress(StoreError):  # The next process to start closes them instead.
            conversations.close_all(s, node)
        s.peers.leave()


class Engine:
    def __init__(self, services: Services, tasks: TaskGroup) -> None:
        self.services = services
        self.tasks = tasks
        self._attached: dict[str, _Attached] = {}
        self._duties: dict[str, _Duty] = {}
        self._interrupt = anyio.Event()
        self._sleeping_until = 0
        self._tick_at = 0
        self._tidy_at = services.clock.now() + TICK
        services.recheck = self.recheck

    def add_duty(self, topic: str, look: Callable[[], int]) -> None:
        """Have `look` called when `topic` is rung, at the time it returns, and on each tick."""
        self._duties[topic] = _Duty(look)
        self.recheck(topic)

    def attach(self, who: Identity, channel: Channel, *, insist: bool = False, resuming: bool = True) -> None:
        """Open a conversation here. To `insist` takes it from another process: a tool call shows which is in use."""
        entry = self._attached.get(who.id)
        if entry and (entry.held or not insist):
            return
        wakes = channel.route(who.id).delivery.wakes
        held = conversations.open_conversation(
            self.services, who, wakes, insist=insist, resuming=resuming and not entry
        )
        self._attached.setdefault(who.id, _Attached(who, channel, wakes)).held = held
        self.recheck(who.id)

    def detach(self, conversation: str) -> None:
        if self._attached.pop(conversation, None):
            conversations.close_conversation(self.services, conversation, self.services.node)

    def holds(self, conversation: str) -> bool:
        return conversation in self._attached and self._attached[conversation].held

    def recheck(self, topic: str, at: int = 0) -> None:
        if topic in (PEERS_CHANGED, RINGS_LOST):
            self._tick_at = 0
            for entry in self._attached.values() if topic == RINGS_LOST else ():
                entry.look_at = 0
        elif entry := self._attached.get(topic) or self._duties.get(topic):
            entry.look_at = min(entry.look_at, at)
        if at < self._sleeping_until:
            self._interrupt.set()

    async def collect(self, conversation: str, delivery: Delivery, timeout_ms: int) -> list[DueEvent]:
        """Wait for runs on behalf of a caller that fetches them. Nothing is pushed meanwhile."""
        clock, entry = self.services.clock, self._attached.get(conversation)
        if entry is None:
            return []
        deadline = clock.now() + timeout_ms
        try:
            while not (batch := outbox.take(self.services, conversation, delivery)).events and clock.now() < deadline:
                entry.collectors.append(news := anyio.Event())
                try:
                    await clock.wait(min(deadline, batch.look_at), news)
                finally:
                    entry.collectors.remove(news)
            return batch.events
        finally:
            self.recheck(conversation)

    async def finish_sending(self, conversation: str) -> None:
        """Return once nothing that was taken for this conversation is still on its way."""
        if (entry := self._attached.get(conversation)) and entry.sending:
            await entry.sending.wait()

    async def run(self) -> None:
        clock = self.services.clock
        while True:
            try:
                self._step()
                next_look = min(
                    (entry.look_at for entry in (*self._attached.values(), *self._duties.values())), default=NEVER
                )
                self._sleeping_until = min(next_look, self._tick_at, clock.now() + TICK)
            except Exception as error:
                log.error("Nothing can be delivered for now: %s", error, exc_info=not isinstance(error, StoreError))
                self._sleeping_until = clock.now() + RETRY_AFTER_ERROR
            self._interrupt = anyio.Event()
            await clock.wait(self._sleeping_until, self._interrupt)

    def _step(self) -> None:
        now = self.services.clock.now()
        if not now < self._tick_at <= now + TICK:
            self._tick(now)
        self._deliver(now)
        for duty in self._duties.values():
            if duty.look_at <= now:
                duty.look_at = NEVER
                try:
                    next_look = duty.look()
                except Exception:
                    duty.look_at = 0
                    raise
                duty.look_at = min(duty.look_at, next_look)

    def _deliver(self, now: int) -> None:
        for entry in [entry for entry in self._attached.values() if entry.look_at <= now]:
            entry.channel.observe()
        due: list[tuple[_Attached, Route]] = []
        for entry in [entry for entry in self._attached.values() if entry.look_at <= now]:
            for collector in entry.collectors:
                collector.set()
            if entry.held and not entry.collectors:
                due.append((entry, entry.channel.route(entry.who.id)))
            entry.look_at = NEVER
        if not due:
            return
        try:
            batches = self.services.store.atomically(lambda: [self._take(entry, route) for entry, route in due])
        except Exception:
            for entry, _ in due:
                entry.look_at, entry.unsure = 0, True
            raise
        for (entry, route), batch in zip(due, batches, strict=True):
            entry.look_at, entry.wakes = min(entry.look_at, batch.look_at), route.delivery.wakes
            entry.held_back, entry.unsure = entry.sending is not None, entry.unsure and entry.sending is not None
            if batch.events:
                entry.sending = anyio.Event()
                self.tasks.start_soon(self._send, entry, route, batch.events)

    def _take(self, entry: _Attached, route: Route) -> Batch:
        if entry.unsure and not entry.sending:
            outcomes.put_back_unsent(self.services, entry.who.id)
        if route.delivery.wakes != entry.wakes:
            conversations.set_wakes(self.services, entry.who.id, route.delivery.wakes)
        return outbox.take(self.services, entry.who.id, route.delivery, ready=route.ready and not entry.sending)

    def _tick(self, now: int) -> None:
        s = self.services
        conversations.close_abandoned(s)
        holders = dict(s.store.run("SELECT id, node FROM conversations WHERE node IS NOT NULL"))
        for entry in self._attached.values():
            entry.held = holders.get(entry.who.id) == s.node
            if entry.who.id not in holders:
                entry.held = conversations.open_conversation(s, entry.who, entry.wakes, insist=False, resuming=False)
        # In turn, in case a process died between its commit and its ring.
        for conversation in list(islice(self._attached, RECHECKED_PER_TICK)):
            self._attached[conversation] = self._attached.pop(conversation)
            self._attached[conversation].look_at = 0
        for duty in self._duties.values():
            duty.look_at = 0
        self._tick_at = now + TICK
        if now >= self._tidy_at:
            self._tidy_at = now + HOUR
            if history.tidy(s):
                self._tidy_at = now

    async def _send(self, entry: _Attached, route: Route, events: list[DueEvent]) -> None:
        s, runs, failure = self.services, [event.run for event in events], None
        try:
            await route.send(events)
        except Exception as error:
            failure = str(error) or type(error).__name__
            log.warning(
                "Sending by %s failed: %s", route.delivery.route, failure, exc_info=not isinstance(error, SendError)
            )
        await until_stored(
            s, lambda: outcomes.sent(s, runs) if failure is None else outcomes.send_failed(s, runs, failure)
        )
        if entry.sending:
            entry.sending.set()
        entry.sending = None
        if entry.held_back:
            self.recheck(entry.who.id)
