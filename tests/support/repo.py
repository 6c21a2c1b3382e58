"""Small git repositories, and an agent that is a shell script."""

import json
import os
import shlex
import subprocess


def git(folder, *words):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    env = {"PATH": "/usr/bin:/bin", "HOME": os.devnull}
    done = subprocess.run(["git", *author, *map(str, words)], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, name="README.md", text="hello\n"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", f"Add {name}")


def make_repo(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder)
    return folder


# `shell` runs the prompt's lines that start with "$ ". `noop` calls schedule_noop through a server of its own.
_SHELL = """
noop() { python -c 'import sys, os; sys.path.append(os.environ["TESTS"])
from support.process import ServerProcess
with ServerProcess() as server:
    result = server.request("tools/call", name="schedule_noop", arguments={"summary": "all quiet"})
    print("refused:" if result.get("isError") else "accepted:", result["content"][0]["text"])'; }
git() { command git -c user.name=Agent -c user.email=agent@example.invalid "$@"; }
prompt=$(cat)
eval "$(printf '%s\\n' "$prompt" | sed -n 's/^\\$ //p')"
"""
_TESTS = os.path.dirname(os.path.dirname(__file__))
AGENTS = f"""
[agents.shell]
command = {json.dumps(["sh", "-c", f"export TESTS={shlex.quote(_TESTS)}; {_SHELL}"])}
protocol = "plain"

[agents.asker]
command = {json.dumps(["python", f"{_TESTS}/support/acp_agent.py"])}
protocol = "acp"
attended_mode = "ask"
autopilot_mode = "go"
plan_mode = "plan"
"""
