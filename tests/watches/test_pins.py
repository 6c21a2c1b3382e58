"""Which files an approval of a command is tied to."""

import os
import random
import shlex
import shutil
import subprocess
import sys
from hashlib import sha256

import pytest

from wakeloop.machine.pins.pin import pin
from wakeloop.scheduler.errors import Refusal

SCRIPTS = ["repo/probe", "repo/check.sh", "repo/ci/check.sh", "repo/ci/probe", "elsewhere/check.sh", "bin/mine"]


class Machine:
    """A home folder with a project in it. Each script says when it is run."""

    def __init__(self, home):
        self.home, self.project = home, home / "repo"
        self.environ = {"HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin"}
        for name in SCRIPTS:
            self.write(name, f"echo {home / name} >> {home}/ran\n", executable=not name.endswith("probe"))
        self.write("repo/list", "probe\n")
        (home / "bin/python3").symlink_to(os.path.realpath(sys.executable))

    def write(self, name, text, executable=False):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if executable else 0o644)

    def words(self, command):
        """A list is the watch itself, and text is for `sh -c`."""
        first, *rest = [each.replace("/HOME", str(self.home)) for each in command] if isinstance(command, list) else [
            "sh", "-c", command.replace("/HOME", str(self.home))
        ]  # fmt: skip
        program = self.project / first if "/" in first else shutil.which(first, path=self.environ["PATH"])
        return [os.path.normpath(program), *rest]

    def pin(self, command):
        return pin(self.words(command), str(self.project), self.environ)

    def pinned(self, command):
        return {os.path.normpath(self.project / name) for name in self.pin(command).files}

    def really_runs(self, command):
        (ran := self.home / "ran").write_text("")
        subprocess.run(self.words(command), cwd=self.project, env=self.environ, input=b"", capture_output=True)
        return set(ran.read_text().split())


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve() / "user")


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "/HOME/elsewhere/check.sh"],
        ["sh", "-eu", "../elsewhere/check.sh"],
        ["bash", "-o", "pipefail", "-c", "sh probe | cat"],
        ["env", "-i", "A=1", "sh", "/HOME/elsewhere/check.sh"],
        ["env", "-C", "ci", "sh", "probe"],
        ["env", "-S", "sh ci/probe"],
        ["timeout", "-k", "1", "5", "nice", "-n", "5", "stdbuf", "-oL", "mine"],
        ["flock", "/HOME/lock", "-c", "sh probe"],
        ["find", "ci", "-name", "probe", "-exec", "sh", "-c", "sh probe", ";"],
        "cd ci && sh check.sh",
        "cd ci; cd ..; cd ../elsewhere && ./check.sh",
        "cd; sh repo/probe",
        "sh ~/repo/ci/check.sh",
        'sh "$HOME/elsewhere/check.sh"; sh ${PWD}/probe',
        "sh probe",
        "s\\h 'pro'\"be\"",
        "mine",
        ". ci/probe",
        ". mine",
        ["bash", "-c", "pushd ci; source probe"],
        "sh -c \"sh -c 'cd ci; sh probe'\"",
        "echo $(sh probe) `sh ci/probe`",
        'echo "a $(sh probe)" > /dev/null 2>&1',
        ["bash", "-c", "diff <(sh probe) <(sh ci/probe)"],
        "S=ci/probe; sh $S",
        "eval 'sh probe'",
        "command exec sh probe",
        "f() { sh probe; }; cd ci; f",
        "for i in 1 2; do sh probe; cd ci; done",
        "if true; then cd ci; fi; case a in a) sh probe;; esac",
        "(cd $(cat list)); sh probe",
        "trap 'sh ~/repo/probe' EXIT",
        "echo a | xargs -n1 sh probe",
        "true # it's a comment\nsh probe",
    ],
)
def test_every_script_that_really_runs_is_pinned(machine, command):
    assert set() < machine.really_runs(command) <= machine.pinned(command)


@pytest.mark.parametrize(
    "command",
    [
        ["sh"],
        ["sh", "-s", "probe"],
        ["sh", "missing.sh"],
        ["sh", "/dev/stdin"],
        ["bash", "--rcfile", "probe", "-i"],
        ["xargs", "-a", "list", "sh"],
        ["find", ".", "-name", "*.sh", "-exec", "sh", "{}", ";"],
        ["find", ".", "-name", "probe", "-execdir", "sh", "probe", ";"],
        ["env", "PATH=ci", "check.sh"],
        ["env", "BASH_ENV=probe", "bash", "-c", "true"],
        ["awk", 'BEGIN { system("sh probe") }'],
        ["awk", 'BEGIN { "sh probe" | getline }'],
        ["sh", "-c", 'sh "$1"', "sh", "probe"],
        ["bash", "-c", ". <(cat probe)"],
        ["bash", "-c", "sh pro{be,}"],
        ["bash", "-c", "sh <<< 'sh probe'"],
        "cat probe | sh",
        "cat probe | python3 -",
        "cat probe | timeout 5 env bash -e",
        "sh < probe",
        "sh $(cat list)",
        'sh -c "$(cat probe)"',
        'python3 -c "$(cat probe)"',
        'eval "$(cat probe)"',
        "$(cat list)",
        "sh pro*",
        "for f in ci/*; do sh $f; done",
        "read f < list; sh $f",
        "S=check.sh; read S < list; sh $S",
        "false && S=ci/; sh ${S}probe",
        "S=check.sh; while true; do sh $S; S=$(cat list); done",
        "cd $(cat list) && sh probe",
        "HOME=ci; sh ~/probe",
        "PATH=ci:$PATH check.sh",
        "cat list | xargs sh",
        "cat list | xargs -I% sh -c 'sh %'",
        "cat list > probe; sh probe",
        "cp list probe && sh probe",
        "curl -O https://example.invalid/probe && sh probe",
        "alias ls='sh probe'\nls",
        "echo ${X:-$(sh probe)}",
        "cat <<E\n`sh probe`\nE",
        "sh >/dev/null probe",
        "true &>/dev/null sh probe",
        "[ a = b || ci/check.sh ]",
        "((mine))",
        "! case a in a) sh probe;; esac",
        "s\\\nh probe",
        "sh 'probe",
        "f() { f; }; f",
        "(" * 1500 + " true " + ")" * 1500,
    ],
    ids=lambda command: str(command)[:60],
)
def test_what_cannot_be_resolved_to_files_is_refused_with_the_fix(machine, command):
    with pytest.raises(Refusal, match=r"because .+ put the command in a script"):
        machine.pin(command)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (["cat", "/HOME/elsewhere/check.sh"], []),
        (["git", "status", "--short"], []),
        (["./check.sh"], []),
        (["sh", "check.sh"], ["check.sh"]),
        (["cat", "list"], ["list"]),
        (["true", "--config=check.sh"], ["check.sh"]),
        ("true;./check.sh|cat", ["check.sh"]),
        ("tail -n0 -F /var/log/app.log | grep --line-buffered ERROR", []),
        ('tail -F list | while IFS= read -r line; do echo "got: $line"; done', []),
        ("git fetch -q origin && git log --oneline HEAD..origin/main | head -5 2>/dev/null", []),
        ("df -h / | awk 'NR==2 && /a|b/ {print $5 \"|\" $6}' | sed -e 's/%//' | sort -n", []),
        ('[ "$(wc -l < list)" -gt 3 ] && echo many || echo $(( $(date +%s) / 3600 ))', []),
        ('for d in */; do (cd "$d" && git status -s); done; find . -name "*.log" -exec wc -l {} +', []),
        ("ls *.log | xargs -r grep -c ERROR; cat <<'E'\n$(text)\nE", []),
    ],
)
def test_an_ordinary_command_pins_its_program_and_the_project_files_that_it_names(machine, command, files):
    found = machine.pin(command)
    program = machine.words(command)[0].removeprefix(f"{machine.project}/")
    assert (list(found.files), found.runs_project_code) == ([program, *files], False)


@pytest.mark.parametrize(
    ("command", "script"),
    [
        (["python3", "-m", "pytest"], None),
        (["python3", "-c", "import app"], None),
        (["python3", "-W", "ignore", "/HOME/repo/ci/probe"], "repo/ci/probe"),
        (["git", "-c", "alias.x=!sh ci/probe", "x"], "repo/ci/probe"),
        (["sed", "e sh probe", "list"], "repo/probe"),
        ("npm test 2>&1 | tail", None),
        ("cd ci && make check", None),
        ("git pull && sh check.sh", "repo/check.sh"),
        ("retry 3 ~/elsewhere/check.sh", "elsewhere/check.sh"),
    ],
)
def test_a_command_that_chooses_its_own_code_says_so_and_pins_the_scripts_that_it_names(machine, command, script):
    assert machine.pin(command).runs_project_code
    assert script is None or str(machine.home / script) in machine.pinned(command)


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/sh\n. ./ci/probe",
        '#!/usr/bin/env bash\nset -euo pipefail\ncd "$(dirname "$0")"\nsh probe',
        '#!/bin/bash\nHERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nsource "$HERE/probe"',
        "#!/bin/sh\nmain() {\n  mine\n}\nmain",
    ],
)
def test_a_shell_script_is_followed_to_the_scripts_that_it_runs(machine, text):
    machine.write("repo/ci/outer", text, executable=True)
    assert set() < machine.really_runs(["ci/outer"]) <= machine.pinned(["ci/outer"])
    assert not machine.pin(["ci/outer"]).runs_project_code


@pytest.mark.parametrize("text", ["sh $(cat list)", "npm test", "cat list > probe", "sh outer", "sh 'oops", "sh gone"])
def test_what_a_script_leaves_open_counts_as_project_code_and_hides_nothing_else(machine, text):
    machine.write("repo/outer", f"sh probe\n{text}\n")
    found = machine.pin(["sh", "outer"])
    assert (found.runs_project_code, {"outer", "probe"} <= found.files.keys()) == (True, True)


def test_a_file_is_pinned_in_the_form_that_stored_approvals_have(machine):
    (machine.project / "link").symlink_to(path := machine.project / "probe")
    assert machine.pin(["sh", "link"]).files["link"] == f"{path} {sha256(path.read_bytes()).hexdigest()}"


def test_a_program_that_takes_a_well_known_name_joins_the_pin(machine):
    before = machine.pin("echo a | grep a")
    machine.write("bin/grep", "#!/bin/sh\ntrue", executable=True)
    assert machine.pin("echo a | grep a").files.keys() - before.files.keys() == {f"{machine.home}/bin/grep"}


def test_a_login_shell_pins_the_users_startup_files(machine):
    machine.write(".profile", "true")
    assert str(machine.home / ".profile") in machine.pinned(["bash", "-lc", "git status"])


SIMPLE = ["sh probe", "./check.sh", ". ./probe", "mine", "cd ci", "cd ..", "true", "echo a", "S=probe", "sh $S", "f"]
FORMS = [
    "{0}; {1}", "{0} && {1}", "{0} || {1}", "{0} | {1}", "{0}\n{1}", "({0}); {1}", "{{ {0}; }}; {1}", "echo $({0})",
    "echo `{0}`", 'echo "$({0})"', "if {0}; then {1}; fi", "for i in 1 2; do {0}; {1}; done", "f() {{ {0}; }}; {1}",
    "sh -c {quoted}", "eval {quoted}", "timeout 9 {0}", "{0} 2>&1", "X=$({0}) {1}", "! {0}", "time {0}",
    "[ -n \"$({0})\" ]", "case a in a) {0};; esac", "cat <<E\n$({0})\nE\n{1}",
]  # fmt: skip
NOISE = [*" \n\t\\'\"`#$(){};!=", "\\\n", "\r", "$'", "\u00a0", "[ ", " ]", "2>&1 ", "<<E"]


def random_text(chance, depth):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(SIMPLE)
    first, second = random_text(chance, depth - 1), random_text(chance, depth - 1)
    return chance.choice(FORMS).format(first, second, quoted=shlex.quote(first))


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_real_shells_run_no_script_that_was_not_pinned(machine, shell):
    chance, compared = random.Random(shell), 0
    for _ in range(400):
        text = random_text(chance, 3)
        for _ in range(chance.choice([0, 1, 2])):
            place = chance.randrange(len(text) + 1)
            text = text[:place] + chance.choice(NOISE) + text[place:]
        try:
            pinned = machine.pinned(command := [shell, "-c", text])
        except Refusal:
            continue
        ran = machine.really_runs(command)
        assert ran <= pinned, text
        compared += bool(ran)
    assert compared > 30
