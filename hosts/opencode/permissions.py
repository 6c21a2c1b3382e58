"""Make opencode ask first. It has no mode for that, only rules that would override what its user has denied."""

import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, cast

from ...machine import jsonc
from .files import settings_layers

ASKED_FIRST = ("bash", "edit")


def asking_permissions(environ: Mapping[str, str], folder: str) -> str:
    """A value for `OPENCODE_PERMISSION`. The last matching rule wins, so denials are repeated after ours."""
    own = _as_rules(json.loads(environ.get("OPENCODE_PERMISSION") or "{}"))
    rules = [rule for settings in settings_layers(environ, folder) for rule in _rules_in(settings)] + list(own.items())
    # A key that the user's settings have would keep its place, so ours are spelled as patterns.
    return json.dumps(own | {f"{tool}*": _asking(tool, rules) for tool in ASKED_FIRST})


def _asking(tool: str, rules: list[tuple[str, Any]]) -> dict[str, str]:
    actions = {"*": "ask"}
    for name, rule in rules:
        for pattern, action in _as_rules(rule).items() if fnmatchcase(tool, name) else ():
            actions.pop(pattern, None)
            actions[pattern] = "deny" if action == "deny" else "ask"
    return actions


def _as_rules(value: Any) -> dict[str, Any]:
    """A bare action stands for `{"*": action}`."""
    return cast(dict[str, Any], value) if isinstance(value, dict) else {"*": value} if value else {}


def _rules_in(settings: Any) -> list[tuple[str, Any]]:
    switched_off = [name for name, on in _as_rules(jsonc.look_up(settings, ("tools",))).items() if on is False]
    denied = [("edit" if name in ("write", "patch") else name, "deny") for name in switched_off]
    return [*denied, *_as_rules(jsonc.look_up(settings, ("permission",))).items()]
