"""A slow, obvious reference for five-field cron, for use in tests.

It walks real time one minute at a time, reads the local clock and asks
whether the schedule fires. Standard library only.

Grammar: five fields split by spaces or tabs. A field is a comma list of
``*``, ``*/S``, ``N``, ``A-B`` or ``A-B/S`` in ASCII digits. Weekday 7 is Sunday.

Days: when either day field starts with ``*`` both must match; otherwise one
match is enough (vixie cron).

Clock changes: a schedule is *fixed* when neither its minute nor its hour field
starts with ``*``. A fixed schedule fires when the clock first reaches or passes
a matching time, so a skipped time fires as the gap ends and a repeated time
fires on its first pass only. Any other schedule fires on every real minute
whose clock reading matches.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import islice

MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)
LIMITS = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
LARGEST_STEPS = (60, 24, 31, 12, 7)
LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
TERM = re.compile(r"([0-9]{1,4})|(?:\*|([0-9]{1,4})-([0-9]{1,4}))(?:/([0-9]{1,4}))?")


class CronError(ValueError):
    """A refused expression; ``cause`` is a stable name for the reason."""

    def __init__(self, cause: str, text: str) -> None:
        super().__init__(f"{cause}: {text!r}")
        self.cause = cause


@dataclass(frozen=True)
class Schedule:
    """The values each field allows, and the two rules its spelling selects."""

    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    needs_both_days: bool
    fixed: bool

    def matches_date(self, day: date) -> bool:
        by_number = day.day in self.days
        by_weekday = day.isoweekday() % 7 in self.weekdays
        combine = all if self.needs_both_days else any
        return day.month in self.months and combine((by_number, by_weekday))

    def matches(self, clock: datetime) -> bool:
        return clock.minute in self.minutes and clock.hour in self.hours and self.matches_date(clock.date())


def _values(field: str, position: int) -> frozenset[int]:
    lowest, highest = LIMITS[position]
    values: set[int] = set()
    for term in field.split(","):
        found = TERM.fullmatch(term)
        if found is None:
            raise CronError("syntax", term)
        single, start, stop, stride = found.groups()
        first = int(single or start or lowest)
        last = int(single or stop or highest)
        step = int(stride or 1)
        if not (lowest <= first <= highest and lowest <= last <= highest):
            raise CronError("out_of_range", term)
        if first > last:
            raise CronError("reversed_range", term)
        if not 1 <= step <= LARGEST_STEPS[position]:
            raise CronError("bad_step", term)
        values.update(range(first, last + 1, step))
    return frozenset(values)


def parse(expression: str) -> Schedule:
    """Return the schedule, or raise :class:`CronError`."""
    fields = re.findall(r"[^ \t]+", expression)
    if len(fields) != len(LIMITS):
        raise CronError("field_count", expression)
    minutes, hours, days, months, weekdays = map(_values, fields, range(len(LIMITS)))
    starred = [field.startswith("*") for field in fields]
    needs_both_days = starred[2] or starred[4]
    if needs_both_days and min(days) > max(LONGEST_MONTHS[m - 1] for m in months):
        raise CronError("never_fires", expression)
    return Schedule(
        minutes=minutes,
        hours=hours,
        days=days,
        months=months,
        weekdays=frozenset(weekday % 7 for weekday in weekdays),
        needs_both_days=needs_both_days,
        fixed=not (starred[0] or starred[1]),
    )


def fires(expression: str, zone: tzinfo, after: datetime, *, skip_idle_days: bool = True) -> Iterator[datetime]:
    """Yield, in UTC and without end, each fire strictly later than ``after``.

    ``skip_idle_days`` is the only shortcut: it jumps a day when no date nearby
    matches. Turn it off to visit every minute.
    """
    if after.utcoffset() is None:
        raise ValueError("after needs a UTC offset")
    schedule = parse(expression)

    def read_clock(instant: datetime) -> datetime:
        return instant.astimezone(zone).replace(tzinfo=None, fold=0)

    # Begin a day early, to know which clock readings have already been shown.
    now = after.astimezone(UTC).replace(second=0, microsecond=0) - DAY
    furthest = read_clock(now)
    while True:
        if skip_idle_days and now.hour == now.minute == 0:
            while not any(schedule.matches_date(now.date() + n * DAY) for n in (-1, 0, 1, 2)):
                now += DAY
                furthest = read_clock(now)
        now += MINUTE
        clock = read_clock(now)
        newly_reached = False
        while furthest < clock:
            furthest += MINUTE
            newly_reached |= schedule.matches(furthest)
        due = newly_reached if schedule.fixed else schedule.matches(clock)
        if due and now > after:
            yield now


def next_fires(expression: str, zone: tzinfo, after: datetime, count: int = 5) -> list[datetime]:
    """Return the next ``count`` fires as local times in ``zone``."""
    return [fire.astimezone(zone) for fire in islice(fires(expression, zone, after), count)]
