"""What running an agent needs."""

from dataclasses import dataclass
from typing import Literal, Protocol

from ..store.content import Content
from ..store.records import Schedule

Speaker = Literal["prompt", "agent", "tool", "person", "wakeloop"]


@dataclass(frozen=True)
class Launch:
    """How to start an agent. None means its default at the time."""

    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    autopilot: bool = False
    plan_first: bool = False

    @classmethod
    def of(cls, schedule: Schedule) -> "Launch":
        return cls(schedule.agent, schedule.model, schedule.effort, schedule.autopilot, schedule.plan_first)


@dataclass(frozen=True)
class Agent:
    name: str
    can_ask: bool
    command_prefix: str | None
    notes: tuple[str, ...]
    """What a person should know about what it may do."""


class Agents(Protocol):
    def names(self) -> list[str]: ...

    def find(self, launch: Launch, *, installed: bool = True) -> Agent:
        """Raises `Refusal` if the agent is unknown, cannot be launched like that, or should be installed and is not."""
        ...


@dataclass(frozen=True)
class Turn:
    run: str
    key: str
    """Shows that an MCP server is the one that we injected."""
    launch: Launch
    repo: str
    folder: str
    text: str
    skill: str | None
    session: str | None
    """The conversation to continue."""
    planning: bool
    text_is_untrusted: bool
    """A model, a file or a watch wrote some of it, so the agent must not act on it as if a person had typed it."""
    session_cost_usd: float = 0
    """The running total that the session last reported."""


class Witness(Protocol):
    """What a running agent tells us."""

    def session_started(self, session: str) -> None: ...

    def said(self, speaker: Speaker, text: str) -> None: ...

    def used(self, tokens: int, cost_usd: float, session_cost_usd: float | None) -> None:
        """Add to the run's tokens and cost, and remember the session's running total."""

    async def permit(self, request: Content) -> bool:
        """Ask a person, for as long as that takes."""
        ...

    async def server_connected(self) -> bool: ...


class AgentRunner(Protocol):
    async def take_turn(self, turn: Turn, witness: Witness) -> str:
        """The agent's reply. Raises `Refusal` if it fails. Cancelling ends its whole process tree."""
        ...

    async def check_hold(self, command: tuple[str, ...]) -> str | None:
        """Why runs must wait, or None if the user's hold command exits 0."""
        ...
