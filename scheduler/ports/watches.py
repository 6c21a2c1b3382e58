"""What watching needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..store.records import Watch


class CheckFailed(Exception):
    """A check gave no result: it could not start, or ran out of time."""


@dataclass(frozen=True)
class Pin:
    files: dict[str, str]
    """A digest of each file that the command runs, by path."""
    runs_project_code: bool = False


class Checker(Protocol):
    def locate(self, program: str, project: str) -> str:
        """The absolute path of a command's program. Raises `Refusal` if there is none."""
        ...

    def pin(self, watch: Watch, project: str) -> Pin:
        """It blocks, and raises `Refusal` if what the command runs cannot be worked out."""
        ...

    def check_glob(self, pattern: str) -> None:
        """Raises `Refusal` if the pattern could reach outside a project."""

    async def check(self, watch: Watch, project: str) -> str:
        """The watched thing's state, as text that is safe to show."""
        ...

    async def monitor(self, watch: Watch, project: str, on_burst: Callable[[str], None]) -> str:
        """Run the command until it ends, and say how it ended."""
        ...
