"""A run's worktree as it is now, found from the run's record and never from a file that its agent could rewrite."""

import os
import time
from contextlib import AbstractContextManager

from ...scheduler.errors import Refusal
from ...scheduler.store.records import AgentRun
from ...scheduler.text import printable
from .bases import Bases
from .commands import Git
from .files import linked_git_folder, text_of
from .notes import Note, Notes
from .scratch import Scratch, carried_settings, scratch
from .trust import Trust, filter_name


class Unreadable(Refusal):
    """The repo may be on a disk that is not mounted, or be gone for good. Nothing tells the two apart."""


class Site:
    def __init__(self, git: Git, notes: Notes, run: AgentRun) -> None:
        asked_at = time.time()
        self.id, self.branch, self.base = run.id, run.branch or "", run.base or ""
        self.base_commit, self.git_folder = run.base_commit or "", run.git_folder or ""
        self.folder = run.folder or str(notes.worktrees / run.id)
        self.shared_folder = os.path.dirname(os.path.dirname(self.git_folder))
        self.note = notes.read(run.id) or Note(self.shared_folder)
        self.bare_git = git.at("/", GIT_NO_REPLACE_OBJECTS="1")
        """Belongs to no repo."""
        # The repo may itself be a worktree, since removed, of one that is still there.
        git = self.bare_git.at(run.repo if os.path.isdir(run.repo) else self.shared_folder, GIT_DIR=self.shared_folder)
        try:
            git("cat-file", "-e", self.base_commit)
            self.trust = Trust(git, self.shared_folder, notes, self.note)
        except Refusal as refusal:
            cause = f" ({refusal})" if os.path.isdir(self.shared_folder) else ""
            raise Unreadable(
                f"The repo {run.repo} cannot be read{cause}. Mount or restore it. If it is "
                f"gone for good, `wakeloop archive {run.id} --save` keeps all of the run's files."
            ) from None
        self._refuse_if_moved()
        self.git = self.trust.git
        self.bases = Bases(self.trust, self.shared_folder, notes, asked_at)
        self._filters = self.trust.filters() if self.note.settings is None else self.note.filters

    def _refuse_if_moved(self) -> None:
        """After `git worktree move` the folder looks deleted, while its work goes on somewhere that is not ours."""
        recorded = text_of(f"{self.git_folder}/gitdir", 8192).removesuffix("\n").replace("\0", "")
        now_in = os.path.dirname(os.path.realpath(os.path.join(self.git_folder, recorded)))
        if now_in != os.path.realpath(self.folder) and linked_git_folder(now_in) == os.path.realpath(self.git_folder):
            raise Refusal(
                f"Its worktree was moved to {printable(now_in)}. Move it back to {self.folder} with "
                "`git worktree move`, or finish there and use `git worktree remove`."
            )

    def scratch(self, git_folder: str | None = None, folder: str | None = None) -> AbstractContextManager[Scratch]:
        """On the worktree, or on a submodule in it."""
        settings = carried_settings(self.git, self.trust.values, self._filters)
        git_folder, folder = git_folder or self.shared_folder, folder or self.folder
        return scratch(self.bare_git, git_folder, folder, settings, self.base_commit)

    def unusable_filters(self) -> list[str]:
        """Those that the base relies on and we may not run. One may encrypt, so its files must not be committed."""
        names = {filter_name(key) for key in self.trust.values} - {filter_name(key) for key in self._filters}
        search = ("grep", "--quiet", "--fixed-strings", "--word-regexp", "-e")
        return [
            name
            for name in names
            if name
            and name.replace("-", "").replace("_", "").isalnum()
            and self.git.attempt(*search, f"filter={name}", self.base_commit, "--", "*.gitattributes") is not None
        ]
