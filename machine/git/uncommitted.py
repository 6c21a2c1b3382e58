"""What git could keep but no commit holds, and making commits of it. The agent's own index is never written to."""

import os
import stat
from typing import NamedTuple

from .commands import terminated
from .files import is_folder, is_git_folder, mode_of, parents_of
from .scratch import SUBMODULE, Scratch
from .site import Site

_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "wakeloop"), ("EMAIL", "wakeloop@localhost"))
}


class Changes(NamedTuple):
    staged: set[str]
    unstaged: set[str]
    """Untracked files too."""
    conflicted: set[str]

    def __bool__(self) -> bool:
        return bool(self.staged or self.unstaged or self.conflicted)


def find_changes(site: Site, scratch: Scratch, head: str | None) -> Changes:
    git = scratch.git
    start = head or git("mktree")
    if not scratch.take_index(site.git_folder):
        scratch.load(start)
    indexed = [record.partition("\t") for record in git.records("ls-files", "--stage", "-z")]
    conflicted = {path for about, _, path in indexed if not about.endswith(" 0")}
    staged = set(git.records("diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=none", start, "--"))
    if not is_folder(site.folder):
        return Changes(staged, set(), conflicted)
    held_back = [f":(exclude,attr:filter={name})" for name in site.unusable_filters()]
    listed = git.records("ls-files", "--modified", "--others", "--exclude-standard", "-z", "--", *held_back)
    # A submodule, or a repo inside the worktree, is kept as plain files. Git marks one with a slash unless it is bare.
    submodules = {path for about, _, path in indexed if about.startswith(SUBMODULE)}
    heads = (path.removesuffix("/HEAD") for path in listed if path.endswith("/HEAD"))
    bare = {path for path in heads if is_git_folder(f"{site.folder}/{path}")}
    if bare:
        bare -= {parent for _, _, path in indexed for parent in parents_of(path)}
    unstaged = {path for path in listed if not path.endswith("/") and bare.isdisjoint(parents_of(path))}
    return Changes(staged, unstaged - submodules, conflicted)


def commit_changes(site: Site, scratch: Scratch, head: str | None) -> str | None:
    """The new commit, which no ref holds yet."""
    if not (changes := find_changes(site, scratch, head)):
        return None
    git, tip = scratch.git.at(scratch.git.folder, **_AUTHOR), head

    def commit(left: str) -> str | None:
        tree = git("write-tree", "--missing-ok")
        if tip and tree == git("rev-parse", f"{tip}^{{tree}}"):
            return tip
        return git("commit-tree", *(("-p", tip) if tip else ()), "-m", f"Save what run {site.id} left {left}", tree)

    git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(changes.conflicted))
    _add(scratch, changes.conflicted)
    unstaged = changes.unstaged - changes.conflicted
    if changes.staged & unstaged:  # The index holds a version that is in no file.
        tip = commit("staged")
    _add(scratch, unstaged)
    tip = commit("uncommitted")
    return tip if tip != head else None


def _add(scratch: Scratch, paths: set[str]) -> None:
    """A file that git cannot take is left out, and so is kept as a plain file."""
    git, present, gone = scratch.git, list[str](), list[str]()
    for path in sorted(paths):
        folders = [f"{git.folder}/{parent}" for parent in parents_of(path)]
        if any(is_folder(folder) and not os.access(folder, os.X_OK) for folder in folders):
            continue
        mode = mode_of(f"{git.folder}/{path}") if all(map(is_folder, folders)) else 0
        (present if stat.S_ISREG(mode) or stat.S_ISLNK(mode) else gone).append(path)
    git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(gone))
    batches = [present]
    while batches:
        batch = batches.pop()
        failed = git.attempt("update-index", "--add", "--replace", "-z", "--stdin", stdin=terminated(batch)) is None
        if failed and (half := len(batch) // 2):
            batches += [batch[:half], batch[half:]]
