"""A git worktree and branch for each run."""

import json
import os
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...scheduler.errors import Refusal, shown
from ...scheduler.ports.worktrees import Saved, Work, Worktree
from ...scheduler.store.records import AgentRun

NETWORK_SECONDS = 30
LOCAL_SECONDS = 300
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitWorktrees:
    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self._folder = folder
        self._environ = environ

    def check(self, repo: str, base: str | None) -> str:
        if "\0" in repo or not os.path.isdir(repo):
            raise Refusal(f"The repo {repo[:300]!r} is not a folder. Give the path of a git repository.")
        top = self._try(repo, "rev-parse", "--show-toplevel")
        if not top:
            raise Refusal(f"{repo} is not in a git repository, and each run needs a worktree. Run `git init` there.")
        if not self._commit(top, "HEAD"):
            raise Refusal(f"{top} has no commit for a worktree to start from. Make one.")
        if base and not self._commit(top, base):
            self._find_base(top, base)
        return os.path.realpath(top)

    def create(self, repo: str, base: str | None, name: str, run_id: str) -> Worktree:
        if not os.path.exists(os.path.join(repo, ".git")):
            raise Refusal(f"The repo {repo} is gone. Restore it, or point the schedule elsewhere with `wakeloop edit`.")
        base, commit, warning = self._find_base(repo, base)
        unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        branch = f"wakeloop/{re.sub(r'[^a-z0-9]+', '-', unaccented).strip('-')[:40] or 'run'}-{run_id}"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        folder = str(self._folder.resolve() / run_id)
        self._git(repo, "worktree", "add", "--quiet", "--no-track", "-b", branch, folder, commit)
        return Worktree(folder, self._git(folder, "rev-parse", "--absolute-git-dir"), branch, base, commit, warning)

    def _find_base(self, repo: str, base: str | None) -> tuple[str, str, str | None]:
        """Its name, its commit, and a warning if it could not be brought up to date."""
        remotes = self._git(repo, "remote").split()
        remote = next((each for each in remotes if base and base.startswith(f"{each}/")), None)
        if base and not remote and (commit := self._commit(repo, base)):
            return base, commit, None
        remote = remote or ("origin" if "origin" in remotes else next(iter(remotes), None))
        names, warning = [base] if base else ["main", "master", "HEAD"], None
        if remote:
            branch = base.removeprefix(f"{remote}/") if base else self._default_branch(repo, remote)
            try:
                tracking = f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
                self._git(repo, "fetch", "--quiet", "--no-tags", remote, tracking, seconds=NETWORK_SECONDS)
            except Refusal as refusal:
                warning = f"The base was not fetched, so it may be out of date: {refusal}"
            names.insert(0, f"{remote}/{branch}")
        for name in names:
            if commit := self._commit(repo, name):
                return name, commit, warning
        raise Refusal(f"The base {shown(base or 'HEAD')} is not a branch or commit in {repo}. Give one that is.")

    def _default_branch(self, repo: str, remote: str) -> str:
        if known := self._try(repo, "symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD"):
            return known.removeprefix(f"refs/remotes/{remote}/")
        said = self._try(repo, "ls-remote", "--symref", remote, "HEAD", seconds=NETWORK_SECONDS) or ""
        found = re.match(r"ref: refs/heads/(\S+)", said)
        return found[1] if found else "master" if self._commit(repo, f"{remote}/master") else "main"

    def work_in(self, run: AgentRun) -> Work:
        if not run.base_commit:
            return Work()
        work = ["uncommitted or untracked changes"] * self.has_uncommitted(run)
        if count := self._commits_beyond(run, run.base_commit):
            work.append(f"{count} commit{'s' * (count > 1)} beyond {run.base}")
        try:
            work += [f"a pull request ({request['url']})" for request in self._pull_requests(run)]
        except Refusal as refusal:
            work.append(f"a pushed branch that may have a pull request ({refusal})")
        return Work(tuple(work), run.branch)

    def is_settled(self, run: AgentRun) -> bool:
        if not (run.base_commit and run.base):
            return True
        if self.has_uncommitted(run):
            return False
        requests: list[dict[str, str]] = []
        with suppress(Refusal):  # Without gh, git still sees any merge but a squash.
            requests = self._pull_requests(run)
        if any(request["state"] == "OPEN" for request in requests):
            return False
        if self._is_pushed(run):
            with suppress(Refusal):
                self._find_base(run.repo, run.base)
        merged = [request["headRefOid"] for request in requests if request["state"] == "MERGED"]
        names = [run.base, run.base.partition("/")[2], *merged]
        bases = [commit for name in names if name and (commit := self._commit(run.repo, name))]
        return not self._commits_beyond(run, run.base_commit, *bases)

    def has_uncommitted(self, run: AgentRun) -> bool:
        if not run.folder or not os.path.isdir(run.folder):
            return False
        if not os.path.isdir(run.git_folder or ""):
            return False  # Its repo is gone. Nothing can be compared, and `remove` leaves the folder.
        return bool(
            self._in_worktree(run, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
        )

    def abandon(self, repo: str, run_id: str) -> None:
        self._try(repo, "worktree", "remove", str(self._folder.resolve() / run_id))

    def discard_kept(self, run_id: str) -> None:
        pass

    def remove(self, run: AgentRun) -> Saved:
        return Saved(self._remove(run))

    def _remove(self, run: AgentRun) -> str | None:
        if not os.path.isdir(run.git_folder or ""):
            return run.branch
        if self.has_uncommitted(run):
            self._in_worktree(run, "add", "--all")
            author = ("-c", "user.name=wakeloop", "-c", "user.email=wakeloop@localhost", "-c", "commit.gpgSign=false")
            self._in_worktree(
                run, *author, "commit", "--quiet", "--message", f"Save what run {run.id} left uncommitted"
            )
        kept = run.branch if self._commit(run.repo, f"refs/heads/{run.branch}") else None
        head = self._in_worktree(run, "rev-parse", "HEAD")
        if not self._git(run.repo, "for-each-ref", "--count=1", "--contains", head):
            self._git(run.repo, "branch", kept := f"{run.branch}-detached", head)
        # Never with --force: if git finds anything that would be lost, the folder stays.
        self._git(run.repo, "-c", "core.fsmonitor=false", "worktree", "remove", run.folder or "")
        if self._commit(run.repo, f"refs/heads/{run.branch}") == run.base_commit:
            self._try(run.repo, "branch", "-D", run.branch or "")
            return kept if kept != run.branch else None
        return kept

    def _commits_beyond(self, run: AgentRun, *bases: str) -> int:
        """On its branch, or wherever the agent has moved its worktree to."""
        tips = [self._commit(run.repo, f"refs/heads/{run.branch}")]
        tips += [self._in_worktree(run, "rev-parse", "HEAD")] if os.path.isdir(run.git_folder or "") else []
        tips = [tip for tip in tips if tip]
        return int(self._git(run.repo, "rev-list", "--count", *tips, "--not", *bases)) if tips else 0

    def _is_pushed(self, run: AgentRun) -> bool:
        return bool(self._try(run.repo, "for-each-ref", f"refs/remotes/*/{run.branch}"))

    def _pull_requests(self, run: AgentRun) -> list[dict[str, str]]:
        if not (self._is_pushed(run) or self._try(run.repo, "config", f"branch.{run.branch}.remote")):
            return []
        asking = ["gh", "pr", "list", "--head", run.branch or "", "--state", "all", "--json", "url,state,headRefOid"]
        try:
            listed = json.loads(self._run(run.repo, asking, NETWORK_SECONDS))
            return [{key: str(request.get(key)) for key in ("url", "state", "headRefOid")} for request in listed]
        except (ValueError, TypeError, AttributeError):
            raise Refusal("gh gave an answer that could not be read") from None

    def _commit(self, repo: str, name: str) -> str | None:
        return self._try(repo, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def _in_worktree(self, run: AgentRun, *words: str) -> str:
        # The agent could rewrite the folder's .git file, or its hooks, to have us run its code outside its sandbox.
        guarded = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", f"--git-dir={run.git_folder}")
        there = run.folder if run.folder and os.path.isdir(run.folder) else None
        return self._git(there or run.repo, *guarded, *([f"--work-tree={there}"] if there else []), *words)

    def _try(self, folder: str, *words: str, seconds: int = LOCAL_SECONDS) -> str | None:
        try:
            return self._git(folder, *words, seconds=seconds)
        except Refusal:
            return None

    def _git(self, folder: str, *words: str, seconds: int = LOCAL_SECONDS) -> str:
        return self._run(folder, ["git", *words], seconds)

    def _run(self, folder: str, command: list[str], seconds: int) -> str:
        import subprocess  # Slow to import, and most commands never run git.

        environ = {name: value for name, value in self._environ.items() if name not in _LOCATING}
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=seconds,
                start_new_session=True,  # So that ssh cannot ask for a password on serve's terminal.
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(f"{command[0]} could not run in {folder}: {error}") from None
        if done.returncode:
            raise Refusal(f"{command[0]} failed in {folder}: {done.stderr.strip()[-300:]}")
        return done.stdout.strip()
