"""Whatever an agent does in its worktree, archiving destroys none of it."""

import os
import random
import subprocess
from pathlib import Path

from tests.support.worktrees import Bench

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
