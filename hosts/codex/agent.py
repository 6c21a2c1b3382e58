"""Codex as a schedule's agent."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ...machine.jsonc import look_up
from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ..agents.diffs import text_of
from ..agents.message import Message
from ..agents.profile import SERVER, Profile, Start, must_ask
from ..agents.requests import Request

_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*""")
_RESTRICTS = re.compile(r"""\bdecision\s*=\s*["'](prompt|forbidden)["']\s*[,)]""")


class _Codex(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        if must_ask(turn):
            _refuse_rules_that_allow(turn)
        # Only a server that is defined in its configuration can have a tool approved in advance.
        server = start.server | {"required": True, "tools": {"schedule_noop": {"approval_mode": "approve"}}}
        config = json.loads(start.environ.get("CODEX_CONFIG") or "{}")
        config.setdefault("mcp_servers", {})[SERVER] = server
        start.environ["CODEX_CONFIG"], start.inject_server = json.dumps(config), False

    def clarify(self, request: Request) -> None:
        if "permissions" in request.arguments:
            request.notes.append("Allowing this lets every command in the rest of the turn use these, unasked.")
        elif "command" in request.arguments and not request.arguments.keys() & {"additionalPermissions", "url"}:
            request.notes.append("It may run outside Codex's sandbox.")

    def options(self, turn: Turn) -> Mapping[str, str]:
        return {"collaboration_mode": "plan" if turn.planning else "default"} if turn.launch.plan_first else {}

    def is_failure(self, update: Message) -> bool:
        return look_up(update, ("_meta", "codex", "threadStatus", "type")) == "systemError"


def _refuse_rules_that_allow(turn: Turn) -> None:
    """A command that a rule allows runs unasked and outside the sandbox, and no setting turns a repo's rules off."""
    folders = [Path(turn.folder), *Path(turn.folder).parents]
    depth = next((number for number, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    for path in sorted(path for folder in folders[: depth + 1] for path in folder.glob(".codex/rules/*.rules")):
        code = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text_of(path) or "")
        # A rule with no decision allows.
        if not all(_RESTRICTS.search(rule) for rule in code.split("prefix_rule")[1:]):
            raise Refusal(
                f"codex was not started, because the repo's {path.relative_to(folders[depth])} lets it run commands "
                'unasked. Give each rule there decision = "prompt" or "forbidden", or use another agent or autopilot.'
            )


CODEX = _Codex(
    "codex",
    ("codex-acp",),
    install="npm install -g @agentclientprotocol/codex-acp",
    attended_mode="read-only",
    autopilot_mode="agent",
    plan_mode="read-only",
    autopilot_confinement="its sandbox confines writes and blocks the network, unless its own reviewer agrees",
    command_prefix="$",
    starts_server_first=True,
)
