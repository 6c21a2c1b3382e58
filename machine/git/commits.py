"""Where a run's commits are, and giving a ref to each that has none."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from .site import Site
from .trail import Trail


class Place(NamedTuple):
    branch: str | None
    """None is a detached HEAD."""
    tip: str
    commits: frozenset[str]
    """The run's own, beyond the base."""


class Stash(NamedTuple):
    name: str
    commit: str


class Commits:
    def __init__(self, site: Site, inner_worktrees: Iterable[str] = ()) -> None:
        self._site, self._git = site, site.git
        git, head = site.git, f"worktrees/{os.path.basename(site.git_folder)}/HEAD"
        self._trail = trail = Trail(names={site.branch})
        for git_folder in (site.git_folder, *inner_worktrees):
            trail.follow_worktree(git, git_folder, site.base_commit)
        trail.follow_log(git, f"refs/heads/{site.branch}", f"{site.shared_folder}/logs/refs/heads/{site.branch}")
        trail.drop_missing(git)
        self.branches = self._refs("refs/heads/")
        on = git.attempt("symbolic-ref", "--quiet", head)
        self.head_branch = on and on.removeprefix("refs/heads/")
        self.head = git.commit(head)
        """None on a branch that has no commit yet."""
        if not (self.head or on):  # Its git folder is gone or spoiled.
            self.head_branch, self.head = site.branch, self.branches.get(site.branch, site.base_commit)
        if self.head_branch:
            trail.names.add(self.head_branch)  # Switching to an orphan branch is not logged.
        self.base_tips = site.bases.tips(site.base)
        self._prefix = f"refs/wakeloop/{site.id}/"

    def places(self) -> list[Place]:
        """The one that the worktree is on comes first."""
        site, trail = self._site, self._trail
        places: list[Place] = []
        for branch in dict.fromkeys([self.head_branch, site.branch, *sorted(self._own_branches())]):
            tip = self.branches.get(branch) if branch else self.head
            if not tip or tip == site.base_commit:
                continue
            # Checking out or pulling someone else's commits does not make them the run's.
            own = trail.made.intersection(self._git.commits([tip], beyond=[site.base_commit]))
            if branch == site.branch:
                own.update(self._git.commits([tip], beyond=[site.base_commit, *self.base_tips]))
            elif not branch:
                own.update(self._git.commits([tip], beyond=[site.base_commit, "--branches", "--tags", "--remotes"]))
            if own:
                places.append(Place(branch, tip, frozenset(own)))
        return places

    def stashes(self) -> list[Stash]:
        """All worktrees share one list, so ours are told by the branch and commit that they were made on."""
        trail, found = self._trail, list[Stash]()
        listed = self._git.attempt("log", "--walk-reflogs", "--format=%H %ct %P", "refs/stash", "--") or ""
        was_detached = not self.head_branch or bool(trail.names - self.branches.keys() - {self._site.branch})
        for number, line in enumerate(listed.splitlines()):
            commit, at, *parents = line.split()
            if len(parents) < 2 or int(at) < (trail.began or 0):
                continue
            # A stash's own message is the user's to choose. That of its second parent is "index on BRANCH: ...".
            message = self._git("log", "-1", "--format=%s", parents[1], "--")
            branch = message.removeprefix("index on ").partition(":")[0]
            was_there = branch in self._own_branches() or (branch == "(no branch)" and was_detached)
            if branch == self._site.branch or (was_there and parents[0] in trail.visited):
                found.append(Stash(f"stash@{{{number}}}", commit))
        return found

    def pin(self, commit: str, label: str = "") -> str:
        self._git("update-ref", "--no-deref", ref := f"{self._prefix}{label}{commit[:10]}", commit)
        return ref

    def pin_strays(self) -> None:
        """A reflog expires, a stash list is cleared and a remote's branch is deleted, so none of those will do."""
        for stash in self.stashes():
            self.pin(stash.commit, "stash-")
        held = [self._site.base_commit, *self.base_tips, "--branches", "--tags", f"--glob={self._prefix}*"]
        visited = self._trail.visited | ({self.head} if self.head else set[str]())
        strays = {
            *self._git.commits(self._trail.made, beyond=held),
            *self._git.commits(visited, beyond=[*held, "--remotes"]),
        }
        if strays:
            parents = self._git("rev-list", "--no-walk", "--parents", "--stdin", stdin="\n".join(strays) + "\n")
            for tip in strays - {parent for line in parents.splitlines() for parent in line.split()[1:]}:
                self.pin(tip)

    def unpin_those_on(self, branch: str) -> None:
        merged = self._git("for-each-ref", "--format=%(refname)", f"--merged=refs/heads/{branch}", self._prefix)
        for ref in merged.split():
            self._git("update-ref", "--no-deref", "-d", ref)

    def other_refs(self) -> list[str]:
        """Our pins, and the tags that the run put on its commits."""
        tags = [f"refs/tags/{name}" for name, tip in self._refs("refs/tags/").items() if tip in self._trail.made]
        return [*(self._prefix + name for name in self._refs(self._prefix)), *tags]

    def _own_branches(self) -> set[str]:
        """Those that it was on, and those that end in its commits, except a base that the user has merged it into."""
        tips = self._trail.made.difference(self.base_tips)
        return self._trail.names | {name for name, tip in self.branches.items() if tip in tips}

    def _refs(self, prefix: str) -> dict[str, str]:
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", prefix)
        fields = (line.rstrip(" ").split(" ") for line in listed.split("\n") if line)
        return {each[0].removeprefix(prefix): each[-1] for each in fields}
