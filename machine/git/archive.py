"""Removing a worktree without destroying anything. Each step can be repeated, so a crash is finished by a retry.

First every commit gets a ref. Then the files that git can give back are deleted, with the caches. What is left of
the folder is renamed, and so becomes the run's kept files. The worktree's git folder goes last.
"""

import os
from contextlib import suppress
from pathlib import Path

from ...scheduler.errors import Refusal, shown
from ...scheduler.ports.worktrees import Saved
from ...scheduler.store.records import AgentRun
from ...scheduler.text import printable
from .commands import Git
from .commits import Commits
from .files import delete, entries_of, is_file, is_folder, linked_git_folder, move, parents_of
from .leftovers import Leftovers, sort_files
from .notes import Notes, make_private
from .site import Site
from .submodules import Tracked, git_folders_in, holds_work
from .uncommitted import commit_changes

UNPLACED_SUBMODULES = ".submodules"


def archive(site: Site, notes: Notes, most_kept_bytes: int) -> Saved:
    note, commits = site.note, Commits(site)
    with site.scratch() as scratch:
        ours = (commits.branches.get(site.branch), commits.branches.get(f"{site.branch}-saved"))
        if not (note.tree or (note.commit and note.commit in ours)):
            note.commit = commit_changes(site, scratch, commits.head)
        tree = note.tree or note.commit or commits.head or site.base_commit
        entries = scratch.entries(tree)
        tracked = Tracked(set(entries), scratch.copies_of(tree, entries))
        tracked.add_submodules(site, scratch.entries(site.base_commit))
    leftovers = sort_files(site.bare_git, site.folder, tracked)
    if not note.tree:
        _check_size(site.id, leftovers, most_kept_bytes)
        note.submodules = _submodules_to_keep(site, tracked, leftovers)
        if note.commit:
            notes.write(site.id, note)
        inner = [link for link, path in leftovers.links.items() if path and _is_worktree_of(site, link)]
        refs = list(map(printable, _hold_commits(site, Commits(site, inner) if inner else commits)))
        note.tree, note.branch, note.refs = tree, next(iter(refs), None), refs[1:]
        notes.write(site.id, note)
    elif is_folder(site.git_folder):
        commits.pin_strays()  # Someone may have worked there since the attempt that was cut short.
    leftovers.sweep()
    kept = notes.kept / site.id
    _keep_folder(site.folder, kept)
    _keep_submodules(site, kept)
    with notes.lock("refs", site.shared_folder):
        delete(site.git_folder)
        if commits.branches.get(site.branch) == site.base_commit and not note.commit:
            site.git.attempt("branch", "--delete", "--force", site.branch)  # Refused if the user has it checked out.
    return Saved(note.branch, tuple(note.refs), str(kept) if kept.exists() else None)


def archive_without_repo(git: Git, notes: Notes, run: AgentRun) -> Saved:
    """No file can be shown to be in git, so all are kept. If the repo comes back, it still has the run's commits."""
    folder, kept = run.folder or str(notes.worktrees / run.id), notes.kept / run.id
    sort_files(git.at("/"), folder, Tracked()).sweep()
    _keep_folder(folder, kept)
    return Saved(run.branch, (), str(kept) if kept.exists() else None)


def _check_size(run_id: str, leftovers: Leftovers, most: int) -> None:
    if (total := leftovers.sizes.total()) > most:
        largest = ", ".join(f"{shown(name)} ({_megabytes(size)})" for name, size in leftovers.sizes.most_common(3))
        raise Refusal(
            f"It left {_megabytes(total)} of files that git does not keep, and archiving keeps at most "
            f"{_megabytes(most)}. The largest: {largest}. Move or delete some from {leftovers.top}, "
            f"then run `wakeloop archive {run_id}`."
        )


def _megabytes(size: int) -> str:
    return f"{-(-size // 1_000_000):,} MB"


def _is_worktree_of(site: Site, git_folder: str) -> bool:
    return os.path.dirname(git_folder) == os.path.dirname(site.git_folder)


def _hold_commits(site: Site, commits: Commits) -> list[str]:
    """Every ref that holds the run's commits, the one with its latest work first."""
    places, names = commits.places(), list[str]()
    if site.note.commit:
        names.append(_put_on_our_branch(site, commits, site.note.commit))
    elif places and not places[0].branch:
        names.append(f"{site.branch}-detached")
        site.git("update-ref", "--no-deref", f"refs/heads/{names[0]}", places[0].tip)
    commits.pin_strays()
    for name in names:
        commits.unpin_those_on(name)
    names += [place.branch for place in places if place.branch]
    if commits.branches.get(site.branch, site.base_commit) != site.base_commit:
        names.append(site.branch)
    return list(dict.fromkeys([*names, *commits.other_refs()]))


def _put_on_our_branch(site: Site, commits: Commits, commit: str) -> str:
    """The run's own, if that only moves it forward and nobody else has it checked out."""
    git = site.git
    for branch in (site.branch, f"{site.branch}-saved"):
        if (tip := commits.branches.get(branch)) == commit:
            return branch
        user = git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        is_free = user in ("", site.folder) or commits.head_branch == branch
        if not tip or (is_free and not git.commits([tip], beyond=[commit])):
            # The agent's git may have been ended while it held the branch's lock.
            moved = git.attempt("update-ref", "--no-deref", f"refs/heads/{branch}", commit, tip or "")
            if moved is not None:
                return branch
    git("update-ref", "--no-deref", f"refs/heads/{(branch := f'{site.branch}-{commit[:10]}')}", commit)
    return branch


def _submodules_to_keep(site: Site, tracked: Tracked, leftovers: Leftovers) -> dict[str, str]:
    places: dict[str, str] = {}
    for git_folder in reversed(git_folders_in(site.git_folder)):
        path = leftovers.links.get(git_folder)
        is_new = bool(path) and path not in tracked.submodules
        if is_new or holds_work(site, git_folder, tracked.submodules.get(path or "")):
            name = os.path.relpath(git_folder, f"{site.git_folder}/modules").replace("%", "%25").replace("/", "%2F")
            places[git_folder] = f"{path}/.git" if path else f"{UNPLACED_SUBMODULES}/{name}/.git"
    return places


def _keep_folder(folder: str, kept: Path) -> None:
    if not is_folder(folder):
        if os.path.islink(folder):
            os.unlink(folder)
        elif os.path.lexists(folder):
            make_private(kept)
            move(folder, str(kept / os.path.basename(folder)))
    elif not entries_of(folder):
        os.rmdir(folder)
    else:
        make_private(kept.parent)
        os.chmod(folder, 0o700)
        # Kept files are never overwritten: a folder that finds some there already goes inside them.
        target, number = kept, 1
        while os.path.lexists(target):
            target = kept / f"again-{(number := number + 1)}"
        move(folder, str(target))


def _keep_submodules(site: Site, kept: Path) -> None:
    """Each becomes an ordinary repo, beside the files that were changed in it."""
    for git_folder, place in site.note.submodules.items():
        if not is_folder(git_folder):
            continue
        if any(os.path.lexists(kept / folder) and not is_folder(str(kept / folder)) for folder in parents_of(place)):
            place = f"{UNPLACED_SUBMODULES}-{site.id}/{place}"
        make_private((target := kept / place).parent)
        if linked_git_folder(str(target.parent)):
            target.unlink()
        if is_file(f"{git_folder}/config"):
            with suppress(Refusal):
                site.bare_git("config", "--file", f"{git_folder}/config", "--unset-all", "core.worktree")
        move(git_folder, str(target))
