"""`wakeloop service`, with a stand-in for systemctl that starts the unit as systemd would."""

import os
import plistlib
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.process import wakeloop
from tests.support.repo import AGENTS
from wakeloop.machine.service import service_changes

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


def test_the_launchd_agent_keeps_serve_alive(home, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    file, start = service_changes(["/opt/my tools/wakeloop", "serve"], tmp_path, os.environ)
    agent = plistlib.loads(file.text.encode())
    assert (agent["ProgramArguments"], agent["KeepAlive"]) == (["/opt/my tools/wakeloop", "serve"], True)
    assert agent["EnvironmentVariables"]["PATH"] == os.environ["PATH"]
    assert start.describe() == [f"run launchctl bootstrap gui/{os.getuid()} {file.path}"]
