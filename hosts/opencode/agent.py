"""opencode as a schedule's agent."""

import json

from ...scheduler.schedules.ports import Turn
from ..agents.profile import Profile, Start


class _Opencode(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        if turn.planning or not turn.launch.autopilot:  # It has no mode that asks first.
            own = json.loads(start.environ.get("OPENCODE_PERMISSION") or "{}")
            asking = {tool: "ask" for tool in ("bash", "edit") if own.get(tool) != "deny"}
            start.environ["OPENCODE_PERMISSION"] = json.dumps(own | asking)


OPENCODE = _Opencode(
    "opencode",
    ("opencode", "acp"),
    install="npm install -g opencode-ai",
    attended_mode="build",
    autopilot_mode="build",
    plan_mode="plan",
    autopilot_confinement="its files and network are not confined",
    command_prefix="/",
    starts_server_first=True,
)
