"""What a run did inside submodules. Their git folders are inside the worktree's own, and would go with it."""

import re
from dataclasses import dataclass, field

from ...scheduler.errors import Refusal
from .files import entries_of, is_folder, is_git_folder, linked_git_folder, parents_of, text_of
from .scratch import SUBMODULE, Entry
from .site import Site


@dataclass
class Tracked:
    """Paths from the top of the worktree."""

    paths: set[str] = field(default_factory=set[str])
    copies: set[str] = field(default_factory=set[str])
    """The files that git can give back exactly."""
    submodules: dict[str, str] = field(default_factory=dict[str, str])
    """The commit that the base gives each of its submodules that is checked out, by path."""

    def add_submodules(self, site: Site, entries: dict[str, Entry], prefix: str = "") -> None:
        git_folders = git_folders_in(site.git_folder)
        for path, commit in ((prefix + name, each.object) for name, each in entries.items() if each.mode == SUBMODULE):
            if not all(is_folder(f"{site.folder}/{folder}") for folder in (path, *parents_of(path))):
                continue
            if (git_folder := linked_git_folder(f"{site.folder}/{path}")) not in git_folders:
                continue
            try:
                with site.scratch(git_folder, f"{site.folder}/{path}") as scratch:
                    inner = scratch.entries(commit)
                    self.copies.update(f"{path}/{name}" for name in scratch.copies_of(commit, inner))
            except Refusal:
                continue  # With nothing to compare it to, all of it is kept.
            self.paths.update(f"{path}/{name}" for name in inner)
            self.submodules[path] = commit
            self.add_submodules(site, inner, f"{path}/")


def git_folders_in(git_folder: str) -> list[str]:
    """Of submodules at any depth, each before those inside it. A submodule's name may have slashes."""
    found, folders = list[str](), [f"{git_folder}/modules"] if is_folder(git_folder) else []
    while folders:
        if is_folder(folder := folders.pop()):
            if is_folder(f"{folder}/objects") and not is_git_folder(f"{folder}/objects"):
                found.append(folder)
                folders.append(f"{folder}/modules")
            else:
                folders += [entry.path for entry in entries_of(folder)]
    return found


def holds_work(site: Site, git_folder: str, base_commit: str | None) -> bool:
    """Whether it has a commit, a stash or a staged change that its remote lacks. In doubt, it does."""
    # These commands read objects and refs only, so its settings cannot make them run anything.
    git = site.bare_git.at("/", GIT_DIR=git_folder, GIT_WORK_TREE="/")
    cloned = re.match(r"0+ (\w+) [^\t]*\tclone: ", text_of(f"{git_folder}/logs/HEAD", 4096))
    known = [commit for commit in (base_commit, cloned and cloned[1]) if commit]
    own = git.attempt("rev-list", "-1", "HEAD", "--branches", "--reflog", "--not", "--remotes", *known, "--")
    staged = git.attempt("diff-index", "--cached", "--name-only", "--ignore-submodules=none", "HEAD", "--")
    return own != "" or staged != ""
