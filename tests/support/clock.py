"""A clock that moves only when a test moves it."""

import asyncio
import weakref
from datetime import datetime

import anyio

START = "2027-01-04T12:00:00+00:00"  # A Monday.


def instant(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


_settling = set()
workers = weakref.WeakSet()
"""Those whose operations `settle` waits for."""


async def settle():
    """Let every task run until all of them are waiting, or are settling too."""
    loop, quiet = asyncio.get_running_loop(), 0
    _settling.add(asyncio.current_task())
    try:
        while quiet < 4:
            storing = any(worker.under_way for worker in workers)
            await asyncio.sleep(0.0002 if storing else 0)
            quiet = 0 if storing or len(loop._ready) >= len(_settling) else quiet + 1
    finally:
        _settling.discard(asyncio.current_task())


class VirtualClock:
    def __init__(self):
        self.instant = instant(START)
        self._sleepers = {}

    def now(self):
        return self.instant

    async def wait(self, until, interrupt):
        if until <= self.instant:
            return await asyncio.sleep(0)
        with anyio.CancelScope() as alarm:
            self._sleepers[alarm] = until
            try:
                await interrupt.wait()
            finally:
                del self._sleepers[alarm]
        return None

    async def jump(self, seconds):
        """Move in one step, as a sleeping machine's clock does. A timer ends only when its own time has come."""
        await settle()
        self.instant += round(seconds * 1000)
        for alarm, until in list(self._sleepers.items()):
            if until <= self.instant or seconds < 0:
                alarm.cancel()
        await settle()
