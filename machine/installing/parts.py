"""What an installer or the service asks for. See plan.py for what is done with it."""

import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...scheduler.errors import Refusal
from .settings import Entry, Item

COMMAND_SECONDS = 120


@dataclass(frozen=True)
class OwnFile:
    """A file that is wholly ours."""

    path: Path
    text: str | None
    """None if only earlier releases wrote it."""
    recognise: Callable[[str], bool]
    """Whether wakeloop wrote this text, for a file that the record does not vouch for."""
    root: Path
    """Folders between this one and the file are there for the file's sake."""
    would_hide: str | None = None
    """Something of the user's that the host would stop using for this file. It is then not installed."""


@dataclass(frozen=True)
class SharedFile:
    """JSON or TOML settings that are the user's, with some of ours among them."""

    path: Path
    settings: Sequence[Entry | Item]
    frame: dict[str, Any] = field(default_factory=dict[str, Any])
    """What the host requires of any such file."""


@dataclass(frozen=True)
class Command:
    """A step that another program takes."""

    words: Sequence[str]
    may_fail: bool = False

    def describe(self) -> list[str]:
        return [f"run {shlex.join(self.words)}"]

    def apply(self) -> None:
        try:
            done = subprocess.run(
                self.words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=COMMAND_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(f"`{shlex.join(self.words)}` could not run: {error}") from None
        if done.returncode and not self.may_fail:
            raise Refusal(f"`{shlex.join(self.words)}` failed: {(done.stderr + done.stdout).strip()[-500:]}")


Part = OwnFile | SharedFile | Command
