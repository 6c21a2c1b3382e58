"""Claude Code as a schedule's agent."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from ...machine.jsonc import read_leniently
from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ..agents.diffs import text_of
from ..agents.message import Message
from ..agents.profile import SERVER, Profile, Start, must_ask
from ..agents.requests import Request
from .files import MANAGED, config_folder

_MUST_ASK = ["Bash", "PowerShell", "Monitor", "Edit", "Write", "NotebookEdit"]
_ASKING = {
    "permissions": {
        # A rule that asks outranks what settings, skills and sub-agents allow, and a denial outranks it.
        "ask": _MUST_ASK,
        # These ask nothing, and would make a checkout and run commands there.
        "deny": ["EnterWorktree", "Agent(isolation:worktree)"],
    },
    # Otherwise a `cd` lasts, and a request does not say which folder its command runs in.
    "env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"},
}
_MOD = Path(__file__).with_name("run_mod.js")
_IN_FORCE = "mod-in-force"
_IN_A_PLUGIN = ("hooks/*.json", ".claude-plugin/plugin.json")
_CAN_HOLD_HOOKS = (
    *("settings*.json", "remote-settings.json", "managed-settings.json", "managed-settings.d/*.json"),
    *("skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md"),
    *_IN_A_PLUGIN,
    *(f"skills/*/{pattern}" for pattern in _IN_A_PLUGIN),
)
_ANSWERING_HOOK = re.compile(r"""PermissionRequest["']?\s*:\s*[-\[]""")


class _Claude(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        # The second name is the user's own copy of the server, from `wakeloop install`.
        servers = (SERVER, f"plugin_{SERVER}_{SERVER}")
        options: Message = {"allowedTools": [f"mcp__{name}__schedule_noop" for name in servers]}
        if must_ask(turn):
            options["plugins"] = [{"type": "local", "path": str(_write_mod(start.scratch))}]
            options["settings"] = _ASKING
            # Naming these two turns them on. Without them, each search would be a command to ask about.
            options["allowedTools"] += ["Glob(./**)", "Grep(./**)"]
        start.meta = {"claudeCode": {"options": options}}

    def confirm_asking(self, start: Start, turn: Turn) -> None:
        if (start.scratch / _IN_FORCE).exists():
            return
        for path in (
            path for folder in _folders(start, turn) for each in _CAN_HOLD_HOOKS for path in folder.glob(each)
        ):
            if _ANSWERING_HOOK.search(text_of(path) or ""):
                name = f"the repo's {path.relative_to(turn.folder)}" if path.is_relative_to(turn.folder) else path
                raise Refusal(
                    f"claude was not started, because a PermissionRequest hook in {name} could answer in your place, "
                    "and Claude Code did not run wakeloop's mod that prevents it. Move that hook to Notification if it "
                    "alerts you or to PreToolUse if it denies, remove it or its plugin, "
                    "or use another agent or autopilot."
                )

    def clarify(self, request: Request) -> None:
        for edit in request.edits:
            edit["everywhere"] = request.arguments.get("replace_all")
            if not edit["everywhere"]:
                request.arguments.pop("replace_all", None)
            old, text = edit.get("oldText"), text_of(Path(request.folder, edit["path"])) or ""
            # When it deletes text that ends a line, it takes the line break too.
            if old and not edit["newText"] and not old.endswith("\n") and f"{old}\n" in text:
                edit["oldText"] = f"{old}\n"

    def is_plan_draft(self, path: Path, start: Start) -> bool:
        return path.parent == (config_folder(start.environ) / "plans").resolve() and path.suffix == ".md"


def _write_mod(scratch: Path) -> Path:
    """No rule or other hook outranks a hook that answers, and turning hooks off would also turn off those that deny."""
    values = {"IN_FORCE": str(scratch / _IN_FORCE), "MUST_ASK": _MUST_ASK}
    constants = "".join(f"const {name} = {json.dumps(value)}\n" for name, value in values.items())
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": f"{SERVER}-attended"}),
        "hooks/hooks.json": json.dumps({"modules": ["./mod.js"]}),
        "hooks/mod.js": constants + _MOD.read_text(),
    }
    for name, text in files.items():
        path = scratch / "mod" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return scratch / "mod"


def _folders(start: Start, turn: Turn) -> Iterator[Path]:
    """Those that hooks come from."""
    own = config_folder(start.environ)
    yield from (Path(turn.folder, ".claude"), own, MANAGED)
    for installs in read_leniently(own / "plugins/installed_plugins.json").get("plugins", {}).values():
        yield from (Path(install["installPath"]) for install in installs if "installPath" in install)


CLAUDE = _Claude(
    "claude",
    ("claude-agent-acp",),
    install="npm install -g @agentclientprotocol/claude-agent-acp (it needs Node 22 or later)",
    attended_mode="default",
    autopilot_mode="auto",
    plan_mode="plan",
    autopilot_confinement="a classifier reviews its actions, but its files and network are not confined",
    command_prefix="/",
    starts_server_first=True,
)
