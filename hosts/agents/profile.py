"""How to drive one agent. Used as it is for the user's own agents; each known one adds its quirks."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from ...scheduler.ports.agents import Turn
from .message import Message
from .requests import Request

SERVER = "wakeloop"


def must_ask(turn: Turn) -> bool:
    """Autopilot starts only once the plan is approved."""
    return turn.planning or not turn.launch.autopilot


@dataclass
class Start:
    """What an agent is started with. A profile adjusts it."""

    command: list[str]
    environ: dict[str, str]
    server: Message
    """Our MCP server: its command, args and env."""
    scratch: Path
    inject_server: bool = True
    meta: Message = field(default_factory=Message)
    plugin_socket: Path | None = None
    """Where a plugin of ours reports. A turn that must ask waits for its word that the agent will."""
    undo: ExitStack = field(default_factory=ExitStack)
    """Closed once the agent has ended, or could not be started."""


@dataclass(frozen=True)
class Profile:
    name: str
    command: tuple[str, ...]
    protocol: str = "acp"
    install: str = ""
    attended_mode: str | None = None
    autopilot_mode: str | None = None
    plan_mode: str | None = None
    autopilot_confinement: str = "wakeloop does not confine its files or network"
    command_prefix: str | None = None
    has_effort: bool = True
    starts_server_first: bool = False
    """It connects to MCP servers before any prompt, so we can check that ours is there."""

    def adjust(self, start: Start, turn: Turn) -> None:
        """Blocks. Raises `Refusal` if the agent cannot be started as the turn needs."""

    def confirm_asking(self, start: Start, turn: Turn) -> None:
        """Blocks. With the conversation open and not yet prompted, raises `Refusal` if the agent might not ask."""

    def clarify(self, request: Request) -> None:
        """Correct a request, so that it says what allowing it would really do. Blocks."""

    def is_plan_draft(self, path: Path, start: Start) -> bool:
        """Whether this real path is where the agent drafts a plan, outside the run's folder."""
        return False

    def options(self, turn: Turn) -> Mapping[str, str]:
        """More session options to set, by category."""
        return {}

    def has_skill(self, name: str, commands: list[str], start: Start, turn: Turn) -> bool:
        """`commands` are the ones that the agent has announced."""
        return self.command_prefix is None or name in [command.lstrip("$/") for command in commands]

    def is_failure(self, update: Message) -> bool:
        """Whether a session update means that the turn failed, though it will end as if it had not."""
        return False
