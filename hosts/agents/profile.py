"""How to drive one agent. Used as it is for the user's own agents; each known one adds its quirks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...scheduler.ports.agents import Turn

SERVER = "wakeloop"
Message = dict[str, Any]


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
        pass

    def options(self, turn: Turn) -> Mapping[str, str]:
        """More session options to set, by category."""
        return {}

    def has_skill(self, name: str, commands: list[str], start: Start, turn: Turn) -> bool:
        """`commands` are the ones that the agent has announced."""
        return self.command_prefix is None or name in [command.lstrip("$/") for command in commands]

    def is_failure(self, update: Message) -> bool:
        """Whether a session update means that the turn failed, though it will end as if it had not."""
        return False
