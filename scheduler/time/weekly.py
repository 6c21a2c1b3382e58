"""Weekdays with one or more times of day: `mon-fri` at `09:00,18:30`."""

import re
from dataclasses import replace

from ..errors import Refusal, shown
from .cron_syntax import WEEKDAYS, Cron, parse_cron

_CLOCK_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_GROUPS = {"daily": "sun-sat", "weekdays": "mon-fri", "weekends": "sat-sun"}
_FULL_NAMES = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")


def parse_clock_time(text: str) -> tuple[int, int]:
    found = _CLOCK_TIME.fullmatch(text.strip())
    if not found:
        raise Refusal(f"{shown(text)} is not a time of day from 00:00 to 23:59. Write it as HH:MM, such as 09:30.")
    return int(found[1]), int(found[2])


def parse_weekly(days: str, times: str) -> Cron:
    """Its `text` is the same thing spelled one way."""
    weekdays: set[int] = set()
    for part in days.lower().split(","):
        first, dash, last = _GROUPS.get(part.strip(), part).partition("-")
        start = _weekday(first)
        weekdays.update((start + step) % 7 for step in range((_weekday(last if dash else first) - start) % 7 + 1))
    pairs = tuple(sorted({parse_clock_time(part) for part in times.split(",")}))
    names = ",".join(WEEKDAYS[day].lower() for day in sorted(weekdays))
    text = f"{names} {','.join(f'{hour:02}:{minute:02}' for hour, minute in pairs)}"
    return replace(parse_cron(f"0 0 * * {','.join(map(str, weekdays))}"), text=text, times=pairs)


def _weekday(name: str) -> int:
    for number, full in enumerate(_FULL_NAMES):
        if len(name.strip()) >= 3 and full.startswith(name.strip()):
            return number
    raise Refusal(f"{shown(name)} is not a weekday. Use mon, tue, ... sun, a range such as mon-fri, or daily.")
