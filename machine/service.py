"""Keep `wakeloop serve` running, as a systemd user unit or a launchd agent."""

import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from ..scheduler.errors import Refusal
from ..scheduler.settings import VARIABLES
from .folders import user_home, xdg_config
from .installing.files import TextFile
from .installing.parts import Command, OwnFile, Part
from .installing.plan import Plan
from .installing.record import InstallRecord

UNIT = "wakeloop.service"
LABEL = "local.wakeloop.serve"
# A service starts with almost no variables. These say where programs and their settings are; none is a secret.
_RECORDED = ("PATH", "TZ", "LANG", "XDG_CONFIG_HOME")
_NOT_RECORDED = ("WAKELOOP_CONVERSATION", "WAKELOOP_RUN", "WAKELOOP_RUN_KEY")
_DESCRIPTION = "Description=wakeloop: scheduled agent runs"
_SERVE = re.compile(r"/.*wakeloop serve --host \S+ --port \d+ --check-agents")

_Render = Callable[[list[str], dict[str, str]], str]
_Read = Callable[[str], tuple[list[str], dict[str, str]]]


def service_plan(
    command: list[str] | None, home: Path, environ: Mapping[str, str], agent_variables: Sequence[str] = ()
) -> Plan:
    """With no `command`, the plan that removes the service."""
    names = [name for name in (*_RECORDED, *agent_variables, *VARIABLES) if name not in _NOT_RECORDED]
    variables = {name: environ[name] for name in names if name in environ} | {"WAKELOOP_HOME": str(home)}

    def own_file(path: Path, render: _Render, read: _Read) -> OwnFile:
        def recognise(text: str) -> bool:
            """Whether some options and variables would make us write exactly this."""
            with suppress(ValueError, LookupError, TypeError, ExpatError):
                words, found = read(text)
                if found["WAKELOOP_HOME"] == str(home) and InstallRecord(home).written(path):
                    return False  # We know which ones we used, and the file is no longer that.
                ours = _SERVE.fullmatch(" ".join(words)) and set(found) <= set(names)
                return bool(ours) and render(words, found) == text
            return False

        return OwnFile(path, render(command, variables) if command else None, recognise, path.parent)

    if sys.platform == "darwin":
        parts = _launchd(own_file(user_home(environ) / f"Library/LaunchAgents/{LABEL}.plist", _agent, _read_agent))
    else:
        parts = _systemd(own_file(xdg_config(environ) / "systemd/user" / UNIT, _unit, _read_unit))
    return Plan(parts, home, installing=command is not None)


def _systemd(file: OwnFile) -> list[Part]:
    def systemctl(*words: str) -> Command:
        return Command(["systemctl", "--user", *words])

    found = TextFile(file.path).text
    # A unit of ours that the user has edited is still ours to start and stop. One that they wrote is not.
    began_as_ours = found is not None and _DESCRIPTION in found
    if file.text is None:
        return [systemctl("disable", "--now", UNIT), file, systemctl("daemon-reload")] if began_as_ours else [file]
    if found is not None and not began_as_ours:
        raise Refusal(f"{file.path} is your own and was left alone. To get wakeloop's, remove it and install again.")
    return [file, systemctl("daemon-reload"), systemctl("enable", UNIT), systemctl("restart", UNIT)]


def _unit(command: list[str], variables: dict[str, str]) -> str:
    lines = [
        *("[Unit]", _DESCRIPTION, "", "[Service]"),
        f"ExecStart={' '.join(_quoted(word.replace('$', '$$')) for word in command)}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        *("Restart=always", "RestartSec=5", "KillMode=mixed", "", "[Install]", "WantedBy=default.target", ""),
    ]
    return "\n".join(lines)


def _read_unit(text: str) -> tuple[list[str], dict[str, str]]:
    def words(key: str) -> list[str]:
        values = " ".join(re.findall(rf"^{key}=(.*)", text, re.MULTILINE))
        return [_unquoted(word) for word in re.findall(r'"((?:[^"\\]|\\.)*)"', values)]

    variables = {name: value for name, _, value in (word.partition("=") for word in words("Environment"))}
    return [word.replace("$$", "$") for word in words("ExecStart")], variables


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], text).replace("%%", "%")


def _launchd(file: OwnFile) -> list[Part]:
    domain = f"gui/{os.getuid()}"
    stop = [Command(["launchctl", "bootout", f"{domain}/{LABEL}"], may_fail=True)] * file.path.exists()
    start = [Command(["launchctl", "bootstrap", domain, str(file.path)])] * (file.text is not None)
    return [*stop, file, *start]


def _agent(command: list[str], variables: dict[str, str]) -> str:
    log = os.path.join(variables["WAKELOOP_HOME"], "serve.log")
    agent = {"Label": LABEL, "ProgramArguments": command, "EnvironmentVariables": variables, "RunAtLoad": True}
    return plistlib.dumps(agent | {"KeepAlive": True, "StandardErrorPath": log}).decode()


def _read_agent(text: str) -> tuple[list[str], dict[str, str]]:
    agent: Any = plistlib.loads(text.encode())
    return agent["ProgramArguments"], agent["EnvironmentVariables"]


def logout_warning() -> str | None:
    if sys.platform == "darwin":
        return "It stops when you log out, and starts again when you log in."
    with suppress(OSError, subprocess.TimeoutExpired):
        asking = ["loginctl", "show-user", str(os.getuid()), "--property=Linger"]
        if "yes" in subprocess.run(asking, capture_output=True, text=True, timeout=10).stdout:
            return None
    return "Logging out will stop it. To keep it running: loginctl enable-linger"
