"""`config.toml` in the home folder, overridden by `WAKELOOP_<KEY>` variables."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .durations import DAY, HOUR, MINUTE, parse_duration
from .errors import Refusal, shown
from .instants import find_zone

PREFIX = "WAKELOOP_"


@dataclass(frozen=True)
class Settings:
    """Durations are in milliseconds."""

    home: Path
    timezone: str | None = None
    min_interval: int = MINUTE
    max_jobs: int = 50
    expiry: int = 7 * DAY
    catch_up: int = 12 * HOUR
    jitter: bool = False
    max_runs_per_hour: int = 120
    conversation: str | None = None
    disable: bool = False

    @cached_property
    def zone_name(self) -> str:
        return self.timezone or _system_zone()


def _system_zone() -> str:
    import warnings

    from tzlocal import get_localzone

    fix = "Set TZ, or timezone in config.toml, to an IANA name such as Europe/Berlin."
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns when a machine has no zone, and then means UTC.
            return find_zone(str(get_localzone())).key
    except (KeyError, ValueError, OSError, Refusal) as error:
        raise Refusal(f"The system's time zone cannot be used: {error} {fix}") from None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise Refusal(f"{shown(value)} is not text. Put it in quotes.")
    return value


def _duration(value: object) -> int:
    return parse_duration(str(value))


def _count(value: object) -> int:
    text = str(value).strip()
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 0):
        raise Refusal(f"{shown(value)} is not a whole number from 1 to 999999999.")
    return int(text)


def _switch(value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise Refusal(f"{shown(value)} is neither true nor false.")
    return text in ("true", "1", "yes", "on")


_READERS: dict[str, Callable[[Any], object]] = {
    "timezone": lambda value: find_zone(_text(value)).key,
    "min_interval": _duration,
    "max_jobs": _count,
    "expiry": _duration,
    "catch_up": _duration,
    "jitter": _switch,
    "max_runs_per_hour": _count,
    "disable": _switch,
}
_VARIABLE_ONLY = ("home", "conversation")
VARIABLES = [f"{PREFIX}{key.upper()}" for key in (*_VARIABLE_ONLY, *_READERS)]


def load_settings(home: Path, environ: Mapping[str, str]) -> Settings:
    path = home / "config.toml"
    given: dict[str, tuple[str, object]] = {}
    for written, value in _read_file(path).items():
        key = written.lower()
        if key in _VARIABLE_ONLY:
            raise Refusal(f"{path}: {key} cannot be set in this file. Set the variable {PREFIX}{key.upper()}.")
        if key not in _READERS:
            fix = f"Did you mean {near}?" if (near := _closest(key, _READERS)) else f"Use {', '.join(_READERS)}."
            raise Refusal(f"{path}: {shown(written)} is not a setting. {fix}")
        if key in given:
            raise Refusal(f"{path}: {key} is set twice, in different letter case. Keep one.")
        given[key] = f"{path}: {written}", value
    for variable, value in environ.items():
        key = variable.removeprefix(PREFIX).lower()
        if not variable.startswith(PREFIX) or not value or key in _VARIABLE_ONLY:
            continue
        if key in _READERS:
            given[key] = variable, value
        elif near := _closest(key, [*_READERS, *_VARIABLE_ONLY]):
            raise Refusal(f"{variable} is not a setting. Did you mean {PREFIX}{near.upper()}?")
    values: dict[str, Any] = {}
    for key, (source, value) in given.items():
        try:
            values[key] = _READERS[key](value)
        except Refusal as refusal:
            raise Refusal(f"{source}: {refusal}") from None
    return Settings(home, conversation=environ.get(f"{PREFIX}CONVERSATION") or None, **values)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f'{path} is not valid TOML: {error}. A line looks like: expiry = "7d"') from None
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from None


def _closest(key: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(key, list(known), n=1, cutoff=0.75)), None)
