"""The running loop: sleep until a conversation or a chore needs attention, and see to it."""

import logging
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from .delivery import conversations, upkeep
from .delivery.courier import Courier
from .delivery.overdue import Overdue
from .errors import StoreError
from .services import Services
from .store.database import PEERS_CHANGED, SIGNALS_LOST
from .time.clock import NEVER, TICK
from .time.durations import HOUR
from .trouble import Trouble
from .worker import RETRY_AFTER_ERROR, Worker, nothing

log = logging.getLogger("wakeloop")

REVIEW_EVERY = 2 * TICK
CLOSING_SECONDS = 2


@dataclass
class _Chore:
    do: Callable[[], Awaitable[int]]
    """Does what is due, and returns when to do it again."""
    is_needed: Callable[[Services], bool]
    check_at: int = 0


@asynccontextmanager
async def running_engine(s: Services) -> AsyncGenerator["Engine"]:
    """Entering never waits for the store, and leaving does so only briefly. Leaving closes it."""
    node = s.node = s.node or s.peers.join()
    worker, last_steps = Worker(s), list[Callable[[Services], None]]()

    def close(s: Services) -> None:
        for step in last_steps:
            step(s)
        conversations.close_all(s, node)
        s.peers.register(present=False)
        s.store.close()

    try:
        async with anyio.create_task_group() as tasks:
            engine = Engine(s, worker, tasks, last_steps)
            tasks.start_soon(engine.run)
            yield engine
            tasks.cancel_scope.cancel()
    finally:
        with anyio.move_on_after(CLOSING_SECONDS, shield=True), suppress(StoreError):
            await worker.call(close)  # If it fails, the next process to start does it instead.
        worker.stop()
        s.peers.leave()


class Engine:
    def __init__(
        self, s: Services, worker: Worker, tasks: TaskGroup, last_steps: list[Callable[[Services], None]]
    ) -> None:
        self.services, self.worker, self.tasks = s, worker, tasks
        self.last_steps = last_steps
        """Operations to run as the process ends, once its tasks have."""
        self.courier = Courier(s, worker, tasks, self.recheck)
        self._chores: dict[str, _Chore] = {}
        self._overdue = Overdue()
        self._signals: deque[tuple[str, int]] = deque()
        self._interrupt = anyio.Event()
        self._sleeping_until = self._tick_at = self._review_at = 0
        # A conversation that is being resumed has this long to open, before its jobs count as unserved.
        self._sweep_from = self._tidy_at = s.clock.now() + TICK
        self._trouble, self._checks_posted = Trouble(s), False
        s.recheck = lambda topic, at: self._signals.append((topic, at))  # It may be called on the worker's thread.
        worker.on_finish, worker.on_post = self._take_signals, lambda: self._interrupt.set()
        worker.on_stall = lambda error: self._trouble.report(error, stalled=True)
        worker.post(self._join)

    def add_chore(
        self, topic: str, do: Callable[[], Awaitable[int]], is_needed: Callable[[Services], bool] = lambda s: True
    ) -> None:
        """Have `do` called when `topic` is signalled, at the time it returns, and at each review if it `is_needed`."""
        self._chores[topic] = _Chore(do, is_needed)
        self.recheck(topic)

    def recheck(self, topic: str, at: int = 0) -> None:
        if topic in (PEERS_CHANGED, SIGNALS_LOST):
            self._tick_at = self._review_at = 0
            if topic == SIGNALS_LOST:
                self.courier.check_all()
        elif chore := self._chores.get(topic):
            chore.check_at = min(chore.check_at, at)
        else:
            self.courier.check_by(topic, at)
        if at < self._sleeping_until:
            self._interrupt.set()

    def _take_signals(self) -> None:
        while self._signals:
            self.recheck(*self._signals.popleft())

    def _join(self, s: Services) -> None:
        s.peers.register(present=True)

    async def _listen(self) -> None:
        await self.worker.until_stored(nothing)
        await self.services.peers.listen(self.recheck)

    async def run(self) -> None:
        clock = self.services.clock
        self.tasks.start_soon(self._listen)
        while True:
            try:
                await self._step()
                checks = (chore.check_at for chore in self._chores.values())
                until = min(self.courier.next_check(), self._tick_at, clock.now() + TICK, *checks)
                self._sleeping_until = 0 if self.worker.has_backlog else until
            except StoreError as error:
                self._trouble.report(error)
                self._sleeping_until = clock.now() + RETRY_AFTER_ERROR
            self._interrupt = anyio.Event()
            await clock.wait(self._sleeping_until, self._interrupt)

    async def _step(self) -> None:
        now = self.services.clock.now()
        self._trouble.about_to_try(now)
        if not now < self._tick_at <= now + TICK:
            self._tick(now)
        try:
            await self.courier.deliver()
            for topic, chore in list(self._chores.items()):
                if chore.check_at <= now:
                    await self._do(topic, chore)
            if self.worker.has_backlog:
                await self.worker.call(nothing)
        except StoreError:
            for chore in self._chores.values():
                chore.check_at = 0
            raise
        if now >= self._tidy_at:
            self._overdue.start_over()
            more_left = await self._apart("Tidying", self.worker.call(upkeep.tidy))
            self._tidy_at = now + (TICK if more_left else HOUR)
        self._trouble.over(now)

    def _tick(self, now: int) -> None:
        """Find overdue jobs and make up for any lost signal. It is posted, so that the worker is called once."""
        self._tick_at = now + TICK
        if self._checks_posted:  # The store is away.
            return
        self._checks_posted, thorough = True, not now < self._review_at <= now + REVIEW_EVERY
        if thorough:
            self._review_at = now + REVIEW_EVERY
            self.courier.review()
        self.worker.post(self._check, now, list(self._chores.items()) * thorough, thorough)

    def _check(self, s: Services, now: int, chores: list[tuple[str, _Chore]], thorough: bool) -> None:
        self._checks_posted = False
        for topic, chore in chores:
            if chore.is_needed(s):
                s.recheck(topic, 0)
        if now >= self._sweep_from:
            self._overdue.sweep(s, runs_too=thorough)

    async def _do(self, topic: str, chore: _Chore) -> None:
        chore.check_at = NEVER
        again_at = await self._apart(topic, chore.do())
        chore.check_at = min(chore.check_at, again_at or self.services.clock.now() + RETRY_AFTER_ERROR)

    async def _apart(self, what: str, work: Awaitable[int | None]) -> int | None:
        """A fault in one part of the work must not hold up the others."""
        try:
            return await work
        except StoreError:
            raise
        except Exception:
            log.exception("%s failed", what)
            return None
