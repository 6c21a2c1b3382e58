"""Claude Code as a schedule's agent."""

from ...scheduler.ports.agents import Turn
from ..agents.profile import SERVER, Profile, Start


class _Claude(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        # The second name is the user's own copy of the server, from `wakeloop install`.
        servers = (SERVER, f"plugin_{SERVER}_{SERVER}")
        start.meta = {"claudeCode": {"options": {"allowedTools": [f"mcp__{name}__schedule_noop" for name in servers]}}}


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
