"""Turn a request's `cron`, `every` or `at` into a checked first slot."""

import re
import zlib
from dataclasses import dataclass, replace
from itertools import pairwise
from zoneinfo import ZoneInfo

from ..errors import Refusal, shown
from ..settings import Settings
from ..store.records import TriggerKind
from ..time.cadence import Calendar, parse_calendar
from ..time.cron_syntax import parse_cron
from ..time.cron_words import describe_cron
from ..time.durations import DAY, MINUTE, SECOND, format_duration, parse_duration
from ..time.instants import find_zone, iso, parse_moment, to_local
from ..time.triggers import TRIGGERS, When
from ..time.weekly import parse_clock_time, parse_weekly

LONGEST_TEXT = 10_000
MOST_JITTER_LATE = 30 * MINUTE
MOST_JITTER_EARLY = 90 * SECOND


@dataclass(frozen=True)
class Timing:
    """A job's trigger, with its first slot."""

    trigger: TriggerKind
    spec: str
    timezone: str
    first: int | None
    human: str
    anchor_at: int = 0
    jitter_ms: int = 0
    notes: tuple[str, ...] = ()

    @property
    def recurring(self) -> bool:
        return TRIGGERS[self.trigger].recurring


def plan_timing(when: When, settings: Settings, now: int, job_id: str) -> Timing:
    for name in ("every", "at", "days", "times", "timezone"):
        if len(text := getattr(when, name) or "") > LONGEST_TEXT:
            raise Refusal(f"{name} {shown(text)} has {len(text)} characters; the limit is {LONGEST_TEXT}. Shorten it.")
    given = [name for name in ("cron", "every", "at", "times") if getattr(when, name)]
    if when.days and not when.times:
        raise Refusal(f"days {shown(when.days)} needs times to go with it, such as 09:00,18:00.")
    if len(given) != 1:
        raise Refusal(
            f"Give exactly one of cron, every and at; got {' and '.join(given) or 'none'}. "
            'For example cron: "0 9 * * 1-5", every: "5m" or at: "15:30".'
        )
    zone = find_zone(when.timezone or settings.zone_name)
    recurring = not when.at if when.recurring is None else when.recurring
    if when.cron:
        timing = _from_cron(when.cron, recurring, zone, now)
    elif when.times:
        weekly = parse_weekly(when.days or "daily", when.times)
        first = Calendar(weekly, zone).after(now)
        timing = Timing("calendar", weekly.text, zone.key, first, f"{describe_cron(weekly)} ({zone.key})")
    elif when.every:
        timing = _from_every(when.every, zone, now, settings.min_interval)
    elif recurring:
        raise Refusal(f"at {shown(when.at)} is one moment, so recurring cannot be true. To repeat, use cron or every.")
    else:
        timing = Timing("once", "", zone.key, _parse_at(when.at or "", zone, now), "")
    fraction = zlib.crc32(job_id.encode()) / 2**32 if settings.jitter and not when.every else None
    if recurring:
        return timing if fraction is None else _jittered(timing, zone, fraction)
    asked = timing.first or now
    first = asked - _early_jitter(asked, zone, now, fraction or 0)
    spec, human = f"{given[0]} {timing.spec}".strip(), f"once at {iso(first, zone.key)}"
    return replace(timing, trigger="once", spec=spec, first=first, anchor_at=asked, human=human)


def _from_cron(expression: str, recurring: bool, zone: ZoneInfo, now: int) -> Timing:
    cron = parse_cron(expression)
    calendar = Calendar(cron, zone)
    first = calendar.after(now)
    if not recurring and first - now > 300 * DAY and (recent := calendar.after(now - DAY)) <= now:
        raise Refusal(
            f"cron {shown(expression)} matched at {iso(recent, zone.key)}, which has passed, and next matches at "
            f"{iso(first, zone.key)}. It is now {iso(now, zone.key)}. Give a later time, or use at for that far date."
        )
    return Timing("calendar", cron.text, zone.key, first, f"{describe_cron(cron)} ({zone.key})")


def _from_every(text: str, zone: ZoneInfo, now: int, floor_ms: int) -> Timing:
    asked = parse_duration(text)
    period = max(asked, floor_ms)
    words = format_duration(period)
    notes = (f"every {format_duration(asked)} is below the minimum interval, so it was clamped to {words}.",)
    return Timing("interval", str(period), zone.key, now + period, f"every {words}", now, 0, notes * (period > asked))


def _parse_at(text: str, zone: ZoneInfo, now: int) -> int:
    text = text.strip()
    if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}", text):
        hour, minute = parse_clock_time(text)
        return Calendar(parse_cron(f"{minute} {hour} * * *"), zone).after(now)
    if not re.match(r"[0-9]{4}-|[0-9]{8}T", text):
        try:
            return now + parse_duration(text.removeprefix("in ").removeprefix("+"))
        except Refusal as refusal:
            raise Refusal(f"at takes 2027-03-26T09:00, HH:MM or a duration from now. {refusal}") from None
    moment = parse_moment(text, zone)
    if moment <= now:
        raise Refusal(f"at {shown(text)} is in the past: it is now {iso(now, zone.key)}. Give a later time.")
    return moment


def _jittered(timing: Timing, zone: ZoneInfo, fraction: float) -> Timing:
    calendar = Calendar(parse_calendar(timing.spec), zone)
    slots = [timing.first or 0]
    # Sixty slots cover a whole hour's pattern, which holds the shortest gap that matters.
    for _ in range(60):
        slots.append(calendar.after(slots[-1]))
    half_period = min(later - earlier for earlier, later in pairwise(slots)) // 2
    offset = int(fraction * min(half_period, MOST_JITTER_LATE) / SECOND) * SECOND
    human = f"{timing.human}, plus {format_duration(offset)} of jitter"
    return replace(timing, first=slots[0] + offset, jitter_ms=offset, human=human)


def _early_jitter(moment: int, zone: ZoneInfo, now: int, fraction: float) -> int:
    if not fraction or moment % MINUTE or to_local(moment, zone).minute % 30:
        return 0
    return int(fraction * min(MOST_JITTER_EARLY, moment - now) / SECOND) * SECOND
