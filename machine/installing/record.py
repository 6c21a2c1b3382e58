"""What wakeloop has written outside its home, and backups of the files that it changed. Both are kept in its home."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..jsonc import read_leniently
from .files import write_file


class Written(NamedTuple):
    digest: str
    """Of the whole file, as we left it."""
    without_us: str | None
    """What that file goes back to. None if it goes away."""
    settings: dict[str, Any]
    """The value of each setting of ours in it."""
    real_path: str


def digest_of(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()[:16]


class InstallRecord:
    """It is read afresh for each use, because another `install` may be running. Losing it costs only exactness."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._path = home / "installed.json"

    def written(self, path: Path) -> Written | None:
        with suppress(KeyError, TypeError):
            return Written(**self._read()[0][str(path)])
        return None

    def backup_path(self, path: Path, content: bytes | None) -> Path:
        return self._home / "backups" / f"{path.name}.{digest_of(os.fsencode(path) + (content or b''))}"

    def back_up(self, path: Path, content: bytes) -> None:
        backup = self.backup_path(path, content)
        self.make_folder(backup.parent)
        write_file(backup, content)

    def make_folder(self, folder: Path) -> None:
        """Note each folder that has to be made, so that it can go again."""
        missing = [each for each in (self._home, *self._home.parents, folder, *folder.parents) if not each.exists()]
        if missing:
            self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            self.claim_folders(missing)

    def claim_folders(self, claimed: Iterable[Path]) -> None:
        self.make_folder(self._home)
        files, folders = self._read()
        self._write(files, folders | {str(folder) for folder in claimed})

    def note(self, path: Path, written: Written | None) -> None:
        self.make_folder(self._home)
        files, folders = self._read()
        files.pop(str(path), None)
        self._write(files | ({str(path): written._asdict()} if written else {}), folders)

    def tidy(self) -> None:
        """Remove the folders of ours that are empty, and with the last file the record itself."""
        if not self._path.exists():
            return
        files, folders = self._read()
        files = {path: written for path, written in files.items() if os.path.lexists(path)}
        if not files:
            self._path.unlink()
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
        if files:
            self._write(files, set(filter(os.path.isdir, folders)))

    def _read(self) -> tuple[dict[str, Any], set[str]]:
        saved = read_leniently(self._path)
        with suppress(KeyError, TypeError, ValueError):
            return dict(saved["files"]), set(map(str, saved["folders"]))
        return {}, set()

    def _write(self, files: dict[str, Any], folders: set[str]) -> None:
        write_file(self._path, json.dumps({"files": files, "folders": sorted(folders)}, indent=2).encode())
