"""Real worktrees, with no scheduler: a test plays the agent by running shell commands in one."""

import os
import subprocess
from pathlib import Path

from tests.support.repo import commit, git, make_repo
from wakeloop.machine.git.worktrees import GitWorktrees
from wakeloop.scheduler.store.records import AgentRun

_GITCONFIG = """
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
"""


class Bench:
    def __init__(self, root):
        self.root, self.store, self.marker, self._count = root, root / "store", root / "ran", 0
        (root / "home/bin").mkdir(parents=True)
        (root / "home/.gitconfig").write_text(_GITCONFIG)
        self.environ = {"PATH": f"{root}/home/bin:{os.environ['PATH']}", "HOME": str(root / "home"), "ROOT": str(root)}
        self.worktrees = GitWorktrees(self.store, self.environ)
        self.repo = make_repo(root / "repo")
        commit(self.repo, ".gitignore", "ignored/\n*.log\nnode_modules/\n")

    def sh(self, folder, script, check=True):
        # Git lets a submodule be a local folder only when told to.
        allowing = 'git() { command git -c protocol.file.allow=always "$@"; }\n'
        command = ["sh", "-ec" if check else "-c", allowing + script]
        done = subprocess.run(command, cwd=folder, env=self.environ, input="", capture_output=True, errors="replace")
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def user(self, script):
        return self.sh(self.repo, script)

    def start(self, script="", base=None, run_id=None):
        """A run whose agent has run `script`."""
        self._count += 1
        run_id = run_id or f"run{self._count}"
        made = self.worktrees.create(str(self.repo), base, "nightly", run_id)
        self.warning = made.warning
        self.sh(made.folder, script)
        return self.record(run_id, made.folder, made.git_folder, made.branch, made.base, made.base_commit)

    def record(self, run_id, *worktree):
        fields = dict(zip(("folder", "git_folder", "branch", "base", "base_commit"), worktree, strict=True))
        return AgentRun(id=run_id, machine="here", repo=str(self.repo), key="key", archive_state="open", **fields)

    def archive(self, run):
        saved = self.worktrees.remove(run)
        assert (os.path.lexists(run.folder), os.path.lexists(run.git_folder)) == (False, False)
        assert self.worktrees.remove(run) == saved
        return saved

    def add_remote(self):
        """Gives a second clone, for someone else to push from."""
        self.user("git clone -q --bare . ../remote.git; git remote add origin $ROOT/remote.git; git fetch -q origin")
        self.user("git branch -q -u origin/main; git clone -q ../remote.git ../colleague")
        return self.root / "colleague"

    def add_submodule(self):
        """`lib`, which has its own submodule `inner`."""
        make_repo(self.root / "inner")
        self.sh(make_repo(self.root / "lib"), "git submodule -q add $ROOT/inner; git commit -qm inner")
        self.user("git submodule -q add $ROOT/lib; git commit -qm lib; git submodule -q update --init --recursive")

    def program(self, name, script):
        (path := self.root / "home/bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def show(self, what):
        return git(self.repo, "show", "--no-patch", "--format=%s", what)

    def branches(self):
        return git(self.repo, "branch", "--format=%(refname:short)").split()


def files_in(folder):
    """The content of each plain file outside `.git`, by its path."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and not path.is_symlink()] if folder else []
    inside = {str(path.relative_to(folder)): path for path in paths}
    return {name: path.read_text().strip() for name, path in inside.items() if ".git" not in name.split("/")}
