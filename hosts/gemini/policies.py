"""Make Gemini CLI ask before each command and edit that its settings would allow.

One rule that asks about everything would outrank the user's denials too. So each rule that allows is repeated, at
its own rank, as one that asks.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...machine.folders import user_home
from ...machine.jsonc import look_up, read_leniently
from ...scheduler.errors import Refusal
from .files import config_folder

Rule = dict[str, Any]
_SHELL = "run_shell_command"
_ASKED_FIRST = (_SHELL, "write_file", "replace")
_OTHER_NAMES = {"ShellTool": _SHELL}
# Just above the ranks that Gemini gives to these settings.
_RANKS = {"allowed": 301, "core": 251}
# Over ACP a sub-agent's request is never sent, so the turn would hang.
_NO_SUB_AGENTS = {"toolName": "invoke_agent", "decision": "deny", "priority": 999}


def own_paths(environ: Mapping[str, str], setting: str) -> list[Path]:
    """The policies that the user's settings name. A repo's settings get no say."""
    named: list[str] = read_leniently(config_folder(environ) / "settings.json").get(setting) or []
    return [user_home(environ) / path[2:] if path.startswith("~/") else Path(path) for path in named]


def asking_rules(environ: Mapping[str, str], folder: str, policies: list[Path]) -> list[Rule]:
    rules = [rule for path in policies for rule in _rules_in(Path(folder, path))]
    # Among equals the first rule wins, so denials go first.
    denials = [rule for rule in rules if rule.get("decision") == "deny"]
    allowing = [rule for rule in rules if rule.get("decision") == "allow" and "mcpName" not in rule]
    for settings in (config_folder(environ), Path(folder, ".gemini")):
        allowing += _allowed_in(read_leniently(settings / "settings.json"))
    return [_NO_SUB_AGENTS, *denials] + [
        rule | {"toolName": tool, "decision": "ask_user"}
        for rule in allowing
        for tool in _ASKED_FIRST
        if _covers(rule.get("toolName", "*"), tool)
    ]


def _covers(named: str | list[str], tool: str) -> bool:
    return any(_OTHER_NAMES.get(name, name) in ("*", tool) for name in ([named] if isinstance(named, str) else named))


def _rules_in(path: Path) -> Iterator[Rule]:
    for file in sorted(path.glob("*.toml")) if path.is_dir() else [path]:
        try:
            yield from tomllib.loads(file.read_text(encoding="utf-8-sig")).get("rule", [])
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            raise Refusal(
                f"gemini was not started, because what {file} allows cannot be read: {error}. Correct or remove it."
            ) from None


def _allowed_in(settings: Any) -> Iterator[Rule]:
    for setting, priority in _RANKS.items():
        entries: list[str] = look_up(settings, ("tools", setting)) or []
        for entry in entries:
            narrowed = re.fullmatch(r"([\w-]+)\((.*)\)", entry)
            name = narrowed[1] if narrowed else entry
            prefix = {"commandPrefix": narrowed[2]} if narrowed and narrowed[2] and _covers(name, _SHELL) else {}
            # `core` does not apply while planning, when these tools are denied.
            modes = {"modes": ["default", "autoEdit"]} if setting == "core" else {}
            yield {"toolName": name, "priority": priority} | prefix | modes
