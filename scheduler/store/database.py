"""What the store needs from a database, and from the processes that share it."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from ..errors import Refusal, RuleBroken, StoreError

T = TypeVar("T")


class Database(Protocol):
    skip_locked: str
    """The clause that makes a SELECT claim its rows."""
    is_local: bool
    refusal: StoreError | None
    """Set for good once the store is found to have been upgraded or moved."""

    def query(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Run one statement with `?` placeholders."""
        ...

    def transaction(self, work: Callable[[], T]) -> T:
        """Commit all of `work` durably, or none of it. It may be called again after a conflict.

        It first checks that the store still has this release's format.
        """
        ...

    def close(self) -> None: ...


class Peers(Protocol):
    """The processes on one store. Each one that delivers is a node."""

    def is_alive(self, node: str) -> bool: ...

    def signal(self, node: str, topic: str) -> None:
        """Tell a node to check `topic` again."""

    def join(self) -> str:
        """Become a node, and return its id. Like `listen` and `leave`, this never waits for the store."""
        ...

    def register(self, *, present: bool) -> None:
        """Tell the store that this node has come or gone."""

    async def listen(self, on_signal: Callable[[str], None]) -> None:
        """Pass on each topic signalled to this node, and `PEERS_CHANGED` when another node ends."""

    def leave(self) -> None: ...


PEERS_CHANGED = ""
SIGNALS_LOST = "*"


def not_text() -> Refusal:
    return Refusal("The text has bytes that are not UTF-8, so it cannot be stored. Send it as UTF-8.")


def rule_broken(error: Exception) -> RuleBroken:
    return RuleBroken(f"The store refused a change that breaks its rules: {str(error).splitlines()[0]}.")
