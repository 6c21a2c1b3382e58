"""What the store needs from a database, and from the processes that share it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ..errors import Refusal, StoreError

FORMAT = 1
T = TypeVar("T")


class Database(Protocol):
    skip_locked: str
    """The clause that makes a SELECT claim its rows."""

    def query(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Run one statement with `?` placeholders."""
        ...

    def transaction(self, work: Callable[[], T]) -> T:
        """Commit all of `work` durably, or none of it. It may be called again after a conflict."""
        ...

    def close(self) -> None: ...


class Peers(Protocol):
    """The processes on one store. Each one that delivers is a node."""

    def is_alive(self, node: str) -> bool: ...

    def ring(self, node: str, topic: str) -> None:
        """Tell a node to look at `topic` again."""

    def join(self) -> str:
        """Become a node, and return its id."""
        ...

    async def listen(self, on_ring: Callable[[str], None]) -> None:
        """Pass on each topic rung for this node, and `PEERS_CHANGED` when another node ends."""

    def leave(self) -> None: ...


PEERS_CHANGED = ""
RINGS_LOST = "*"
TABLES = ("conversations", "jobs", "runs", "schedules", "agent_runs", "transcripts", "watches", "approvals", "tokens")
"""Everything worth keeping, each after the tables that it refers to."""


def not_text() -> Refusal:
    return Refusal("The text has bytes that are not UTF-8, so it cannot be stored. Send it as UTF-8.")


def migrations(found: int, name: str) -> list[str]:
    """The statements that bring a store of format `found` up to date."""
    if found > FORMAT:
        raise StoreError(
            f"The store {name} has format {found}, newer than this wakeloop reads ({FORMAT}). "
            "It was left untouched. Upgrade wakeloop."
        )
    scripts = (Path(__file__).with_name(f"schema_{number}.sql") for number in range(found + 1, FORMAT + 1))
    return [statement for script in scripts for statement in script.read_text().split(";\n") if statement.strip()]
