"""Say that the store cannot be used. No notice can be stored for that, so it is a log line and one notification."""

import logging
import os
from contextlib import suppress

from .errors import StoreError
from .services import Services
from .time.durations import MINUTE, SECOND

log = logging.getLogger("wakeloop")

TOLD_AFTER = 10 * SECOND
SHARED_FOR = 10 * MINUTE
"""Every process meets the same trouble. For this long, the first one's notification stands for them all."""
_MARKER = "trouble"


class Trouble:
    def __init__(self, s: Services) -> None:
        self._s = s
        self._sound_at: int | None = None
        self._logged, self._told = "", False

    def about_to_try(self, now: int) -> None:
        """Time spent asleep is not time in trouble."""
        if not self._logged and self._sound_at is not None:
            self._sound_at = now

    def over(self, now: int) -> None:
        if self._told:
            with suppress(OSError):
                os.unlink(self._s.settings.home / _MARKER)
        self._sound_at, self._logged, self._told = now, "", False

    def report(self, error: StoreError, *, stalled: bool = False) -> None:
        lasting = stalled or self._sound_at is None or self._s.clock.now() - self._sound_at > TOLD_AFTER
        is_news, self._told = lasting and not self._told, self._told or lasting
        if is_news and self._is_first_to_tell(str(error)):
            self._s.notify("wakeloop: no job can run", str(error))
        elif str(error) != self._logged:
            log.error("For now no job can run: %s", error)
        self._logged = str(error)

    def _is_first_to_tell(self, cause: str) -> bool:
        marker, said = self._s.settings.home / _MARKER, f"{self._s.clock.now() // SHARED_FOR} {cause}"
        with suppress(OSError, ValueError):
            if marker.read_text(encoding="utf-8") == said:
                return False
        with suppress(OSError, ValueError):  # On a full disk, each process tells.
            marker.write_text(said, encoding="utf-8")
        return True
