"""Codex as a schedule's agent."""

import json
from collections.abc import Mapping

from ...machine.jsonc import look_up
from ...scheduler.ports.agents import Turn
from ..agents.profile import SERVER, Message, Profile, Start


class _Codex(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        # Only a server that is defined in its configuration can have a tool approved in advance.
        server = start.server | {"required": True, "tools": {"schedule_noop": {"approval_mode": "approve"}}}
        config = json.loads(start.environ.get("CODEX_CONFIG") or "{}")
        config.setdefault("mcp_servers", {})[SERVER] = server
        start.environ["CODEX_CONFIG"], start.inject_server = json.dumps(config), False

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
