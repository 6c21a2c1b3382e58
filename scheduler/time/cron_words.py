"""A cron expression in plain English, so that a person can see that it means what they asked for."""

from collections.abc import Callable, Sequence
from itertools import groupby

from .cron_syntax import MONTHS, WEEKDAYS, Cron

MOST_TIMES_LISTED = 6


def describe_cron(cron: Cron) -> str:
    days: list[str] = []
    if len(cron.days) < 31:
        days.append(f"day {_spans(cron.days, str)} of the month")
    if len(cron.weekdays) < 7:
        days.append(_spans(cron.weekdays, WEEKDAYS.__getitem__))
    if cron.either_day and len(days) < 2:
        days = []  # The other field matches every day.
    words = _times(cron)
    if days:
        words += " on " + (" or on " if cron.either_day else " if it is ").join(days)
    elif words[3].isdigit():
        words = f"daily {words}"
    if len(cron.months) < 12:
        words += " in " + _spans(cron.months, lambda month: MONTHS[month - 1])
    return words


def _times(cron: Cron) -> str:
    if cron.times or len(cron.hours) * len(cron.minutes) <= MOST_TIMES_LISTED:
        return "at " + ", ".join(f"{hour:02}:{minute:02}" for hour, minute in cron.times_of_day)
    step = 60 // len(cron.minutes)
    if step < 60 and cron.minutes == tuple(range(0, 60, step)) and 60 % step == 0:
        minutes = "every minute" if step == 1 else f"every {step} minutes"
        return minutes if len(cron.hours) == 24 else f"{minutes} in hour {_spans(cron.hours, str)}"
    hours = "every hour" if len(cron.hours) == 24 else f"hour {_spans(cron.hours, str)}"
    return f"at minute {_spans(cron.minutes, str)} of {hours}"


def _spans(values: Sequence[int], name: Callable[[int], str]) -> str:
    parts: list[str] = []
    for _, group in groupby(enumerate(values), lambda pair: pair[1] - pair[0]):
        names = [name(value) for _, value in group]
        parts += [f"{names[0]}-{names[-1]}"] if len(names) > 2 else names
    return ", ".join(parts)
