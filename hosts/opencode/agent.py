"""opencode as a schedule's agent."""

from ...scheduler.ports.agents import Turn
from ..agents.profile import Profile, Start
from .permissions import asking_permissions


class _Opencode(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        if turn.planning or not turn.launch.autopilot:
            start.environ["OPENCODE_PERMISSION"] = asking_permissions(start.environ, turn.folder)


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
