"""`config.toml` in the home folder, overridden by `WAKELOOP_<KEY>` variables."""

import shlex
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from .errors import Refusal, shown
from .time.durations import DAY, HOUR, MINUTE, SECOND, parse_duration
from .time.instants import find_zone

PREFIX = "WAKELOOP_"


@dataclass(frozen=True)
class AgentSettings:
    command: tuple[str, ...]
    protocol: str | None = None
    attended_mode: str | None = None
    autopilot_mode: str | None = None
    plan_mode: str | None = None


@dataclass(frozen=True)
class Settings:
    """Durations are in milliseconds."""

    home: Path
    timezone: str | None = None
    min_interval: int = MINUTE
    max_jobs: int = 50
    max_jobs_per_token: int = 500
    expiry: int = 7 * DAY
    catch_up: int = 12 * HOUR
    jitter: bool = False
    max_runs_per_hour: int = 120
    conversation: str | None = None
    run: str | None = None
    """Set inside a run that `wakeloop serve` started."""
    run_key: str | None = field(default=None, repr=False)
    disable: bool = False
    agent: str | None = None
    agents: Mapping[str, AgentSettings] = field(default_factory=dict[str, AgentSettings])
    max_working: int = 3
    run_timeout: int = HOUR
    hold_command: tuple[str, ...] = ()
    model_schedules: str = "ask"
    notify: tuple[str, ...] = field(default=(), repr=False)
    watch_timeout: int = 30 * SECOND
    watch_env: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    database_url: str | None = field(default=None, repr=False)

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


def _words(value: object) -> tuple[str, ...]:
    """A list, or text that is split as a shell would, which is all that a variable can hold."""
    if isinstance(value, list):
        return tuple(map(_text, cast(list[object], value)))
    try:
        return tuple(shlex.split(_text(value)))
    except ValueError as error:
        raise Refusal(f"it cannot be split into words: {error}.") from None


def _one_of(value: object, *choices: str) -> str:
    if str(value).lower() not in choices:
        raise Refusal(f"{shown(value)} is not one of {', '.join(choices)}.")
    return str(value).lower()


def _database_url(value: object) -> str:
    if not _text(value).startswith(("postgresql://", "postgres://")):
        raise Refusal("it must start with postgresql://. Leave it out to use SQLite.")  # The value may hold a password.
    return _text(value)


def _agents(value: object) -> dict[str, AgentSettings]:
    example = 'Write [agents.NAME], then command = ["my-agent"] and protocol = "plain" or "acp".'
    keys = [each.name for each in fields(AgentSettings)]
    agents: dict[str, AgentSettings] = {}
    for name, table in (cast(dict[str, object], value) if isinstance(value, dict) else {"": value}).items():
        if not isinstance(table, dict):
            raise Refusal(f"{shown(table)} is not a table. {example}")
        given = {key.lower(): each for key, each in cast(dict[str, object], table).items()}
        if unknown := [key for key in given if key not in keys]:
            raise Refusal(f"{shown(unknown[0])} is not a key of agent {name}. Use {', '.join(keys)}.")
        if not (command := _words(given.pop("command", []))):
            raise Refusal(f"agent {name} has no command. {example}")
        protocol = _one_of(given.pop("protocol"), "plain", "acp") if "protocol" in given else None
        agents[name.lower()] = AgentSettings(command, protocol, **{key: _text(mode) for key, mode in given.items()})
    return agents


_READERS: dict[str, Callable[[Any], object]] = {
    "timezone": lambda value: find_zone(_text(value)).key,
    "min_interval": _duration,
    "max_jobs": _count,
    "max_jobs_per_token": _count,
    "expiry": _duration,
    "catch_up": _duration,
    "jitter": _switch,
    "max_runs_per_hour": _count,
    "disable": _switch,
    "agent": _text,
    "agents": _agents,
    "max_working": _count,
    "run_timeout": _duration,
    "hold_command": _words,
    "model_schedules": lambda value: _one_of(value, "ask", "allow", "deny"),
    "notify": _words,
    "watch_timeout": _duration,
    "watch_env": _words,
    "allowed_hosts": _words,
    "database_url": _database_url,
}
_VARIABLE_ONLY = ("home", "conversation", "run", "run_key")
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
    values |= {key: environ.get(PREFIX + key.upper()) or None for key in _VARIABLE_ONLY if key != "home"}
    return Settings(home, **values)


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
