"""What we remember about each worktree, and our locks. They are in our home, where a confined agent cannot write."""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Literal

from ...scheduler.ports.worktrees import Saved

RESULTS_KEPT_SECONDS = 30 * 86_400


@dataclass
class Note:
    shared_folder: str
    """The git folder that all of the repo's worktrees share."""
    settings: list[str] | None = None
    """The fingerprint of each setting that named a command before the agent began, if that is known."""
    filters: dict[str, str] = field(default_factory=dict[str, str])
    """The settings of the filters that were trusted then."""
    agent_ended: bool = False
    commit: str | None = None
    """Ours, of what the run left uncommitted."""
    tree: str | None = None
    """Set once every commit has a ref. From then on files are being deleted, and their absence is not a change."""
    branch: str | None = None
    refs: list[str] = field(default_factory=list[str])
    submodules: dict[str, str] = field(default_factory=dict[str, str])
    """Each git folder to keep, and its place among the kept files."""


class Notes:
    def __init__(self, home: Path) -> None:
        self.worktrees = home / "worktrees"
        self.kept = home / "kept"
        self.distrusted = home / "git/distrusted"
        self._open, self._archived, self._locks = home / "git/open", home / "git/archived", home / "git/locks"

    def read(self, run_id: str) -> Note | None:
        try:
            return Note(**json.loads((self._open / run_id).read_text()))
        except (FileNotFoundError, ValueError):  # A power cut can leave the first note empty.
            return None

    def write(self, run_id: str, note: Note) -> None:
        _write(self._open / run_id, asdict(note), durably=bool(note.commit or note.tree))

    def open_in(self, shared_folder: str) -> list[Note]:
        notes = map(self.read, _names_in(self._open))
        return [note for note in notes if note and note.shared_folder == shared_folder]

    def saved(self, run_id: str) -> Saved | None:
        try:
            saved = json.loads((self._archived / run_id).read_text())
        except FileNotFoundError:
            return None
        return Saved(saved["branch"], tuple(saved["refs"]), saved["kept"])

    def close(self, run_id: str, saved: Saved) -> None:
        """The result is remembered for a while, in case the caller is killed before it has stored it."""
        if saved != Saved():
            for name in _names_in(self._archived):
                with suppress(FileNotFoundError):
                    if (self._archived / name).stat().st_mtime < time.time() - RESULTS_KEPT_SECONDS:
                        (self._archived / name).unlink()
            _write(self._archived / run_id, asdict(saved), durably=True)
        (self._open / run_id).unlink(missing_ok=True)

    @contextmanager
    def lock(self, purpose: Literal["run", "refs"], subject: str) -> Generator[IO[str]]:
        """Excludes other threads and processes. Its holder may leave a message in the file for the next."""
        make_private(self._locks)
        # A lock file can never safely be deleted, so runs share a fixed number of them.
        name = f"{purpose}-{hashlib.sha256(os.fsencode(subject)).hexdigest()[: 2 if purpose == 'run' else 16]}"
        with open(self._locks / name, "a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            yield file


def make_private(folder: Path) -> None:
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def _names_in(folder: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return [name for name in os.listdir(folder) if "." not in name]
    return []


def _write(path: Path, content: object, *, durably: bool) -> None:
    make_private(path.parent)
    with open(partial := path.with_suffix(".partial"), "w") as file:
        file.write(json.dumps(content))
        if durably:
            file.flush()
            os.fsync(file.fileno())
    os.replace(partial, path)
