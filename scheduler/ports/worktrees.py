"""What giving each run a worktree needs."""

from dataclasses import dataclass
from typing import Protocol

from ..store.records import AgentRun


@dataclass(frozen=True)
class Worktree:
    folder: str
    git_folder: str
    branch: str
    base: str
    base_commit: str
    warning: str | None = None


@dataclass(frozen=True)
class Work:
    kinds: tuple[str, ...] = ()
    """Each kind of work that git shows, in words. With none, the run may archive itself."""
    branch: str | None = None
    """Where that work really is."""


@dataclass(frozen=True)
class Saved:
    """Where an archived run's work is."""

    branch: str | None = None
    refs: tuple[str, ...] = ()
    """Every other ref that holds its commits."""
    kept: str | None = None
    """The folder of the files that git does not keep."""


class Worktrees(Protocol):
    """Each method blocks, and raises `Refusal` if git does."""

    def check(self, repo: str, base: str | None) -> str:
        """The top level of `repo`, once it is known to be usable."""
        ...

    def create(self, repo: str, base: str | None, name: str, run_id: str) -> Worktree: ...

    def agent_ended(self, run: AgentRun) -> None:
        """Its agent will not start again, so a later change to git's settings is not the agent's."""

    def work_in(self, run: AgentRun) -> Work: ...

    def is_settled(self, run: AgentRun) -> bool:
        """Whether all of its work has been merged, or there is none. Only for a run whose agent has ended."""
        ...

    def has_uncommitted(self, run: AgentRun) -> bool: ...

    def remove(self, run: AgentRun, *, even_without_repo: bool = False) -> Saved:
        """Keep all that the run made, then remove its folder. It can be repeated. A refusal leaves the run open.

        A repo that cannot be read may only be unmounted, so it takes a person to say `even_without_repo`.
        """
        ...

    def abandon(self, repo: str, run_id: str) -> None:
        """Clean up after a `create` whose result was never stored."""

    def discard_kept(self, run_id: str) -> None: ...
