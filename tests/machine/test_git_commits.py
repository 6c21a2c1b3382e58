"""A run says where its commits are, and every one of them stays reachable."""

import json

import pytest

from tests.support.repo import git
from wakeloop.scheduler.ports.worktrees import Saved, Work

WORK = "echo work > work; git add work; git commit -qm work"


def subjects(bench, saved):
    """Of the commits on the refs that the run names."""
    return set(git(bench.repo, "log", "--format=%s", saved.branch, *saved.refs, "--not", "main").split("\n"))


@pytest.mark.parametrize(
    "script",
    [
        f"git switch -q --detach; {WORK}; git switch -q -",
        f"git switch -q --detach; {WORK}",
        f"{WORK}; git commit -q --amend -m better",
        f"{WORK}; git reset -q --hard HEAD~",
        f"git switch -qc gone; {WORK}; git switch -q -; git branch -qD gone",
        f"git switch -q --detach; {WORK}; git switch -q --orphan unborn",
        f"git switch -q --orphan pages; {WORK}",
        f"git switch -q --detach; {WORK}; git tag v1; git switch -q -",
        f"git worktree add -q --detach ignored/second; cd ignored/second; {WORK}",
    ],
)
def test_every_commit_is_on_a_ref_that_the_run_names(bench, script):
    bench.user("git config core.logAllRefUpdates false")
    saved = bench.archive(bench.start(script.replace("git worktree", "git -c core.logAllRefUpdates=true worktree")))
    assert "work" in subjects(bench, saved)


def test_work_that_was_undone_does_not_keep_the_run_open(bench):
    assert bench.worktrees.work_in(bench.start(f"{WORK}; git reset -q --hard HEAD~")) == Work()


@pytest.mark.parametrize("then", ["", "git switch -q -"])
def test_the_run_names_the_branch_that_the_agent_made(bench, then):
    run = bench.start(f"git switch -qc fix/x; {WORK}; {then}")
    assert bench.worktrees.work_in(run) == Work(("1 commit beyond main on fix/x",), "fix/x")
    assert not bench.worktrees.is_settled(run)
    assert (bench.archive(run), bench.branches()) == (Saved("fix/x"), ["fix/x", "main"])


def test_a_renamed_branch_is_followed(bench):
    run = bench.start(f"{WORK}; git branch -m better-name")
    assert (bench.worktrees.work_in(run).branch, bench.archive(run)) == ("better-name", Saved("better-name"))


def test_a_detached_head_is_named_while_the_run_is_open_and_becomes_a_branch(bench):
    run = bench.start(f"git switch -q --detach; {WORK}")
    assert bench.show(bench.worktrees.work_in(run).branch) == "work"
    assert bench.archive(run) == Saved(f"{run.branch}-detached")


@pytest.mark.parametrize("first", ["", "git switch -qc fix/x", "git switch -q --detach"])
def test_the_runs_stash_is_named_and_the_users_are_left_alone(bench, first):
    bench.user("echo before > README.md; git stash -q")
    run, other = bench.start(f"{first}\necho mine > README.md; git stash -q"), bench.start()
    bench.user("echo after > README.md; git stash -q")
    work = bench.worktrees.work_in(run)
    assert work.kinds == (f"a stash (stash@{{1}}, kept as {work.branch})",)
    assert (bench.worktrees.is_settled(run), bench.worktrees.work_in(other)) == (False, Work())
    assert bench.archive(run) == Saved(work.branch)
    assert bench.user(f"git stash list | wc -l; git stash clear; git show {work.branch}:README.md") == "3\nmine"


def test_our_commit_never_lands_on_the_users_branch(bench):
    release = bench.user(f"git switch -qc release; {WORK}; git switch -q main; git rev-parse release")
    run = bench.start("git switch -q release")
    assert bench.worktrees.work_in(run) == Work()
    bench.sh(run.folder, "echo left > left")
    assert bench.archive(run) == Saved(run.branch)
    assert bench.user(f"git rev-parse release; git show {run.branch}:left") == f"{release}\nleft"


def test_our_commit_does_not_displace_commits_on_our_branch(bench):
    bench.user("git branch release")
    run = bench.start(f"{WORK}; git switch -q release; echo left > left")
    assert bench.archive(run) == Saved(f"{run.branch}-saved", (run.branch,))
    assert (bench.show(run.branch), bench.show("release")) == ("work", "Add .gitignore")


def test_our_branch_is_not_moved_under_a_user_who_has_checked_it_out(bench):
    run = bench.start("git switch -q --detach; echo left > left")
    bench.user(f"git switch -q {run.branch}")
    assert (bench.archive(run).branch, bench.user("git status --short")) == (f"{run.branch}-saved", "")


def test_staged_content_that_differs_from_the_file_is_committed_too(bench):
    branch = bench.archive(bench.start("echo staged > a; git add a; echo later > a")).branch
    assert bench.user(f"git show {branch}~:a {branch}:a") == "staged\nlater"


@pytest.mark.parametrize("verb", ["merge", "rebase", "cherry-pick"])
def test_a_conflict_in_progress_is_saved_with_both_sides_and_the_autostash(bench, verb):
    sides = "git switch -qc side; echo a > README.md; git commit -qam a; git switch -q -; echo b > README.md"
    dirty = "" if verb == "cherry-pick" else "echo aside >> .gitignore"
    settings = "-c merge.autoStash=true -c rebase.autoStash=true"
    run = bench.start(f"{sides}; git commit -qam b\n{dirty}\ngit {settings} {verb} side || echo half >> README.md")
    saved = bench.archive(run)
    assert bench.user(f"git show {saved.branch}:README.md").endswith("half")
    assert subjects(bench, saved) >= {"a", "b"}
    assert ("aside" in bench.user(f"git grep aside {' '.join(saved.refs)} || true")) == bool(dirty)


def test_pulling_the_base_is_not_work(bench):
    colleague, run = bench.add_remote(), bench.start()
    bench.sh(colleague, f"{WORK}; git push -q")
    bench.sh(run.folder, "git pull -q --ff-only origin main")
    assert bench.worktrees.work_in(run) == Work()


@pytest.mark.parametrize(
    "merge", ["git merge -q --no-ff FETCH_HEAD", "git merge -q --squash FETCH_HEAD; git commit -qm squashed",
              "git cherry-pick ..FETCH_HEAD"]
)  # fmt: skip
def test_a_branch_that_was_pushed_merged_and_deleted_is_settled_without_gh(bench, merge):
    colleague = bench.add_remote()
    run = bench.start(f"{WORK}; echo more >> work; git commit -qam more; git push -q origin HEAD")
    bench.sh(colleague, "echo other > other; git add other; git commit -qm other; git push -q")
    assert not bench.worktrees.is_settled(run)
    bench.sh(colleague, f"git fetch -q origin {run.branch}; {merge}; echo later >> work; git commit -qam later")
    bench.sh(colleague, f"git push -q origin main :{run.branch}")
    bench.user(f"git branch -qrd origin/{run.branch}")
    assert bench.worktrees.is_settled(run)
    bench.sh(run.folder, "echo afterthought >> work; git commit -qam afterthought")
    assert not bench.worktrees.is_settled(run)


@pytest.mark.parametrize(("state", "settled"), [("MERGED", True), ("OPEN", False), ("CLOSED", False)])
def test_gh_is_asked_about_the_agents_branch_even_when_no_sign_of_a_push_is_left(bench, state, settled):
    bench.add_remote()
    run = bench.start(f"git switch -qc fix/x; {WORK}")
    answer = json.dumps([{"url": "u", "state": state, "headRefOid": git(bench.repo, "rev-parse", "fix/x")}])
    bench.program("gh", f"""if [ "$4" = fix/x ]; then echo '{answer}'; else echo []; fi""")
    assert bench.worktrees.is_settled(run) == settled


def test_a_worktree_from_the_first_release_archives_as_well(bench):
    folder, branch = bench.store / "worktrees/old", "wakeloop/nightly-old"
    base = bench.user(f"git worktree add -q --no-track -b {branch} {folder}; git rev-parse HEAD")
    bench.sh(folder, f"git switch -q --detach; {WORK}; git switch -q -; echo wip > wip; echo log > x.log")
    run = bench.record("old", str(folder), f"{bench.repo}/.git/worktrees/old", branch, "main", base)
    saved = bench.archive(run)
    assert subjects(bench, saved) == {"work", "Save what run old left uncommitted"}
    assert bench.sh(saved.kept, "cat *") == "log"


def test_work_merged_into_a_main_line_of_any_name_is_settled(bench):
    bench.user("git branch -m trunk")
    run = bench.start(WORK)
    bench.user(f"git switch -q --detach {run.branch}")
    assert not bench.worktrees.is_settled(run)
    bench.user(f"git switch -q trunk; git merge -q {run.branch}")
    assert bench.worktrees.is_settled(run)
