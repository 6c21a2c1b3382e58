"""A git worktree and branch for each run.

Every command loads this module and few run git, so each method imports the part that it needs.
"""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ...scheduler.errors import Refusal
from ...scheduler.ports.worktrees import Saved, Work, Worktree
from ...scheduler.store.records import AgentRun
from ...scheduler.text import printable

if TYPE_CHECKING:
    from .commands import Git
    from .notes import Notes
    from .site import Site

MOST_KEPT_BYTES = 1_000_000_000


class GitWorktrees:
    def __init__(self, home: Path, environ: Mapping[str, str]) -> None:
        self._home = home
        self._environ = environ

    def check(self, repo: str, base: str | None) -> str:
        from . import checkout

        with self._using(repo) as (git, notes):
            return checkout.check(git, notes, base)

    def create(self, repo: str, base: str | None, name: str, run_id: str) -> Worktree:
        from . import checkout

        with self._using(repo) as (git, notes):
            return checkout.create(git, notes, base, name, run_id)

    def abandon(self, repo: str, run_id: str) -> None:
        from . import checkout

        with self._using(repo) as (git, notes):
            checkout.abandon(git, notes, run_id)

    def agent_ended(self, run: AgentRun) -> None:
        with self._visiting(run) as (site, notes):
            if site:
                _stop_watching(site, notes)

    def work_in(self, run: AgentRun) -> Work:
        from . import review

        with self._visiting(run) as (site, _):
            return review.work_in(site) if site else Work()

    def is_settled(self, run: AgentRun) -> bool:
        from . import review

        with self._visiting(run) as (site, notes):
            if not site:
                return True
            _stop_watching(site, notes)  # Nobody has said so yet if its server was killed.
            return review.is_settled(site)

    def has_uncommitted(self, run: AgentRun) -> bool:
        from . import commits, review

        with self._visiting(run) as (site, _):
            return bool(site and review.has_uncommitted(site, commits.Commits(site)))

    def remove(self, run: AgentRun, *, even_without_repo: bool = False) -> Saved:
        from .archive import archive, archive_without_repo
        from .site import Site, Unreadable

        if not run.base_commit:
            return Saved()
        with self._using(run.repo) as (git, notes), notes.lock("run", run.id):
            if not (saved := notes.saved(run.id)):
                try:
                    site = Site(git, notes, run)
                except Unreadable:
                    if not even_without_repo:
                        raise
                    saved = archive_without_repo(git, notes, run)
                else:
                    _stop_watching(site, notes)
                    saved = archive(site, notes, MOST_KEPT_BYTES)
            notes.close(run.id, saved)
            return saved

    def discard_kept(self, run_id: str) -> None:
        from .files import delete

        with self._using("/") as (_, notes):
            if run_id.isalnum():
                delete(str(notes.kept / run_id))

    @contextmanager
    def _using(self, repo: str) -> Generator[tuple["Git", "Notes"]]:
        from .commands import Git
        from .notes import Notes

        try:
            yield Git.start(repo, self._environ), Notes(self._home)
        except OSError as error:
            raise Refusal(f"A run's files could not be read or written: {printable(str(error))[:300]}") from None

    @contextmanager
    def _visiting(self, run: AgentRun) -> Generator[tuple["Site | None", "Notes"]]:
        """There is no site if the run never had a worktree, or once archiving has saved its work."""
        from .site import Site

        with self._using(run.repo) as (git, notes), notes.lock("run", run.id):
            note = notes.read(run.id)
            is_over = not run.base_commit or notes.saved(run.id) or (note and note.tree)
            yield None if is_over else Site(git, notes, run), notes


def _stop_watching(site: "Site", notes: "Notes") -> None:
    """From now on, a change to git's settings is not this run's."""
    if not site.note.agent_ended:
        site.trust.distrust_changes_since(site.note)
        site.note.agent_ended = True
        notes.write(site.id, site.note)
