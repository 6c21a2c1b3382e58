"""Claude Code as a schedule's agent."""

import re
from pathlib import Path

from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ..agents.diffs import text_of
from ..agents.message import Message
from ..agents.profile import SERVER, Profile, Start, must_ask
from ..agents.requests import Request
from .files import config_folder

_ASKING = {
    "permissions": {
        # A rule that asks outranks what settings, skills and sub-agents allow, and a denial outranks it.
        "ask": ["Bash", "PowerShell", "Monitor", "Edit", "Write", "NotebookEdit"],
        # These ask nothing, and would make a checkout and run commands there.
        "deny": ["EnterWorktree", "Agent(isolation:worktree)"],
    },
    # Otherwise a `cd` lasts, and a request does not say which folder its command runs in.
    "env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"},
}
_CAN_HOLD_HOOKS = ("settings*.json", "skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md")
_ANSWERING_HOOK = re.compile(r"""PermissionRequest["']?\s*:\s*[-\[]""")


class _Claude(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        # The second name is the user's own copy of the server, from `wakeloop install`.
        servers = (SERVER, f"plugin_{SERVER}_{SERVER}")
        options: Message = {"allowedTools": [f"mcp__{name}__schedule_noop" for name in servers]}
        if must_ask(turn):
            _refuse_hooks_that_answer(turn)
            options["settings"] = _ASKING
            # Naming these two turns them on. Without them, each search would be a command to ask about.
            options["allowedTools"] += ["Glob(./**)", "Grep(./**)"]
        start.meta = {"claudeCode": {"options": options}}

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


def _refuse_hooks_that_answer(turn: Turn) -> None:
    """No rule outranks such a hook, and turning hooks off would also turn off those that deny."""
    for path in (path for pattern in _CAN_HOLD_HOOKS for path in Path(turn.folder, ".claude").glob(pattern)):
        if _ANSWERING_HOOK.search(text_of(path) or ""):
            raise Refusal(
                f"claude was not started, because a PermissionRequest hook in {path.relative_to(turn.folder)} "
                "could answer in your place. Remove that hook, or use another agent or autopilot."
            )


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
