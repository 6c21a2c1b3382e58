"""Keep `wakeloop serve` running, as a systemd user unit or a launchd agent."""

import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..scheduler.settings import VARIABLES
from .edits import Change, HostCommand, own_file
from .folders import user_home, xdg_config

UNIT = "wakeloop.service"
LABEL = "local.wakeloop.serve"
# A service starts with almost no variables. These say where programs and their settings are; none is a secret.
_RECORDED = ("PATH", "TZ", "LANG", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME")
_NOT_RECORDED = ("WAKELOOP_CONVERSATION", "WAKELOOP_RUN", "WAKELOOP_RUN_KEY")


def service_changes(command: list[str] | None, home: Path, environ: Mapping[str, str]) -> list[Change]:
    """With no `command`, the changes that remove the service."""
    names = [name for name in (*_RECORDED, *VARIABLES) if name in environ and name not in _NOT_RECORDED]
    variables = {name: environ[name] for name in names} | {"WAKELOOP_HOME": str(home)}
    if sys.platform == "darwin":
        return _launchd(command, variables, user_home(environ) / f"Library/LaunchAgents/{LABEL}.plist", home)
    return _systemd(command, variables, xdg_config(environ) / "systemd/user" / UNIT)


def _systemd(command: list[str] | None, variables: dict[str, str], path: Path) -> list[Change]:
    def systemctl(*words: str) -> HostCommand:
        return HostCommand("systemctl", "--user", *words)

    if command is None:
        return [systemctl("disable", "--now", UNIT), own_file(path, None), systemctl("daemon-reload")] * path.exists()
    lines = [
        *("[Unit]", "Description=wakeloop: scheduled agent runs", "", "[Service]"),
        f"ExecStart={' '.join(_quoted(word.replace('$', '$$')) for word in command)}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        *("Restart=always", "RestartSec=5", "KillMode=mixed", "", "[Install]", "WantedBy=default.target", ""),
    ]
    return [
        own_file(path, "\n".join(lines)),
        systemctl("daemon-reload"),
        systemctl("enable", UNIT),
        systemctl("restart", UNIT),
    ]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'


def _launchd(command: list[str] | None, variables: dict[str, str], path: Path, home: Path) -> list[Change]:
    domain = f"gui/{os.getuid()}"
    stop: list[Change] = [HostCommand("launchctl", "bootout", f"{domain}/{LABEL}", may_fail=True)] * path.exists()
    if command is None:
        return [*stop, own_file(path, None)]
    agent = {"Label": LABEL, "ProgramArguments": command, "EnvironmentVariables": variables, "RunAtLoad": True}
    text = plistlib.dumps(agent | {"KeepAlive": True, "StandardErrorPath": str(home / "serve.log")}).decode()
    return [*stop, own_file(path, text), HostCommand("launchctl", "bootstrap", domain, str(path))]


def logout_warning() -> str | None:
    if sys.platform == "darwin":
        return "It stops when you log out, and starts again when you log in."
    with suppress(OSError, subprocess.TimeoutExpired):
        asking = ["loginctl", "show-user", str(os.getuid()), "--property=Linger"]
        if "yes" in subprocess.run(asking, capture_output=True, text=True, timeout=10).stdout:
            return None
    return "Logging out will stop it. To keep it running: loginctl enable-linger"
