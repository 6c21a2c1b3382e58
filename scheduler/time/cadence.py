"""When a repeating job is due. Every calculation takes the time as an argument."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Protocol
from zoneinfo import ZoneInfo

from .cron_syntax import Cron, parse_cron
from .durations import DAY, HOUR, MINUTE
from .instants import each_showing, first_reaching, to_local
from .weekly import parse_weekly

_ONE_DAY = timedelta(days=1)


class Cadence(Protocol):
    def after(self, instant: int) -> int:
        """The first slot later than `instant`."""
        ...

    def between(self, slot: int, until: int) -> tuple[int, int]:
        """How many slots follow `slot` up to and including `until`, and the latest (`slot` itself if none do)."""
        ...


@dataclass(frozen=True)
class Every:
    start: int
    period_ms: int

    def after(self, instant: int) -> int:
        return self.start + (max(0, instant - self.start) // self.period_ms + 1) * self.period_ms

    def between(self, slot: int, until: int) -> tuple[int, int]:
        count = max(0, until - slot) // self.period_ms
        return count, slot + count * self.period_ms


@dataclass(frozen=True)
class Calendar:
    """croniter finds the dates. The times are mapped to UTC here, because it fires a repeated autumn time twice."""

    cron: Cron
    zone: ZoneInfo
    jitter_ms: int = 0

    def after(self, instant: int) -> int:
        fires, first = next(self._days_after(instant - self.jitter_ms))
        return fires[first] + self.jitter_ms

    def between(self, slot: int, until: int) -> tuple[int, int]:
        count = 0
        for fires, first in self._days_after(slot - self.jitter_ms):
            end = bisect_right(fires, until - self.jitter_ms)
            if end <= first:
                break
            count, slot = count + end - first, fires[end - 1] + self.jitter_ms
        return count, slot

    def _days_after(self, instant: int) -> Iterator[tuple[Sequence[int], int]]:
        """Each day's fires with the index of the first one still ahead; a year is counted in 365 steps."""
        day = to_local(instant, self.zone).date() - _ONE_DAY
        cron = self.cron
        while True:
            day = _next_date(cron.days, cron.months, cron.weekdays, cron.either_day, day)
            fires = _fires_on(cron, self.zone, day)
            first = bisect_right(fires, instant)
            if first < len(fires):
                yield fires, first
                instant = fires[-1]


def parse_calendar(spec: str) -> Cron:
    """Weekdays and times, or a cron expression, which never has a colon."""
    return parse_weekly(*spec.split(" ", 1)) if ":" in spec else parse_cron(spec)


@lru_cache(maxsize=1024)
def _next_date(
    days: tuple[int, ...], months: tuple[int, ...], weekdays: tuple[int, ...], either_day: bool, after: date
) -> date:
    from croniter import croniter  # 60 ms that most processes never need.

    fields = " ".join(",".join(map(str, values)) for values in (days, months, weekdays))
    return croniter(f"0 0 {fields}", datetime.combine(after, time()), day_or=either_day).get_next(datetime).date()


@lru_cache(maxsize=64)
def _fires_on(cron: Cron, zone: ZoneInfo, day: date) -> Sequence[int]:
    midnight = datetime.combine(day, time())
    offsets = [hour * HOUR + minute * MINUTE for hour, minute in cron.times_of_day]
    start = first_reaching(midnight, zone)
    if first_reaching(midnight + _ONE_DAY, zone) - start == DAY:
        return [start + offset for offset in offsets]
    walls = [midnight + timedelta(milliseconds=offset) for offset in offsets]
    if cron.follows_wall_clock:
        return sorted(instant for wall in walls for instant in each_showing(wall, zone))
    return sorted({first_reaching(wall, zone) for wall in walls})
