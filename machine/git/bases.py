"""Finding the commit that a run starts from, brought up to date."""

import json
import re
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...scheduler.errors import Refusal, shown
from .commands import NETWORK_SECONDS
from .notes import Notes
from .trust import Trust


class Base(NamedTuple):
    name: str
    commit: str
    warning: str | None = None


class Bases:
    def __init__(self, trust: Trust, shared_folder: str, notes: Notes, asked_at: float) -> None:
        self._trust, self._git, self._shared_folder, self._notes = trust, trust.git, shared_folder, notes
        self._asked_at = asked_at
        self.remotes = [found[1] for key in trust.values if (found := re.fullmatch(r"remote\.(.+)\.url", key))]

    def find(self, base: str | None) -> Base:
        remote, branch = self._source(base)
        if base and not self._names_a_remote(base) and (commit := self._git.commit(base)):
            if remote and (tip := self._git.commit(f"refs/heads/{base}")):
                return self._newer_of(Base(base, tip), remote, branch or base)
            return Base(base, commit)
        names, warning = [base] if base else ["main", "master", "HEAD"], None
        if remote:
            branch, warning = self._fetch(remote, branch)
            if commit := self._git.commit(f"refs/remotes/{remote}/{branch}"):
                return Base(f"{remote}/{branch}", commit, warning)
        for name in names:
            if commit := self._git.commit(name):
                return Base(name, commit, warning)
        raise Refusal(
            f"The base {shown(base or 'HEAD')} is not a branch or commit in {self._git.folder}. Give one that is."
        )

    def tips(self, base: str) -> list[str]:
        """Where work may have been merged to: the base, here and on its remote."""
        remote, branch = self._source(base)
        names = [base, *([f"refs/heads/{branch}", f"refs/remotes/{remote}/{branch}"] if remote else [])]
        if base == "HEAD":  # Detached, it may only be having a look at the run's work.
            names = (self._git.attempt("symbolic-ref", "--quiet", "HEAD") or "").split()
        return [commit for name in names if (commit := self._git.commit(name))]

    def _names_a_remote(self, base: str | None) -> str | None:
        return next((remote for remote in self.remotes if base and base.startswith(f"{remote}/")), None)

    def _source(self, base: str | None) -> tuple[str | None, str | None]:
        """The remote to fetch from, and the branch there. No branch means its default one."""
        if base and (remote := self._names_a_remote(base)):
            branch = base.removeprefix(f"{remote}/")
            return remote, None if branch == "HEAD" else branch
        if (remote := self._trust.values.get(f"branch.{base}.remote")) in self.remotes:
            return remote, self._trust.values.get(f"branch.{base}.merge", "").removeprefix("refs/heads/") or base
        return "origin" if "origin" in self.remotes else next(iter(self.remotes), None), base

    def _newer_of(self, local: Base, remote: str, branch: str) -> Base:
        _, warning = self._fetch(remote, branch)
        name = f"{remote}/{branch}"
        if not (commit := self._git.commit(f"refs/remotes/{name}")):
            is_followed = f"branch.{local.name}.remote" in self._trust.values
            return local._replace(warning=warning if is_followed else None)
        if commit == local.commit:
            return local._replace(warning=warning)
        ahead, behind = map(int, self._git("rev-list", "--count", "--left-right", f"{local.commit}...{commit}").split())
        # A branch that was cut from another one follows it, but is not a copy of it.
        chosen = Base(name, commit) if not ahead or (behind and branch == local.name) else local
        if ahead and branch == local.name:
            warning = (
                f"{warning or ''} The local branch {local.name} has diverged from {name}: it is {ahead} ahead and "
                f"{behind} behind. This run starts from {chosen.name}."
            ).lstrip()
        return chosen._replace(warning=warning)

    def _fetch(self, remote: str, branch: str | None) -> tuple[str, str | None]:
        """The branch, and a warning if it is not up to date. Those who wait for one fetch all use its result."""
        branch = branch or self._known_default(remote)
        if not self._trust.may_connect:
            return branch or self._likely_default(remote), _not_fetched(self._trust.explanation())
        with self._notes.lock("refs", self._shared_folder) as file:
            fetched: dict[str, tuple[float, str, str | None]] = {}
            with suppress(ValueError):
                fetched = json.loads(file.read())
            key = f"{remote} {branch or ''}"
            if not (key in fetched and self._asked_at <= fetched[key][0] <= time.time()):
                branch, warning = self._fetch_now(remote, branch)
                fetched[key] = fetched[f"{remote} {branch}"] = (time.time(), branch, warning)
                file.truncate(0)
                file.write(json.dumps(fetched))
            return fetched[key][1:]

    def _fetch_now(self, remote: str, branch: str | None) -> tuple[str, str | None]:
        git = replace(self._git, online=True)
        try:
            if not branch:
                said = git("ls-remote", "--symref", "--", remote, "HEAD", seconds=NETWORK_SECONDS)
                found = re.match(r"ref: refs/heads/(\S+)", said)
                branch = str(found[1]) if found else self._likely_default(remote)
            options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
            tracking = f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
            git("fetch", *options, "--", remote, tracking, seconds=NETWORK_SECONDS)
        except Refusal as refusal:
            return branch or self._likely_default(remote), _not_fetched(str(refusal))
        return branch, None

    def _known_default(self, remote: str) -> str | None:
        known = self._git.attempt("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD")
        return known and known.removeprefix(f"refs/remotes/{remote}/")

    def _likely_default(self, remote: str) -> str:
        return "master" if self._git.commit(f"refs/remotes/{remote}/master") else "main"


def _not_fetched(reason: str) -> str:
    return f"The base was not fetched, so it may be out of date: {reason}"
