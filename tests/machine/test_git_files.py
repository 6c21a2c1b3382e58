"""Archiving keeps the files that git does not."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from tests.support.repo import git
from tests.support.worktrees import files_in
from wakeloop.machine.git import archive, leftovers, notes
from wakeloop.scheduler.errors import Refusal
from wakeloop.scheduler.ports.worktrees import Saved, Work


def test_a_clean_run_leaves_nothing(bench):
    assert bench.archive(bench.start()) == Saved()
    assert bench.branches() == ["main"]


def test_ignored_files_are_not_work_and_are_kept_privately_until_discarded(bench):
    run = bench.start("mkdir -p ignored/a; echo report > ignored/a/today.md; echo log > x.log; chmod 500 ignored/a")
    assert bench.worktrees.work_in(run) == Work()
    saved = bench.archive(run)
    assert saved == Saved(kept=str(bench.store / "kept" / run.id))
    assert files_in(saved.kept) == {"ignored/a/today.md": "report", "x.log": "log"}
    assert stat.S_IMODE(os.stat(saved.kept).st_mode) == 0o700
    bench.worktrees.discard_kept(run.id)
    assert not os.path.exists(saved.kept)


@pytest.mark.parametrize("folder", ["ignored/clone", "clone", "node_modules/patched"])
@pytest.mark.parametrize("then", ["", "git add --all"])
def test_a_nested_repo_is_kept_whole(bench, folder, then):
    made = "echo one > a; git add a; git commit -qm inner; git branch node_modules/x; echo two > b"
    kept = Path(bench.archive(bench.start(f"git init -q {folder}; (cd {folder}; {made}); {then}")).kept, folder)
    assert (git(kept, "log", "--format=%s", "node_modules/x"), files_in(kept)) == ("inner", {"a": "one", "b": "two"})


def test_a_bare_repo_and_one_without_commits_are_kept(bench):
    run = bench.start("git clone -q --bare $ROOT/repo mirror; git init -q empty; echo draft > empty/a")
    assert bench.worktrees.work_in(run) == Work()
    kept = Path(bench.archive(run).kept)
    assert git(kept / "mirror", "log", "-1", "--format=%s") == "Add .gitignore"
    assert files_in(kept / "empty") == {"a": "draft"}


def test_a_repo_that_replaced_the_worktrees_own_is_kept(bench):
    saved = bench.archive(bench.start("rm .git; git init -q; git add --all; git commit -qm anew"))
    assert git(saved.kept, "log", "--format=%s") == "anew"


def test_untouched_submodules_are_checked_out_and_leave_nothing(bench):
    bench.add_submodule()
    before = bench.user("cat .git/config")
    run = bench.start("test -f lib/inner/README.md; git submodule -q update --init --recursive")
    assert bench.warning is None
    assert git(f"{run.folder}/lib", "remote", "get-url", "origin") == str(bench.root / "lib")
    assert (bench.worktrees.work_in(run), bench.archive(run)) == (Work(), Saved())
    assert bench.user("cat .git/config; git -C lib/inner status --short") == before


@pytest.mark.parametrize("path", ["lib", "lib/inner"])
@pytest.mark.parametrize("then", ["", "git submodule -q update --recursive", "git submodule -q deinit -f lib"])
def test_commits_in_a_submodule_are_kept(bench, path, then):
    bench.add_submodule()
    saved = bench.archive(bench.start(f"(cd {path}; echo fix > a; git add a; git commit -qm fix); {then}"))
    logs = [git(found.parent, "log", "--reflog", "--format=%s") for found in Path(saved.kept).rglob(".git")]
    assert ["fix" in log.split("\n") for log in logs] == [True]


def test_edits_in_a_submodule_are_kept(bench):
    bench.add_submodule()
    saved = bench.archive(bench.start("echo edit > lib/README.md; echo new > lib/inner/new"))
    assert files_in(saved.kept) == {"lib/README.md": "edit", "lib/inner/new": "new"}


def test_a_submodule_that_cannot_be_fetched_is_a_warning_and_its_folder_is_kept(bench):
    bench.add_submodule()
    bench.user("git submodule -q deinit -f lib; rm -rf .git/modules ../lib")
    run = bench.start("echo note > lib/note")
    assert "The submodule 'lib' was not checked out" in bench.warning
    assert files_in(bench.archive(run).kept) == {"lib/note": "note"}


def test_a_submodule_that_the_run_added_is_kept_as_a_working_repo(bench):
    saved = bench.archive(bench.start("git submodule -q add $ROOT/repo added; echo edit > added/README.md"))
    assert git(f"{saved.kept}/added", "status", "--short") == "M README.md"


def test_only_sure_caches_are_left_out(bench):
    bench.user("mkdir -p x/node_modules; echo old > x/node_modules/own; git add -f x; git commit -qm own")
    written = ["build/a", "target/a", "vendor/a", "env/a", "dist/a", ".cache/a", "mixed/main.py", "mixed/pyvenv.cfg"]
    cached = ["a/node_modules/b/c", "__pycache__/a", ".venv/a", "py/pyvenv.cfg", "py/bin/python", "rust/debug/a"]
    cached += ["mixed/lib/python3.11/site-packages/a", "go/vendor/modules.txt", "go/vendor/a/b"]
    run = bench.start(
        f"for f in {' '.join([*written, *cached, 'go/go.mod'])}; do mkdir -p ignored/${{f%/*}}; echo >ignored/$f; done;"
        "echo 'Signature: 8a477f597d28d172789f06886806bc55' > ignored/rust/CACHEDIR.TAG;"
        "git update-index --assume-unchanged x/node_modules/own; echo new > x/node_modules/own"
    )
    expected = {f"ignored/{path}" for path in [*written, "go/go.mod"]} | {"x/node_modules/own"}
    assert set(files_in(bench.archive(run).kept)) == expected


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_kept(bench, flag):
    saved = bench.archive(bench.start(f"git update-index {flag} README.md; echo local > README.md"))
    assert (saved.branch, files_in(saved.kept)) == (None, {"README.md": "local"})


def test_bytes_that_git_would_convert_are_kept_as_they_were(bench):
    bench.user("echo '*.txt text eol=crlf' > .gitattributes; echo a > old.txt; git add .; git commit -qm attributes")
    saved = bench.archive(bench.start(r"printf 'a\r\nb\n' > mixed.txt"))
    assert {path.name: path.read_bytes() for path in Path(saved.kept).iterdir()} == {"mixed.txt": b"a\r\nb\n"}


def test_links_are_kept_as_links_and_never_followed(bench):
    bench.user("mkdir docs ../outside; echo same | tee docs/a > ../outside/a; git add docs; git commit -qm docs")
    run = bench.start(
        "rm -r docs; mkdir ignored; for l in docs ignored/link node_modules; do ln -s $ROOT/outside $l; done"
    )
    saved = bench.archive(run)
    assert os.readlink(f"{saved.kept}/ignored/link") == git(bench.repo, "show", f"{saved.branch}:docs")
    bench.worktrees.discard_kept(run.id)
    assert files_in(bench.root / "outside") == {"a": "same"}


def test_a_worktree_replaced_by_a_link_costs_its_target_nothing(bench):
    bench.archive(bench.start('rm -r "$PWD"; ln -s $ROOT/repo "$PWD"'))
    assert bench.user("git status --short; cat README.md") == "hello"


def test_pipes_unreadable_files_and_odd_names_do_not_stop_it(bench):
    run = bench.start(
        "rm README.md; mkfifo README.md pipe; mkdir shut .GIT; echo a > shut/a; echo b > .GIT/b; echo c > secret;"
        "chmod 0 shut secret"
    )
    names = ["-rf", ":(glob)*", "line\nbreak", "caf\udce9", 'quo"te\\', " space "]
    for name in names:
        Path(run.folder, name).write_text("odd")
        Path(run.folder, f"{name}.log").write_text("odd")
    saved = bench.archive(run)
    bench.sh(saved.kept, f"chmod -R u+r .; git -C $ROOT/repo archive {saved.branch} | tar -xk")
    odd = {name + ending: "odd" for name in names for ending in ("", ".log")}
    assert files_in(saved.kept).items() >= ({"shut/a": "a", ".GIT/b": "b", "secret": "c"} | odd).items()


def test_past_the_size_limit_the_run_stays_as_it_is(bench):
    run = bench.start("mkdir ignored node_modules; echo wip > wip; truncate -s 2G ignored/dump node_modules/big")
    with pytest.raises(Refusal, match=r"2,148 MB .* at most 1,000 MB.*'ignored' \(2,148 MB\)"):
        bench.worktrees.remove(run)
    assert bench.sh(run.folder, "git status --short; rm ignored/dump") == "?? wip"
    assert bench.archive(run) == Saved(run.branch)


@pytest.mark.parametrize("damage", ["git worktree lock .", "touch $G/index.lock", "echo junk > $G/index", "rm -r $G"])
def test_a_locked_or_damaged_worktree_archives(bench, damage):
    saved = bench.archive(bench.start(f"echo wip > wip; G=$(git rev-parse --git-dir); {damage}"))
    assert git(bench.repo, "diff", "--name-status", "main", saved.branch) == "A\twip"


def test_a_deleted_folder_still_gives_up_what_was_committed_and_staged(bench):
    run = bench.start("git commit -q --allow-empty -m work; echo wip > wip; git add wip")
    shutil.rmtree(run.folder)
    assert git(bench.repo, "diff", "--name-status", "main", bench.archive(run).branch) == "A\twip"


def test_a_run_stays_open_while_its_repo_is_away(bench):
    run = bench.start("echo wip > wip")
    away = bench.repo.rename(bench.root / "away")
    bench.repo.mkdir()
    for method in (bench.worktrees.is_settled, bench.worktrees.work_in, bench.worktrees.remove):
        with pytest.raises(Refusal, match=r"cannot be read\. Mount or restore it"):
            method(run)
    away.rename(bench.repo)
    assert bench.worktrees.work_in(run).kinds == ("uncommitted or untracked changes",)


def test_a_run_whose_repo_is_gone_for_good_can_keep_all_of_its_files(bench):
    run = bench.start("echo done > done; git add done; git commit -qm work; echo wip > wip")
    shutil.rmtree(bench.repo)
    saved = bench.worktrees.remove(run, even_without_repo=True)
    assert set(files_in(saved.kept)) == {".gitignore", "README.md", "done", "wip"}


def test_kept_files_can_be_on_another_disk(bench, monkeypatch):
    run, rename = bench.start("echo log > x.log; ln -s x.log y.log; mkfifo z.log"), os.rename

    def within_a_disk(source, target):
        if ("/kept/" in source) != ("/kept/" in target):
            raise OSError("Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", within_a_disk)
    kept = bench.archive(run).kept
    assert (files_in(kept), os.readlink(f"{kept}/y.log")) == ({"x.log": "log"}, "x.log")


class Crash(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "step", "calls"),
    [
        (notes.Notes, "write", 2),
        (archive, "_put_on_our_branch", 1),
        (notes.Notes, "write", 3),
        (leftovers, "delete", 3),
        (archive, "move", 1),
        (archive, "move", 2),
        (archive, "delete", 1),
    ],
)
def test_archiving_that_is_cut_short_is_finished_by_the_next_try(bench, monkeypatch, owner, step, calls):
    bench.add_submodule()
    run = bench.start("echo wip > wip; echo log > x.log; git -C lib commit -q --allow-empty -m fix")
    real, made = getattr(owner, step), []

    def crashing(*arguments):
        made.append(result := real(*arguments))
        if len(made) == calls:
            raise Crash
        return result

    monkeypatch.setattr(owner, step, crashing)
    with pytest.raises(Crash):
        bench.worktrees.remove(run)
    saved = bench.archive(run)
    assert (saved.branch, saved.refs, files_in(saved.kept)) == (run.branch, (), {"x.log": "log"})
    assert git(bench.repo, "log", "--format=", "--name-status", f"main..{run.branch}") == "A\twip"
    assert git(f"{saved.kept}/lib", "log", "-1", "--format=%s") == "fix"


def test_a_worktree_that_was_moved_is_left_whole_until_it_is_moved_back(bench):
    run, elsewhere = bench.start("echo draft > a.txt"), bench.store.parent / "elsewhere"
    git(run.repo, "worktree", "move", run.folder, str(elsewhere))
    for step in (bench.worktrees.is_settled, bench.worktrees.work_in, bench.worktrees.remove):
        with pytest.raises(Refusal, match=f"moved to {elsewhere}"):
            step(run)
    assert git(elsewhere, "status", "--short") == "?? a.txt"
    git(run.repo, "worktree", "move", str(elsewhere), run.folder)
    assert git(run.repo, "show", f"{bench.archive(run).branch}:a.txt") == "draft"
