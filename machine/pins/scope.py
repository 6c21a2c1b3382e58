"""What is known, without running it, about the process in which a command would start."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...scheduler.errors import shown
from .files import is_file, tidy

UNKNOWN = "\0"
"""Starts a word whose value is decided only as the command runs; its source follows. No real word holds a NUL."""
MOST_FOLDERS = 16

_CHOOSES_CODE = re.compile(r"PATH|HOME|PWD|CDPATH|IFS|ENV|BASH\w*|SHELLOPTS|ZDOTDIR|PS4|(LD|DYLD)_\w+|GCONV_PATH")
_CONFIGURES_TOOLS = re.compile(r"(GIT|XDG|SSH|GH|AWK)\w+|\w*(PAGER|EDITOR|BROWSER|CONFIG|_HOME)\w*|SHELL")


class Unresolved(Exception):
    """A command would run something that no file can be named for. The message finishes "because ..."."""


def is_known(word: str) -> bool:
    return UNKNOWN not in word


def known(word: str) -> str:
    """The word, where it decides what runs."""
    if not is_known(word):
        raise Unresolved(f"{shown(word.replace(UNKNOWN, ''))} is only decided as it runs")
    return word


@dataclass
class Findings:
    run: dict[str, None] = field(default_factory=dict[str, None])
    """The paths of the files that are run, in order."""
    written: set[str] = field(default_factory=set[str])
    runs_project_code: bool = False
    steps: int = 0


@dataclass
class Scope:
    """No branch is ever ruled out, so what a scope knows only widens as a text is read."""

    findings: Findings
    environ: Mapping[str, str]
    folders: list[str]
    """Every folder that may be the current one. `UNKNOWN` stands for any other."""
    variables: dict[str, str]
    functions: dict[str, list[Any]] = field(default_factory=dict[str, list[Any]])
    is_bash: bool = False

    def subshell(self) -> "Scope":
        functions = {name: [*bodies] for name, bodies in self.functions.items()}
        return Scope(self.findings, self.environ, [*self.folders], {**self.variables}, functions, self.is_bash)

    def child(self) -> "Scope":
        inherited = {name: value for name, value in self.environ.items() if self.variables.get(name) == value}
        return Scope(self.findings, self.environ, [*self.folders], inherited)

    def value(self, name: str) -> str:
        if name == "PWD":
            return self.folders[0] if len(self.folders) == 1 else UNKNOWN
        return self.variables.get(name, UNKNOWN)

    def assign(self, name: str, value: str = UNKNOWN) -> None:
        if _CHOOSES_CODE.fullmatch(known(name)) or not name.isidentifier():
            raise Unresolved(f"it sets {shown(name)}, which changes what runs")
        self.findings.runs_project_code |= bool(_CONFIGURES_TOOLS.fullmatch(name))
        self.variables[name] = value if self.variables.get(name, value) == value else UNKNOWN

    def paths(self, name: str) -> list[str]:
        """Everything that a file name may mean."""
        if os.path.isabs(known(name)):
            return [tidy(name)]
        if UNKNOWN in self.folders:
            raise Unresolved(f"the folder of {shown(name)} is only decided as it runs")
        return [tidy(os.path.join(folder, name)) for folder in self.folders]

    def files(self, name: str) -> list[str]:
        """The files that a word names, if it names any."""
        if not is_known(name):
            return []
        paths = (os.path.join(folder, name) for folder in self.folders if is_known(folder) or os.path.isabs(name))
        return [tidy(path) for path in paths if is_known(path) and is_file(path)]

    def enter(self, folder: str) -> None:
        found: list[str] = []
        if is_known(folder):
            paths = [os.path.join(each, folder) for each in self.folders]
            # A shell reads `link/..` as text, and other programs follow the link.
            found = [each for path in paths if is_known(path) for each in (os.path.normpath(path), tidy(path))]
        folders = [*dict.fromkeys([*self.folders, *([each for each in found if os.path.isdir(each)] or [UNKNOWN])])]
        self.folders = folders if len(folders) <= MOST_FOLDERS else [*self.folders[: MOST_FOLDERS - 1], UNKNOWN]

    def write(self, name: str) -> None:
        self.findings.written.update(map(os.path.realpath, self.files(name)) if is_known(name) else [UNKNOWN])
