"""Where a worktree has been, and which commits were made in it."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field

from .commands import Git, object_format
from .files import entries_of, is_file, is_folder, text_of

_OBJECT = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")
_LOGGED = re.compile(r"(\w+) (\w+) .*> (\d+) [-+]\d+(?:\t(.*))?")
_MAKING = re.compile(r"(commit|cherry-pick|revert|am|merge|pull|rebase)\b")
_ONLY_MOVING = re.compile(r"(?!commit)[^:]*(: fast-forward($| \()|\((start|finish|abort|reset)\):)", re.IGNORECASE)
_SWITCHING = re.compile(r"(?:checkout: moving from|Branch: renamed) (?:refs/heads/)?(\S+) to (?:refs/heads/)?(\S+)")
_HOLDING_COMMITS = (
    *("HEAD", "ORIG_HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD", "MERGE_AUTOSTASH"),
    *(f"rebase-{kind}/{name}" for kind in ("merge", "apply") for name in ("autostash", "orig-head")),
)


@dataclass
class Trail:
    visited: set[str] = field(default_factory=set[str])
    """Every commit that only this worktree's git folder might be holding on to."""
    made: set[str] = field(default_factory=set[str])
    names: set[str] = field(default_factory=set[str])
    """Whatever it checked out: branches, but also tags and commits."""
    began: int | None = None

    def follow_worktree(self, git: Git, git_folder: str, any_commit: str) -> None:
        if not is_folder(git_folder):
            return
        if is_folder(f"{git_folder}/reftable"):
            self._follow_reftable(git, git_folder, any_commit)
        self.follow_log(git, f"worktrees/{os.path.basename(git_folder)}/HEAD", f"{git_folder}/logs/HEAD")
        own_refs = [f"{folder}/{name}" for folder, _, names in os.walk(f"{git_folder}/refs") for name in names]
        for path in (*own_refs, *(f"{git_folder}/{name}" for name in _HOLDING_COMMITS)):
            self.visited.update(_OBJECT.findall(text_of(path, 4096)))

    def _follow_reftable(self, git: Git, git_folder: str, any_commit: str) -> None:
        """Through a copy, whose HEAD can be put on a commit so that git will show its reflog."""
        with tempfile.TemporaryDirectory(prefix="wakeloop-") as own:
            objects = os.path.normpath(f"{git_folder}/../../objects")
            copy = git.at(own, GIT_DIR=own)
            copy("init", "--bare", "--ref-format=reftable", f"--object-format={object_format(any_commit)}")
            for entry in entries_of(f"{git_folder}/reftable"):
                if is_file(entry.path) and not entry.name.endswith(".lock"):
                    shutil.copyfile(entry.path, f"{own}/reftable/{entry.name}")
            copy = copy.at(own, GIT_OBJECT_DIRECTORY=objects)
            self.visited.update(
                (copy.attempt("for-each-ref", "--include-root-refs", "--format=%(objectname)") or "").split()
            )
            copy.attempt("update-ref", "--no-deref", "HEAD", any_commit)
            self.follow_log(copy, "HEAD", os.devnull)

    def follow_log(self, git: Git, ref: str, path: str) -> None:
        # Git shows no reflog for a HEAD that is on an unborn branch, and a reftable repo has no file to read.
        if text := text_of(path):
            logged = [found.groups("") for line in text.split("\n") if (found := _LOGGED.fullmatch(line))]
        else:
            shown = git.attempt("log", "--walk-reflogs", "--date=unix", "--format=%H %gd %gs", ref, "--") or ""
            logged = [(new, new, at, what) for new, at, what in re.findall(r"(?m)^(\w+) \S+@\{(\d+)\} (.*)", shown)]
        for old, new, at, what in logged:
            self.visited |= {old, new}
            self.began = min(self.began or int(at), int(at))
            if _MAKING.match(what) and not _ONLY_MOVING.match(what):
                self.made.add(new)
            if found := _SWITCHING.match(what):
                self.names.update(found.groups())

    def drop_missing(self, git: Git) -> None:
        asked = "".join(f"{name}\n" for name in self.visited)
        found = git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=asked).splitlines()
        self.visited = {line.split()[0] for line in found if line.endswith(" commit")}
        self.made &= self.visited
