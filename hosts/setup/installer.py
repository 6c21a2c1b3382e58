"""What an installer is given, and what it must provide."""

import json
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ...machine.edits import Change, JsonFile
from ...scheduler.home import default_home

NAME = "wakeloop"
_OUR_HOOK = re.compile(r"wakeloop'? hook [a-z]+ [a-z]+")


@dataclass(frozen=True)
class Setup:
    command: str
    home: Path
    """wakeloop's home."""
    environ: Mapping[str, str]
    present: bool = True
    """False to uninstall."""
    allow_tools: bool = False

    @property
    def variables(self) -> dict[str, str]:
        """What the server and its hooks need in order to find the command line's store."""
        return {} if str(self.home) == default_home() else {"WAKELOOP_HOME": str(self.home)}

    def server(self, **variables: str) -> dict[str, Any]:
        env = self.variables | variables
        return {"command": self.command, "args": ["mcp"]} | ({"env": env} if env else {})

    def hook(self, host: str, kind: str) -> str:
        # `exec` leaves no shell in between, so the hook's parent is the host.
        env = ["env", *(f"{name}={value}" for name, value in self.variables.items())] if self.variables else []
        return shlex.join(["exec", *env, self.command, "hook", host, kind])


class Diagnosis(NamedTuple):
    route: str
    wakes: bool
    fixes: list[str]


class Installer:
    name: ClassVar[str]
    program: ClassVar[str]
    loop_command: ClassVar[str]
    afterwards: ClassVar[str] = "Restart it to load wakeloop."
    asks_before_tools: ClassVar[bool] = False
    """It shows a dialog for our tools, and has a setting that we can change to stop that."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @property
    def folder(self) -> Path:
        """Where the host keeps its settings."""
        raise NotImplementedError

    def changes(self) -> list[Change]:
        """Everything that would bring the host to the state that `setup` asks for. Nothing is written yet."""
        raise NotImplementedError

    def diagnose(self, installed: bool) -> Diagnosis:
        raise NotImplementedError

    def find_program(self) -> str | None:
        return shutil.which(self.program, path=self.setup.environ.get("PATH", ""))

    def found(self) -> bool:
        return bool(self.find_program()) or self.folder.is_dir()

    def wanted(self, value: Any) -> Any:
        return value if self.setup.present else None

    def keep_hook(self, file: JsonFile, event: str, entry: dict[str, Any]) -> None:
        file.keep_in_list(("hooks", event), _is_our_hook, self.wanted(entry))


def _is_our_hook(entry: Any) -> bool:
    # A group that the user added their own command to is theirs.
    text = json.dumps(entry)
    return bool(_OUR_HOOK.search(text)) and text.count('"command": ') == 1
