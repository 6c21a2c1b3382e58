"""The only place that reads the time. Instants are UTC milliseconds since 1970."""

import time
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import anyio

NEVER = 2**62
TICK = 8000
"""Timers stand still while a machine sleeps, so whoever waits reads the clock at least this often."""


class Clock(Protocol):
    def now(self) -> int: ...

    async def wait(self, until: int, interrupt: "anyio.Event") -> None:
        """Return by `until` or once `interrupt` is set. Returning early is allowed, so callers loop."""


class SystemClock:
    def now(self) -> int:
        return time.time_ns() // 1_000_000

    async def wait(self, until: int, interrupt: "anyio.Event") -> None:
        import anyio  # The command line never waits, and starts faster without it.

        seconds = until / 1000 - time.time()
        # Linux lets a timer overshoot by 0.1% of its length, so a long wait stops short of the mark.
        with anyio.move_on_after(seconds * 0.995 if seconds > 0.2 else seconds):
            await interrupt.wait()


async def sleep_until(clock: Clock, instant: int) -> None:
    import anyio

    while clock.now() < instant:
        await clock.wait(instant, anyio.Event())
