"""Whatever an agent does in its worktree, archiving destroys none of it."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.schedules.test_schedules import add, outcome
from tests.support.repo import AGENTS, commit, git, make_repo
from tests.support.worktrees import Bench, files_in
from tests.support.world import until

FOLDERS = ["", "src/", "ignored/", "ignored/deep/", "build/", "vendor/", "env/", "node_modules/", "lib/", "lib/inner/"]
FOLDERS += ["nested/", "ignored/nested/"]
NAMES = ["README.md", "a.txt", "b.log", "two words", "-dash", "crlf.dos", "é"]
# $F is a file and $D its folder, so git acts on whichever repo that is in. $T is text that is used only once.
WRITING = [
    'echo $T > "./$F"',
    'echo $T >> "./$F"',
    r'printf "$T\r\n$T\n" > "./$F"',
    'echo $T > "./$F"; git add -f -- "$F"',
    'echo $T > "./$F"; git add -f -- "$F"; echo later$T > "./$F"',
    'echo $T > "./$F"; git add -f -- "$F"; git commit -qm $T',
    'git update-index --assume-unchanged -- "$F"; echo $T > "./$F"',
    'git update-index --skip-worktree -- "$F"; echo $T > "./$F"',
]
OTHER = [
    'rm -f "./$F"',
    'ln -s $T "link$T"',
    'mkfifo "pipe$T"',
    "echo '*.txt' >> .gitignore",
    'case "$D" in *nested/) git init -q;; esac',
    "git init -q --bare bare$T; git push -q ./bare$T HEAD:refs/heads/main",
    "git add --all",
    "git add --all; git commit -qm $T",
    "git commit -q --amend --allow-empty -m $T",
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "git switch -q --detach",
    "git switch -qc $T",
    "git switch -q -",
    "git switch -q release",
    "git switch -q --orphan $T",
    "git rev-parse --abbrev-ref @{-1} | grep -v release | xargs git branch -D",
    "git stash -q",
    "git stash -qu",
    "git merge -q --autostash -m $T release",
    "git rebase -q --autostash release",
    "git submodule -q update --init --recursive",
    "git worktree lock .",
]


USERS_STATE = "git for-each-ref refs/heads/main refs/heads/release; git status --short; git stash list"


def act(bench, run, chance):
    script = []
    for step in range(30):
        folder = chance.choice(FOLDERS) if chance.random() < 0.6 else ""
        names = f"D={folder} F='{chance.choice(NAMES)}' T=text{step}"
        script.append(f"({names}; mkdir -p ./$D; cd ./$D; {chance.choice(chance.choice([WRITING, OTHER]))})")
    bench.sh(run.folder, "\n".join(script), check=False)


def git_in(git_folder, *words):
    command = ["git", f"--git-dir={git_folder}", "--work-tree=/", *words]
    return subprocess.run(command, capture_output=True, cwd="/").stdout


def git_folders(*tops):
    return [head.parent for top in tops if top for head in Path(top).rglob("HEAD") if (head.parent / "refs").is_dir()]


def contents(top):
    """The bytes of each file and link, outside git's folders and the one stated exclusion that the agent uses."""
    found = {}
    for folder, folders, files in os.walk(top or os.devnull):
        folders[:] = [name for name in folders if name not in (".git", "node_modules") and not name.startswith("bare")]
        for path in (Path(folder, name) for name in files if name != ".git"):
            if path.is_symlink() or path.is_file():
                found[str(path.relative_to(top))] = (
                    os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
                )
    return found


def held_by(git_folder):
    """Each commit that it has been on, and each file in its index."""
    log = git_folder / "logs/HEAD"
    logged = {line.split()[1] for line in log.read_bytes().splitlines()} if log.exists() else set()
    staged = {line.split()[1] for line in git_in(git_folder, "ls-files", "--stage").splitlines() if line[:2] != b"16"}
    return (logged | staged | set(git_in(git_folder, "rev-list", "--all").split())) - {b"0" * 40}


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(300 if metafunc.config.getoption("thorough") else 12))


def test_every_byte_and_commit_that_a_random_agent_leaves_is_found_after_archiving(tmp_path, seed):
    bench = Bench(tmp_path)
    bench.user("echo '*.dos text eol=crlf' > .gitattributes; git add .; git commit -qm attributes")
    bench.add_submodule()
    bench.user("git switch -qc release; echo release > README.md; git commit -qam release; git switch -q main")
    run = bench.start()
    untouched = contents(run.folder)
    act(bench, run, random.Random(seed))
    files = dict(contents(run.folder).items() - untouched.items())
    objects = set().union(*map(held_by, {Path(run.git_folder), *git_folders(run.git_folder, run.folder)}))
    users = bench.user(USERS_STATE)

    saved = bench.archive(run)

    assert bench.user(USERS_STATE) == users
    bench.user("git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now")
    kept, named = contents(saved.kept), [ref for ref in (saved.branch, *saved.refs, "main", "release") if ref]
    for path, content in files.items():
        if kept.get(path) != content:  # Then it is on one of those refs, as stored or as checked out.
            asking = [["git", "cat-file", how, f"{ref}:{path}"] for ref in named for how in ("blob", "--filters")]
            assert content in [subprocess.run(each, cwd=bench.repo, capture_output=True).stdout for each in asking], (
                path
            )
    found = set(git_in(bench.repo / ".git", "rev-list", "--objects", "--no-object-names", *named).split())
    for git_folder in git_folders(saved.kept, bench.repo / ".git/modules"):
        found |= set(
            git_in(
                git_folder, "rev-list", "--objects", "--no-object-names", "--all", "--reflog", "--indexed-objects"
            ).split()
        )
    assert objects - found == set()


@pytest.fixture
async def repo(world):
    """Served, with an agent that is a shell script."""
    world.configure(AGENTS)
    commit(make_repo(world.project), ".gitignore", "reports/\n")
    await world.serve()
    return world.project


@pytest.mark.anyio
async def test_an_ignored_report_is_kept_and_named_for_as_long_as_the_run_is(world, repo):
    job = add(world, "$ mkdir reports; echo all well > reports/today.md", "--cron", "0 0 1 1 *")
    run = await outcome(world, job)
    assert (run["archived"], files_in(run["kept"])) == (True, {"reports/today.md": "all well"})
    assert [run["kept"] in notice for notice in world.notifications] == [True]
    await world.jump(31 * 86_400)
    await until(lambda: not os.path.exists(run["kept"]))


@pytest.mark.anyio
async def test_a_commit_that_was_left_behind_is_named(world, repo):
    run = await outcome(world, add(world, "$ git switch -qd; git commit -q --allow-empty -m stray; git switch -q -"))
    assert (run["archived"], git(repo, "log", "-1", "--format=%s", run["branch"])) == (True, "stray")
    assert f"under {run['branch']}" in world.notifications[0]


@pytest.mark.anyio
async def test_the_run_names_the_agents_own_branch(world, repo):
    run = await outcome(world, add(world, "$ git checkout -qb fix/x; git commit -q --allow-empty -m fix"))
    assert (run["branch"], "1 commit beyond main on fix/x" in world.notifications[0]) == ("fix/x", True)
    assert world.cli("archive", run["id"])["branch"] == "fix/x"


@pytest.mark.anyio
async def test_a_run_that_left_too_much_stays_open_and_says_why(world, repo):
    run = await outcome(world, add(world, "$ mkdir reports; truncate -s 2G reports/dump"))
    assert (run["archived"], any("at most 1,000 MB" in notice for notice in world.notifications)) == (False, True)
    assert "'reports' (2,148 MB)" in world.cli_refusal("archive", run["id"], "--save")
    os.truncate(f"{run['worktree']}/reports/dump", 0)
    assert files_in(world.cli("archive", run["id"])["kept"]) == {"reports/dump": ""}


@pytest.mark.anyio
async def test_a_run_outlasts_a_missing_repo_until_a_person_saves_it(world, repo):
    job = add(world, "$ echo draft > notes.txt")
    run = await outcome(world, job)
    shutil.rmtree(repo / ".git")
    await world.jump(3600)
    await until(lambda: world.states(job) == ["done", "skipped"])
    assert "gone for good" in world.cli_refusal("archive", run["id"])
    assert files_in(world.cli("archive", run["id"], "--save")["kept"])["notes.txt"] == "draft"


@pytest.mark.anyio
async def test_a_hook_that_the_user_adds_between_runs_is_run_and_its_failure_told(world, repo):
    await outcome(world, add(world, "$ touch wip", name="left open"))
    (hook := repo / ".git/hooks/post-checkout").write_text("echo no licence; exit 1")
    hook.chmod(0o755)
    run = await outcome(world, add(world, "$ true"))
    assert (run["state"], run["archived"]) == ("done", True)
    assert "hook failed, and the run went on: no licence" in str(world.cli("runs", run["id"])["transcript"])
