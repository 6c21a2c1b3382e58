"""`wakeloop service`, with a stand-in for systemctl that starts the unit as systemd would."""

import os
import plistlib
import re
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.homes import save, snapshot
from tests.support.process import wakeloop
from tests.support.repo import AGENTS
from wakeloop.machine.service import service_plan

SERVE = ["/opt/my $tools/wakeloop", "serve", "--host", "::1", "--port", "8765", "--check-agents"]
SYSTEMCTL = """#!/usr/bin/env python
import os, pathlib, shlex, subprocess, sys
home = pathlib.Path(os.environ["HOME"])
print(*sys.argv[1:], file=open(home / "calls", "a"))
if "restart" in sys.argv:
    lines = [line.partition("=") for line in (home / ".config/systemd/user/wakeloop.service").read_text().splitlines()]
    env = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
    [command] = [shlex.split(value) for key, _, value in lines if key == "ExecStart"]
    quiet = subprocess.DEVNULL
    service = subprocess.Popen(command, env=env | {"HOME": str(home)}, stdout=quiet, stderr=quiet)
    (home / "pid").write_text(str(service.pid))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it is about systemd")
def test_install_records_path_checks_each_agent_from_inside_and_warns_about_logging_out(tmp_path, home):
    for name, text in {"systemctl": SYSTEMCTL, "loginctl": "#!/bin/sh\necho Linger=no"}.items():
        (home / name).write_text(text)
        (home / name).chmod(0o755)
    (tmp_path / "store").mkdir()
    needy = '[agents.needy]\ncommand = ["sh", "-c", "echo key=$API_KEY. >&2; exit 3"]\nprotocol = "acp"\n'
    (tmp_path / "store/config.toml").write_text(AGENTS + needy)
    env = {"PATH": f"{home}:{os.environ['PATH']}", "API_KEY": "hunter2"}
    unit = home / ".config/systemd/user/wakeloop.service"
    try:
        said = wakeloop("service", "install", "--port", 0, env=env).stdout
    finally:
        with suppress(FileNotFoundError):
            psutil.Process(int((home / "pid").read_text())).terminate()
    for line in ("asker: starts inside the service", "with status 3. key=.", "loginctl enable-linger"):
        assert line in said
    assert (f'Environment="PATH={env["PATH"]}"' in unit.read_text(), "hunter2" in unit.read_text()) == (True, False)
    if shutil.which("systemd-analyze"):
        assert subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True).stderr == ""
    wakeloop("service", "uninstall", env=env)
    assert not unit.exists()
    assert "--user disable --now wakeloop.service" in (home / "calls").read_text()


@pytest.fixture(params=["linux", "darwin"])
def service_file(request, home, monkeypatch):
    """Where the service is described, on a system whose service manager only notes its calls."""
    monkeypatch.setattr(sys, "platform", request.param)
    for name in ("systemctl", "launchctl"):
        save(home, f"bin/{name}", '#!/bin/sh\necho "$@" >> "$HOME/../calls"').chmod(0o755)
    monkeypatch.setenv("PATH", f'{home}/bin:/100% "odd" \\path')
    names = {
        "linux": ".config/systemd/user/wakeloop.service",
        "darwin": "Library/LaunchAgents/local.wakeloop.serve.plist",
    }
    return home / names[request.param]


def apply(command, store):
    plan = service_plan(command, store, os.environ)
    list(plan.apply())
    return plan


def test_removing_the_service_leaves_the_home_as_it_was(service_file, home):
    before = snapshot(home)
    apply(SERVE, home / "store")
    assert service_file.exists()
    apply(None, home / "store")
    assert snapshot(home) == before


def test_a_service_is_recognised_without_the_record(service_file, home):
    apply(SERVE, home / "one store")
    assert (apply(None, home / "another").left, service_file.exists()) == ([], False)


@pytest.mark.parametrize(("old", "new"), [("8765", "9000"), ("PATH", "API_KEY")])
def test_an_edited_service_is_stopped_but_its_file_is_named_and_left(service_file, home, old, new):
    apply(SERVE, home / "store")
    service_file.write_text(edited := service_file.read_text().replace(old, new))
    for command in (SERVE, None):
        (home.parent / "calls").unlink()
        [left] = apply(command, home / "store").left
        assert (str(service_file) in left, service_file.read_text()) == (True, edited)
    assert re.search("disable --now|bootout", (home.parent / "calls").read_text())


@pytest.mark.skipif(sys.platform != "linux", reason="it is about systemd")
def test_the_users_own_unit_is_neither_replaced_nor_stopped(home, tmp_path):
    unit = save(home, ".config/systemd/user/wakeloop.service", "[Service]\nExecStart=/usr/bin/wakeloop serve\n")
    save(tmp_path, "store/config.toml", 'expiry = "14 dayz"')
    save(home, "bin/systemctl", '#!/bin/sh\ntouch "$HOME/called"').chmod(0o755)
    before, env = snapshot(home), {"PATH": f"{home}/bin:{os.environ['PATH']}"}
    assert f"{unit} is your own" in wakeloop("service", "install", env=env, check=False).stderr
    assert f"{unit} is your own" in wakeloop("service", "uninstall", env=env).stdout
    assert snapshot(home) == before


def test_the_launchd_agent_keeps_serve_alive(home, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    plan = service_plan(SERVE, tmp_path, os.environ)
    [file] = plan.files.values()
    agent = plistlib.loads(file.text.encode())
    assert (agent["ProgramArguments"], agent["KeepAlive"]) == (SERVE, True)
    assert agent["EnvironmentVariables"]["PATH"] == os.environ["PATH"]
    assert plan.describe()[-1] == f"run launchctl bootstrap gui/{os.getuid()} {file.path}"
