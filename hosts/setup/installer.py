"""What an installer is given, and what it must provide."""

import json
import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ...machine.installing.parts import OwnFile, Part
from ...machine.installing.plan import Plan
from ...machine.installing.recognition import HOME_VARIABLE, fingerprint
from ...machine.installing.settings import Item
from ...scheduler.home import default_home
from ..base.hook_client import PARENT_VARIABLE
from ..spec import HostSpec
from . import first_release

NAME = "wakeloop"
# Hosts block a prompt when a hook exits with 2, and Gemini CLI does so for any status above 1, such as the 127 of a
# missing command. With 1 they all show the error and go on.
_GUARD = f'{PARENT_VARIABLE}=$PPID "$@" || exit 1'
# A waking hook does exit with 2, and its host must be able to end it. So the command is tried, then replaces the shell.
_WAKING_GUARD = '"$1" hook >/dev/null 2>&1 || exit 0; exec "$@"'


@dataclass(frozen=True)
class Setup:
    command: str
    home: Path
    """wakeloop's home."""
    environ: Mapping[str, str]
    installing: bool = True
    allow_tools: bool | None = None
    """None leaves that as it is."""

    @property
    def variables(self) -> dict[str, str]:
        """What the server and its hooks need in order to find the command line's store."""
        return {} if str(self.home) == default_home() else {HOME_VARIABLE: str(self.home)}

    def server(self, **variables: str) -> dict[str, Any]:
        env = self.variables | variables
        return {"command": self.command, "args": ["mcp"]} | ({"env": env} if env else {})


class Diagnosis(NamedTuple):
    route: str
    wakes: bool
    fixes: list[str]


class Installer:
    afterwards: ClassVar[str] = "Restart it to load wakeloop."
    asks_before_tools: ClassVar[bool] = False
    """It shows a dialog for our tools, and has a setting that we can change to stop that."""
    hooks_need_exec: ClassVar[bool] = True
    """It runs hooks in a shell, which must make way so that a hook can tell which process its host is."""

    def __init__(self, spec: HostSpec, setup: Setup) -> None:
        self.spec, self.setup = spec, setup

    @property
    def folder(self) -> Path:
        """Where the host keeps its settings."""
        raise NotImplementedError

    def parts(self) -> list[Part]:
        """All that an installed host has of ours. The plan decides what may be written or removed."""
        raise NotImplementedError

    def diagnose(self, installed: bool) -> Diagnosis:
        raise NotImplementedError

    def side_effects(self, plan: Plan) -> list[str]:
        """What the plan would do to things of the user's, without changing them."""
        return []

    def is_installed(self, plan: Plan) -> bool:
        return not plan.lacking

    def plan(self) -> Plan:
        return Plan(self.parts(), self.setup.home, installing=self.setup.installing)

    def find_program(self) -> str | None:
        return shutil.which(self.spec.program or self.spec.name, path=self.setup.environ.get("PATH", ""))

    def found(self) -> bool:
        return bool(self.find_program()) or self.folder.is_dir()

    def own_file(self, name: str | Path, text: str | None, root: Path | None = None) -> OwnFile:
        root = root or self.folder
        known = first_release.FILES | {fingerprint(text)} if text else first_release.FILES
        return OwnFile(root / name, text, lambda found: fingerprint(found) in known, root)

    def hook_command(self, kind: str) -> str:
        variables = [f"{name}={value}" for name, value in self.setup.variables.items()]
        start = ["exec"] * self.hooks_need_exec + ["env", *variables] * bool(variables)
        guard = ["/bin/sh", "-c", _WAKING_GUARD if kind == "wake" else _GUARD, "sh"]
        return shlex.join([*start, *guard, self.setup.command, "hook", self.spec.name, kind])

    def hook(self, event: str, kind: str, shape: Callable[[str], Any]) -> Item:
        """Our item in the list `hooks.EVENT`. `shape` makes it from a command line."""
        mark = f"hook {self.spec.name} {kind}"
        earlier = shape("exec " * self.hooks_need_exec + f"{first_release.COMMAND} {mark}")
        return Item(("hooks", event), shape(self.hook_command(kind)), mark, earlier)


def as_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
