"""Sorting a worktree's files. Only what is shown to be disposable is deleted, so whatever is not understood stays."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from .caches import MARKERS, is_cache
from .commands import Git
from .files import delete, entries_of, is_folder, is_git_folder, linked_git_folder, parents_of
from .submodules import Tracked


class _Folder(NamedTuple):
    path: str
    repo: str | None = None
    """The nearest repo around it, other than the worktree and its submodules."""
    is_cache: bool = False
    is_git: bool = False


@dataclass
class Leftovers:
    top: str
    disposable: list[str] = field(default_factory=list[str])
    folders: list[str] = field(default_factory=list[str])
    """To delete if they end up empty, each before those inside it."""
    sizes: Counter[str] = field(default_factory=Counter[str])
    """Bytes to keep, by name at the top."""
    links: dict[str, str] = field(default_factory=dict[str, str])
    """The folder whose `.git` file points to it, for each git folder that is elsewhere."""

    def sweep(self) -> None:
        # The files that show why others are disposable go last, so that a sweep that is cut short can be finished.
        for path in sorted(self.disposable, key=lambda path: os.path.basename(path) in (".git", *MARKERS)):
            with suppress(OSError):  # What a container left may belong to root. It is then kept.
                delete(f"{self.top}/{path}")
        for path in reversed(self.folders):
            with suppress(OSError):
                os.rmdir(f"{self.top}/{path}")


def sort_files(git: Git, top: str, tracked: Tracked) -> Leftovers:
    found = Leftovers(top)
    tracked_folders = {parent for path in tracked.paths for parent in parents_of(path)}
    waiting = [_Folder("")] if is_folder(top) else []
    while waiting:
        folder = waiting.pop()
        try:
            entries = entries_of(here := f"{top}/{folder.path}".rstrip("/"))
        except OSError:
            continue
        names = {entry.name for entry in entries}
        link = linked_git_folder(here) if ".git" in names else None
        is_ours = not folder.path or folder.path in tracked.submodules
        if link:
            found.links[link] = folder.path
        if not (is_ours or folder.is_git):
            if link or (".git" in names and is_folder(f"{here}/.git")):
                folder = _Folder(folder.path, repo=here)
            elif "HEAD" in names and is_git_folder(here) and folder.path not in tracked_folders:
                folder = _Folder(folder.path, is_git=True)
            elif not folder.is_cache and is_cache(here) and not _is_tracked_by(git, folder.repo, here):
                folder = folder._replace(is_cache=True)
        if folder.path and not folder.is_git:
            found.folders.append(folder.path)
        for entry in entries:
            path = f"{folder.path}/{entry.name}".removeprefix("/")
            if entry.is_dir(follow_symlinks=False):
                waiting.append(folder._replace(path=path, is_git=folder.is_git or entry.name == ".git"))
            elif entry.name == ".git" and link and is_ours:
                found.disposable.append(path)
            elif folder.is_git or not (
                (path in tracked.copies and not folder.repo) or (folder.is_cache and path not in tracked.paths)
            ):
                with suppress(OSError):
                    found.sizes[path.partition("/")[0]] += entry.stat(follow_symlinks=False).st_size
            else:
                found.disposable.append(path)
    return found


def _is_tracked_by(git: Git, repo: str | None, folder: str) -> bool:
    """In doubt, it is. Listing an index starts nothing, whatever the repo's settings."""
    if not repo:
        return False
    inner = git.at(repo, GIT_DIR=f"{repo}/.git", GIT_WORK_TREE=repo, GIT_LITERAL_PATHSPECS="1")
    return inner.attempt("ls-files", "--", os.path.relpath(folder, repo)) != ""
