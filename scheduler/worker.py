"""Runs operations on the store, so that the event loop never waits for a locked, stalled or distant one.

They run on a thread. While the store is a local file that is free and quick, they skip it, because changing threads
costs half as much as a whole tool call. One that then meets a lock is run again on the thread, so an operation with
several transactions must be safe to repeat.
"""

import asyncio
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

import anyio

from .errors import StoreError, StoreLocked
from .services import Services
from .store import store
from .time.clock import sleep_until
from .time.durations import SECOND

log = logging.getLogger("wakeloop")
P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate[Services, P], T]

QUICK_SECONDS = 0.005
"""The loop stands by for the thread this long. Most operations end sooner, and suspending costs more than they do."""
SLOW_SECONDS = 0.05
SLOW_REMEMBERED_SECONDS = 60
"""After one slow operation, all use the thread for this long."""
RETRY_AFTER_ERROR = 2 * SECOND


class Worker:
    """Operations run one at a time, in the order in which they were given."""

    def __init__(self, s: Services) -> None:
        self._s = s
        self._queue: SimpleQueue[tuple[Callable[[Services], Any], Future[Any], float] | None] = SimpleQueue()
        self._backlog: deque[Callable[[], object]] = deque()
        self._slow_until = 0.0
        self.under_way = 0
        self.on_post: Callable[[], None] = lambda: None
        self.on_finish: Callable[[], None] = lambda: None
        self.on_stall: Callable[[StoreError], None] = lambda error: None
        threading.Thread(target=self._work, name="store", daemon=True).start()

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    @property
    def is_refused(self) -> bool:
        return self._s.store.is_refused

    def post(self, operation: Operation[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """For news that must not be lost. It is stored before any later call, however long the store is away."""
        self._backlog.append(lambda: operation(self._s, *args, **kwargs))
        self.on_post()

    async def call(self, operation: Operation[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Raises `StoreError` if the store is away. If the caller is cancelled, the operation may still take effect."""
        return await self.call_or_undo(lambda s: operation(s, *args, **kwargs), None)

    async def until_stored(self, operation: Operation[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        while True:
            try:
                return await self.call(operation, *args, **kwargs)
            except StoreError:
                await sleep_until(self._s.clock, self._s.clock.now() + RETRY_AFTER_ERROR)

    async def call_or_undo(self, operation: Callable[[Services], T], undo: Callable[[Services, T], object] | None) -> T:
        """`undo` is posted if the operation took effect after its caller was cancelled."""
        if not self.under_way and self._s.store.is_local and (began := time.monotonic()) >= self._slow_until:
            try:
                with suppress(StoreLocked):
                    return self._run(operation, asked_at=-math.inf)  # So long ago that it waits for no lock.
            finally:
                if time.monotonic() - began > SLOW_SECONDS:
                    self._slow_until = time.monotonic() + SLOW_REMEMBERED_SECONDS
                self.on_finish()
        future: Future[T] = Future()
        self._queue.put((operation, future, time.monotonic()))
        if not self.under_way:
            with suppress(TimeoutError):
                future.exception(QUICK_SECONDS)
            if future.done():
                self.on_finish()
                return future.result()
        try:
            await self._wait_for(future)
        except anyio.get_cancelled_exc_class():
            if not future.cancel() and undo:
                self._on_the_loop(future, lambda: future.exception() or self.post(undo, future.result()))
            raise
        return future.result()

    async def _wait_for(self, future: Future[Any]) -> None:
        done = anyio.Event()

        def finish() -> None:
            self.under_way -= 1
            self.on_finish()
            done.set()

        self.under_way += 1
        self._on_the_loop(future, finish)
        with anyio.move_on_after(store.PATIENCE_SECONDS + 1):
            return await done.wait()
        stalled = StoreError(f"The store has not answered for {store.PATIENCE_SECONDS} s. Check it and try again.")
        self.on_stall(stalled)
        if future.cancel():
            raise stalled
        return await done.wait()

    def _on_the_loop(self, future: Future[Any], action: Callable[[], object]) -> None:
        loop = asyncio.get_running_loop()

        def hand_over(_: object) -> None:
            with suppress(RuntimeError):  # The loop has ended.
                loop.call_soon_threadsafe(action)

        future.add_done_callback(hand_over)

    def stop(self) -> None:
        self._queue.put(None)

    def _work(self) -> None:
        for operation, future, asked_at in iter(self._queue.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    result = self._run(operation, asked_at)
                except Exception as error:
                    future.set_exception(error)
                else:
                    future.set_result(result)

    def _run(self, operation: Callable[[Services], T], asked_at: float) -> T:
        self._s.store.asked_at = asked_at
        self._store_backlog()
        return operation(self._s)

    def _store_backlog(self) -> None:
        while self._backlog:
            try:
                self._backlog[0]()
            except StoreError:
                raise
            except Exception:  # It would fail again, and hold up all that follows it.
                log.exception("Some news could not be recorded")
            self._backlog.popleft()


def nothing(s: Services) -> None:
    """Calling this stores whatever has been posted."""
