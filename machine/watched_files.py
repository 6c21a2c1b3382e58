"""The state of the project files that a glob matches. No content is read and no link is followed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePath

import anyio.to_thread

from ..scheduler.ports.watches import CheckFailed

MOST_FILES = 20_000
MOST_ENTRIES_SEEN = 500_000


async def snapshot(project: str, pattern: str) -> str:
    """A line for each file: what changes when it is written, a space, and its path."""
    return await anyio.to_thread.run_sync(_snapshot, project, PurePath(pattern).parts, abandon_on_cancel=True)


def _snapshot(project: str, parts: tuple[str, ...]) -> str:
    if not os.path.isdir(project):
        raise CheckFailed(f"the project {project} is gone")
    lines: list[tuple[str, str]] = []
    for entry in _matches(project, parts):
        with suppress(OSError):
            status, path = entry.stat(follow_symlinks=False), entry.path[len(project) :].lstrip("/")
            lines.append((path if path.isprintable() else ascii(path), f"{status.st_mtime_ns:x}:{status.st_size:x}"))
        if len(lines) > MOST_FILES:
            raise CheckFailed(f"its glob matches more than {MOST_FILES} files; use a narrower one")
    return "\n".join(f"{mark} {path}" for path, mark in sorted(lines))


def _matches(project: str, parts: tuple[str, ...]) -> Iterator[os.DirEntry[str]]:
    """The standard library's globs walk through linked folders, so each folder is listed here, once."""

    def reachable(places: set[int]) -> set[int]:
        """`**` may also match nothing."""
        return places | reachable(more) if (more := {n + 1 for n in places if parts[n : n + 1] == ("**",)}) else places

    folders, seen = [(project, reachable({0}))], 0
    while folders:
        folder, places = folders.pop()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if (seen := seen + 1) > MOST_ENTRIES_SEEN:
                    raise CheckFailed(f"its glob searches more than {MOST_ENTRIES_SEEN} entries; use a narrower one")
                hidden = entry.name.startswith(".")  # As in a shell, a wildcard does not match these.
                fitting = [n for n in places if n < len(parts) and (not hidden or parts[n].startswith("."))]
                onward = {n + (parts[n] != "**") for n in fitting if fnmatchcase(entry.name, parts[n])}
                if entry.is_dir(follow_symlinks=False):
                    if onward - {len(parts)}:
                        folders.append((entry.path, reachable(onward)))
                elif len(parts) in onward or (parts[-1] == "**" and len(parts) - 1 in onward):
                    yield entry
