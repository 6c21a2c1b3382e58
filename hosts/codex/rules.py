"""Keep Codex's rules from running a command unasked, which they do outside the sandbox too.

Over ACP nothing turns rules off, the approval policy is fixed, and a hook cannot ask. But the strictest rule wins.
"""

import ast
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...machine.jsonc import look_up
from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ..agents.diffs import text_of
from ..agents.message import Message
from ..agents.profile import Start
from .host import SYSTEM_FOLDER, codex_home

_OURS = "wakeloop-attended.rules"
_IGNORE = f"/{_OURS}\n/.gitignore\n"
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*""")
_RESTRICTS = re.compile(r"""\bdecision\s*=\s*["'](prompt|forbidden)["']\s*[,)]""")


def refuse_repo_rules_that_allow(turn: Turn) -> None:
    folders = _up_to_the_root(turn)
    for path in sorted(path for folder in folders for path in folder.glob(".codex/rules/*.rules")):
        code = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text_of(path) or "")
        # A rule with no decision allows.
        if not all(_RESTRICTS.search(rule) for rule in code.split("prefix_rule")[1:]):
            raise Refusal(
                f"codex was not started, because the repo's {path.relative_to(folders[-1])} lets it run commands "
                'unasked. Give each rule there decision = "prompt" or "forbidden", or use another agent or autopilot.'
            )


def outrank_own_rules(start: Start, turn: Turn, config: Message) -> None:
    """Repeat each of the user's allows as a question, in the run's folder, where no other conversation reads it."""
    homes = (codex_home(start.environ), SYSTEM_FOLDER)
    files = [path for home in homes for path in sorted(home.glob("rules/*.rules"))]
    allowed = {path: patterns for path in files if (patterns := _allowed_patterns(path))}
    if not allowed:
        return
    cause = f"codex was not started, because {next(iter(allowed))} lets it run commands unasked"
    if distrust := _distrust(start, turn, config):
        raise Refusal(
            f"{cause}, and it would ignore wakeloop's stricter rules: {distrust}. "
            "Trust the repo, remove the rules that allow, or use another agent."
        )
    # codex-acp also trusts a folder that the user has not decided about, but our rules must not depend on that.
    config.setdefault("projects", {})[os.path.realpath(turn.folder)] = {"trust_level": "trusted"}
    rules = (f'prefix_rule(pattern = {each}, decision = "prompt")\n' for found in allowed.values() for each in found)
    start.undo.callback(remove_our_rules, turn)
    try:
        folder = _rules_folder(turn)
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), (folder / ".gitignore").open("x") as file:
            file.write(_IGNORE)
        with (folder / _OURS).open("x", encoding="utf-8") as file:
            file.writelines(rules)
    except OSError as error:
        raise Refusal(
            f"{cause}, and wakeloop could not write stricter rules: {error}. "
            "In the repo, .codex and .codex/rules must be ordinary folders or absent. Fix that, or "
            "use another agent or autopilot."
        ) from None


def remove_our_rules(turn: Turn) -> None:
    with suppress(OSError):
        folder = _rules_folder(turn)
        if text_of(folder / ".gitignore") == _IGNORE:
            (folder / ".gitignore").unlink()
        (folder / _OURS).unlink()
        folder.rmdir()
        folder.parent.rmdir()


def _rules_folder(turn: Turn) -> Path:
    folder = Path(os.path.realpath(turn.folder), ".codex/rules")
    if os.path.realpath(folder) != str(folder):
        raise OSError(f"{folder} goes through a link")
    return folder


def _up_to_the_root(turn: Turn) -> list[Path]:
    folders = [Path(turn.folder), *Path(turn.folder).parents]
    depth = next((number for number, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: depth + 1]


def _allowed_patterns(path: Path) -> list[str]:
    """Each as it is written. Rules are Starlark, whose calls and literals are Python's."""
    patterns: list[str] = []
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        for statement in ast.parse(text).body:
            match statement:
                case ast.Expr(ast.Call(ast.Name(name), given, named)):
                    nodes = dict(zip(("pattern", "decision"), given, strict=False)) | {k.arg: k.value for k in named}
                    for node in (*given, *nodes.values()):
                        ast.literal_eval(node)
                    decision = ast.literal_eval(nodes["decision"]) if "decision" in nodes else "allow"
                    if name == "prefix_rule" and decision not in ("prompt", "forbidden"):
                        patterns.append(str(ast.get_source_segment(text, nodes["pattern"])))
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    raise ValueError
    except (OSError, SyntaxError, ValueError, TypeError, KeyError):
        raise Refusal(
            f"codex was not started, because wakeloop cannot tell which commands {path} lets it run unasked. "
            "Keep that file readable, with only rules whose values are written out, or use another agent or autopilot."
        ) from None
    return patterns


def _distrust(start: Start, turn: Turn, config: Message) -> str | None:
    """Where the user has said not to trust this repo. That is theirs to change."""
    sources: dict[str, Any] = {"CODEX_CONFIG": config}
    system = (SYSTEM_FOLDER / name for name in ("config.toml", "managed_config.toml"))
    for path in (codex_home(start.environ) / "config.toml", *system):
        with suppress(ValueError):  # Codex itself does not start on such a file.
            sources[str(path)] = tomllib.loads(text_of(path) or "")
    ours = {os.path.realpath(folder) for folder in (*_up_to_the_root(turn), turn.repo)}
    for source, settings in sources.items():
        for name, project in settings.get("projects", {}).items():
            if os.path.realpath(name) in ours and look_up(project, ("trust_level",)) == "untrusted":
                return f"{source} marks {name} as untrusted"
    return None
