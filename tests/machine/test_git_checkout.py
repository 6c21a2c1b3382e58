"""Where a worktree starts, and that making one never leaks it."""

import fcntl
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.repo import commit, git
from wakeloop.scheduler.errors import Refusal


def start_of(bench, run):
    return run.base, bench.show(run.base_commit)


def test_a_named_base_is_fetched_and_the_users_branch_is_left_where_it_was(bench):
    bench.sh(bench.add_remote(), "git commit -q --allow-empty -m news; git push -q")
    assert (start_of(bench, bench.start(base="main")), bench.warning) == (("origin/main", "news"), None)
    assert bench.show("main") == "Add .gitignore"


def test_a_local_branch_that_has_diverged_is_named(bench):
    colleague = bench.add_remote()
    commit(bench.repo, "mine")
    assert start_of(bench, bench.start(base="main")) == ("main", "Add mine")
    bench.sh(colleague, "git commit -q --allow-empty -m news; git push -q")
    assert start_of(bench, bench.start(base="main")) == ("origin/main", "news")
    assert "main has diverged from origin/main: it is 1 ahead and 1 behind" in bench.warning


@pytest.mark.parametrize("make", ["git branch topic", "git branch -q --track topic origin/main", "git tag topic"])
def test_a_base_that_is_only_here_is_used_as_it_is(bench, make):
    bench.add_remote()
    bench.user(f"{make}; git switch -q --detach; git commit -q --allow-empty -m mine")
    bench.user("git update-ref $(git rev-parse --symbolic-full-name topic) HEAD")
    assert (start_of(bench, bench.start(base="topic")), bench.warning) == (("topic", "mine"), None)


@pytest.mark.parametrize("base", [None, "main", "origin/main"])
def test_a_failed_fetch_is_a_warning(bench, base):
    bench.add_remote()
    (bench.root / "remote.git").rename(bench.root / "away")
    bench.start(base=base)
    assert "The base was not fetched" in bench.warning


def test_runs_that_start_together_share_one_fetch(bench, monkeypatch):
    bench.sh(bench.add_remote(), "git commit -q --allow-empty -m news; git push -q")
    counting = bench.program("counting", 'echo fetched >> $ROOT/fetches; exec git upload-pack "$@"')
    bench.user(f"git remote set-head origin main; git config remote.origin.uploadpack {counting}")
    together, flock, arrived = threading.Barrier(3), fcntl.flock, set()

    def once_all_have_asked(*arguments):
        if threading.get_ident() not in arrived:
            arrived.add(threading.get_ident())
            together.wait()
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", once_all_have_asked)
    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(lambda name: bench.worktrees.create(str(bench.repo), None, name, name), "abc"))
    assert [(bench.show(each.base_commit), each.warning) for each in made] == [("news", None)] * 3
    assert (bench.root / "fetches").read_text() == "fetched\n"


def test_the_users_checkout_hook_runs_and_its_failure_is_a_warning(bench):
    hook = bench.program("hook", 'echo "$PWD $2 $3" > $ROOT/ran; echo no licence; exit 1')
    hook.rename(bench.repo / ".git/hooks/post-checkout")
    run = bench.start("test -f README.md")
    assert bench.marker.read_text() == f"{run.folder} {run.base_commit} 1\n"
    assert bench.warning == "The post-checkout hook failed, and the run went on: no licence"


def assert_nothing_is_left(bench):
    assert (bench.branches(), os.listdir(bench.store / "worktrees")) == (["main"], [])
    assert len(git(bench.repo, "worktree", "list").splitlines()) == 1


def test_a_checkout_that_fails_leaks_nothing(bench):
    commit(bench.repo, ".gitattributes", "* filter=broken")
    bench.user("git config filter.broken.smudge false; git config filter.broken.required true")
    with pytest.raises(Refusal, match="smudge filter broken failed"):
        bench.start()
    assert_nothing_is_left(bench)


def test_a_worktree_that_was_never_recorded_can_be_abandoned(bench):
    run = bench.start("git worktree lock .")
    for _ in range(2):
        bench.worktrees.abandon(run.repo, run.id)
        assert_nothing_is_left(bench)


@pytest.mark.parametrize(
    "make",
    [
        "git worktree add -q -b other ../second",
        "git clone -q --sparse . ../second",
        "git init -q --object-format=sha256 ../second; cd ../second; git commit -q --allow-empty -m first",
        "git clone -q -c core.splitIndex=true . ../second",
        "git config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none file://$PWD ../second",
    ],
)
def test_other_kinds_of_repo_work(bench, make):
    commit(bench.repo, "deep/file")
    bench.user(make)
    bench.repo = bench.root / "second"
    run = bench.start()
    assert not bench.worktrees.has_uncommitted(run)
    bench.sh(run.folder, "echo wip > wip")
    saved = bench.archive(run)
    assert (bench.user(f"git show --format= --name-status {saved.branch}"), saved.kept) == ("A\twip", None)


def test_abandoning_spares_a_branch_that_holds_commits(bench):
    run = bench.start("git commit -q --allow-empty -m work")
    bench.worktrees.abandon(run.repo, run.id)
    assert bench.show(run.branch) == "work"
