"""Codex as a schedule's agent."""

import json
from collections.abc import Mapping

from ...machine.jsonc import look_up
from ...scheduler.ports.agents import Turn
from ..agents.message import Message
from ..agents.profile import SERVER, Profile, Start, must_ask
from ..agents.requests import Request
from .answering_hooks import refuse_hooks_that_answer
from .rules import outrank_own_rules, refuse_repo_rules_that_allow, remove_our_rules


class _Codex(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        config = json.loads(start.environ.get("CODEX_CONFIG") or "{}")
        remove_our_rules(turn)  # A crash leaves them behind.
        if must_ask(turn):
            refuse_hooks_that_answer(start, turn)
            refuse_repo_rules_that_allow(turn)
            outrank_own_rules(start, turn, config)
        # Only a server that is defined in its configuration can have a tool approved in advance.
        server = start.server | {"required": True, "tools": {"schedule_noop": {"approval_mode": "approve"}}}
        config.setdefault("mcp_servers", {})[SERVER] = server
        start.environ["CODEX_CONFIG"], start.inject_server = json.dumps(config), False

    def confirm_asking(self, start: Start, turn: Turn) -> None:
        remove_our_rules(turn)  # Codex has read them, and from here on they would pass for the run's work.

    def clarify(self, request: Request) -> None:
        if "permissions" in request.arguments:
            request.notes.append("Allowing this lets every command in the rest of the turn use these, unasked.")
        elif "command" in request.arguments and not request.arguments.keys() & {"additionalPermissions", "url"}:
            request.notes.append("It may run outside Codex's sandbox.")

    def options(self, turn: Turn) -> Mapping[str, str]:
        return {"collaboration_mode": "plan" if turn.planning else "default"} if turn.launch.plan_first else {}

    def is_failure(self, update: Message) -> bool:
        return look_up(update, ("_meta", "codex", "threadStatus", "type")) == "systemError"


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
