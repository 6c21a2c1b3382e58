"""Gemini CLI as a schedule's agent."""

import os
from pathlib import Path

from ...machine.jsonc import look_up
from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ..agents.diffs import text_of
from ..agents.profile import SERVER, Profile, Start, must_ask
from ..agents.requests import Request
from .files import config_folder, is_trusted
from .policies import asking_rules, own_paths

_ALLOW_NOOP = {"mcpName": SERVER, "toolName": "schedule_noop", "decision": "allow", "priority": 100}
_PLAN_TITLE = "Requesting plan approval for: "
_LONGEST_NOTE = 500


class _Gemini(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        if not is_trusted(start.environ, turn.repo):
            raise Refusal(
                f"Gemini CLI does not trust {turn.repo}, so it would drop our server. Open it there and trust it."
            )
        start.environ["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # The worktree is that same repo, under another path.
        # Naming a policy replaces the user's own, so those are named too.
        own = own_paths(start.environ, "policyPaths") or [config_folder(start.environ) / "policies"]
        asking = asking_rules(start.environ, turn.folder, own) if must_ask(turn) else []
        ours = start.scratch / "policies"
        ours.mkdir()
        import tomlkit  # Slow to load, and `wakeloop add` reads this module.

        for number, rule in enumerate([*asking, _ALLOW_NOOP]):
            # A file each, because one rule that Gemini finds invalid makes it skip the whole file.
            (ours / f"{number:06}.toml").write_text(tomlkit.dumps({"rule": [rule]}), encoding="utf-8")
        start.command += [word for path in (ours, *own) for word in ("--policy", str(path))]
        if must_ask(turn):
            # A repo's settings could name policies of this rank, which is above ours.
            for path in own_paths(start.environ, "adminPolicyPaths") or [start.scratch / "none"]:
                start.command += ["--admin-policy", str(path)]

    def clarify(self, request: Request) -> None:
        """It sends no arguments, only a title and a note that it makes from them."""
        tool, note = request.id.partition("__")[0], "".join(request.notes)
        if request.kind == "execute":
            request.arguments["command"] = request.title
            if note.startswith("[in "):
                _find_folder(request, note.removeprefix("[in "))
        elif request.title.startswith(_PLAN_TITLE) and tool == "exit_plan_mode":
            request.kind = "switch_mode"
            if (plan := text_of(Path(request.title.removeprefix(_PLAN_TITLE)))) is None:
                request.missing = "what its plan is"
            else:
                request.arguments["plan"] = plan
        elif request.kind == "fetch" and request.title.endswith('..."'):
            request.missing = "all of what it would fetch"
        elif note.startswith("[Payload omitted") or (len(note) > _LONGEST_NOTE and note.endswith("...")):
            request.missing = "all of the tool's arguments"
        elif served := look_up(request.meta, ("gemini-cli", "mcp")):
            request.arguments |= served
        for edit in request.edits:
            edit.pop("_meta", None)  # It calls emptying a file deleting it.

    def is_plan_draft(self, path: Path, start: Start) -> bool:
        return path.is_relative_to((config_folder(start.environ) / "tmp").resolve()) and path.match("plans/*.md")

    def has_skill(self, name: str, commands: list[str], start: Start, turn: Turn) -> bool:
        """It does not announce skills, so they are looked for where it keeps them."""
        own = config_folder(start.environ)
        roots = [Path(turn.folder, ".gemini"), Path(turn.folder, ".agents"), own, own.parent / ".agents"]
        roots += own.glob("extensions/*")
        return any((root / "skills" / name / "SKILL.md").exists() for root in roots)


def _find_folder(request: Request, note: str) -> None:
    """The note reads `FOLDER] (description)`, and either can hold a bracket, as `app/[id]` does."""
    names = [note[:at] for at, character in enumerate(note) if character == "]"]
    match [name for name in names if os.path.isdir(Path(request.folder, name))] or names:
        case [name]:
            request.arguments["cwd"] = name
        case _:
            request.missing = "clearly which folder it would run in"


GEMINI = _Gemini(
    "gemini",
    ("gemini", "--acp"),
    install="npm install -g @google/gemini-cli",
    attended_mode="default",
    autopilot_mode="yolo",
    plan_mode="plan",
    autopilot_confinement="its files and network are not confined",
    has_effort=False,
    starts_server_first=True,
)
