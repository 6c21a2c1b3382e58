"""What running an agent needs from the layers above."""

from dataclasses import dataclass
from typing import Literal, Protocol

from ..store.records import AgentRun, Schedule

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
class Worktree:
    folder: str
    git_folder: str
    branch: str
    base: str
    base_commit: str
    warning: str | None = None


class Worktrees(Protocol):
    """Each method blocks, and raises `Refusal` if git does."""

    def check(self, repo: str, base: str | None) -> str:
        """The top level of `repo`, once it is known to be usable."""
        ...

    def create(self, repo: str, base: str | None, name: str, run_id: str) -> Worktree: ...

    def work_in(self, run: AgentRun) -> list[str]:
        """Each kind of work that the run has produced, in words."""
        ...

    def is_settled(self, run: AgentRun) -> bool:
        """Whether all of its work has been merged, or there is none."""
        ...

    def has_uncommitted(self, run: AgentRun) -> bool: ...

    def remove(self, run: AgentRun) -> str | None:
        """Remove the folder, first committing anything uncommitted. Returns the branch, if it holds work."""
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


class Witness(Protocol):
    """What a running agent tells us."""

    def session_started(self, session: str) -> None: ...

    def said(self, speaker: Speaker, text: str) -> None: ...

    def used(self, tokens: int, cost_usd: float) -> None: ...

    async def permit(self, request: str) -> bool:
        """Ask a person, for as long as that takes."""
        ...

    def server_connected(self) -> bool: ...


class AgentRunner(Protocol):
    async def take_turn(self, turn: Turn, witness: Witness) -> str:
        """The agent's reply. Raises `Refusal` if it fails. Cancelling ends its whole process tree."""
        ...

    async def check_hold(self, command: tuple[str, ...]) -> str | None:
        """Why runs must wait, or None if the user's hold command exits 0."""
        ...
