"""Making a run's worktree. Only here, on a fresh copy of the base, does a hook run."""

import os
import re
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ...scheduler.errors import Refusal, shown
from ...scheduler.ports.worktrees import Saved, Worktree
from .bases import Bases
from .commands import Git, last_words
from .files import delete, is_file, is_folder, is_git_folder, linked_git_folder
from .notes import Notes, make_private
from .trust import Trust


def check(git: Git, notes: Notes, base: str | None) -> str:
    repo, asked_at = git.folder, time.time()
    if "\0" in repo or not os.path.isdir(repo):
        raise Refusal(f"The repo {repo[:300]!r} is not a folder. Give the path of a git repository.")
    if not (top := git.attempt("rev-parse", "--show-toplevel")):
        raise Refusal(f"{repo} is not in a git repository, and each run needs a worktree. Run `git init` there.")
    git = git.at(os.path.realpath(top))
    if not git.commit("HEAD"):
        raise Refusal(f"{top} has no commit for a worktree to start from. Make one.")
    if base and not git.commit(base):
        shared = _shared_folder(git)
        Bases(Trust(git, shared, notes), shared, notes, asked_at).find(base)
    return git.folder


def create(git: Git, notes: Notes, base: str | None, name: str, run_id: str) -> Worktree:
    asked_at, shared = time.time(), _shared_folder(git)
    trust = Trust(git, shared, notes)
    start = Bases(trust, shared, notes, asked_at).find(base)
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    branch = f"wakeloop/{re.sub(r'[^a-z0-9]+', '-', unaccented).strip('-')[:40] or 'run'}-{run_id}"
    make_private(notes.worktrees)
    if os.path.lexists(folder := str(notes.worktrees.resolve() / run_id)):
        raise Refusal(f"{folder} is in the way of this run's worktree. Move it.")
    try:
        notes.write(run_id, trust.first_note())
        # A fetch, or another `worktree add`, fails if it comes upon a worktree that is half registered.
        with notes.lock("refs", shared):
            trust.git("worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", branch, folder, start.commit)
        git_folder = linked_git_folder(folder) or f"{shared}/worktrees/{run_id}"
        warnings = [start.warning, *_fill(trust, folder, shared, start.commit)]
    except BaseException:
        with suppress(Refusal, OSError):
            abandon(git, notes, run_id)
        raise
    return Worktree(folder, git_folder, branch, start.name, start.commit, "\n".join(filter(None, warnings)) or None)


def abandon(git: Git, notes: Notes, run_id: str) -> None:
    delete(str(notes.worktrees / run_id))
    notes.close(run_id, Saved())
    try:
        git = Trust(git, shared := _shared_folder(git), notes).git
    except Refusal:
        return  # A repo that cannot be read is often why there is no worktree.
    with notes.lock("refs", shared):
        delete(f"{shared}/worktrees/{run_id}")
        for branch in git("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/wakeloop/*-{run_id}").split():
            elsewhere = [f"--exclude={branch}", "--branches", "--tags", "--remotes"]
            if not git.commits([f"refs/heads/{branch}"], beyond=elsewhere):
                git.attempt("branch", "--delete", "--force", branch)


def _shared_folder(git: Git) -> str:
    own = os.path.join(git.folder, ".git")
    if is_git_folder(own):
        return os.path.realpath(own)
    if not os.path.exists(own):
        raise Refusal(
            f"The repo {git.folder} is gone. Restore it, or point the schedule elsewhere with `wakeloop edit`."
        )
    return os.path.realpath(git(f"--git-dir={own}", "rev-parse", "--path-format=absolute", "--git-common-dir"))


def _fill(trust: Trust, folder: str, shared_folder: str, commit: str) -> Iterator[str]:
    """Check the files out, and give a warning for each extra that fails."""
    git = trust.for_checkout(trust.git.at(folder))
    git(f"--work-tree={folder}", "reset", "--hard", "--quiet", "--no-recurse-submodules")
    if git.config != trust.git.config and trust.distrusted:
        yield f"A filter was not applied: {trust.explanation()}"
    yield from _check_out_submodules(git, shared_folder)
    if trust.hook and trust.distrusted:
        yield f"The post-checkout hook was not run: {trust.explanation()}"
    elif trust.hook:
        yield from _run_hook(git, trust.hook, commit)


def _run_hook(git: Git, hook: str, commit: str) -> Iterator[str]:
    import tempfile  # Slow to import, and most repos have no hook.

    # Not a pipe, which a process that the hook leaves running would hold open.
    with tempfile.NamedTemporaryFile() as output:
        try:
            git.run(["sh", "-c", '"$@" >"$0" 2>&1', output.name, hook, "0" * len(commit), commit, "1"])
        except Refusal as refusal:
            yield f"The post-checkout hook failed, and the run went on: {last_words(output.read()) or refusal}"


def _check_out_submodules(git: Git, users_git_folder: str) -> Iterator[str]:
    if not is_file(f"{git.folder}/.gitmodules"):
        return
    listed = git.attempt("config", "--file", ".gitmodules", "--list", "-z") or ""
    declared = {key: value for key, _, value in (entry.partition("\n") for entry in listed.split("\0"))}
    linked = {entry.partition("\t")[2] for entry in git.records("ls-files", "--stage", "-z") if entry[:2] == "16"}
    for key, path in declared.items():
        name = key.removeprefix("submodule.").removesuffix(".path")
        is_wanted = path in linked and declared.get(f"submodule.{name}.update") != "none"
        if key == f"submodule.{name}.path" and is_wanted and is_folder(f"{git.folder}/{path}"):
            users_copy = f"{users_git_folder}/modules/{name}"
            try:
                _check_out_submodule(git, name, path, users_copy)
                yield from _check_out_submodules(git.at(f"{git.folder}/{path}"), users_copy)
            except Refusal as refusal:
                yield f"The submodule {shown(path)} was not checked out: {refusal}"


def _check_out_submodule(git: Git, name: str, path: str, users_copy: str) -> None:
    # Not `--init`, which would switch the submodule on in the user's own checkout too.
    # No template either, which could bring settings into the clone.
    git = git.configured({f"submodule.{name}.active": "true", "init.templateDir": ""})
    update = ("--literal-pathspecs", "submodule", "--quiet", "update", "--checkout", "--", path)
    if ".." not in name.split("/") and is_git_folder(users_copy):
        # The user's copy needs no network and no password.
        local = replace(git, online=True).at(git.folder, GIT_ALLOW_PROTOCOL="file")
        is_done = local.configured({f"submodule.{name}.url": users_copy}).attempt(*update) is not None
        url = git.attempt("config", "--file", f"{users_copy}/config", "remote.origin.url")
        if url and (clone := linked_git_folder(f"{git.folder}/{path}")):
            git("config", "--file", f"{clone}/config", "--", "remote.origin.url", url)
        if is_done:
            return
    git(*update)
