"""Follow a command through wrappers, shells and interpreters to the files that it runs."""

import getopt
import os
import re
from collections.abc import Mapping
from itertools import pairwise, takewhile

from ...scheduler.errors import shown
from . import programs
from .files import is_executable, is_file, read_first_line, read_start
from .programs import AWKS, INTERPRETERS, SHELLS, SYSTEM_FOLDERS, TOOLS, WRAPPERS, family
from .scope import UNKNOWN, Findings, Scope, Unresolved, is_known, known
from .wrappers import unwrap

LONGEST_SCRIPT_BYTES = 256 * 1024
MOST_NESTED_SCRIPTS = 8


def trace(words: list[str], project: str, environ: Mapping[str, str]) -> Findings:
    """Raises `Unresolved` if the command itself, as opposed to a script of its, runs something that has no file."""
    findings = Findings()
    try:
        _Tracer(project, findings).run(words, Scope(findings, environ, [project], {**environ}))
    except RecursionError:
        raise Unresolved("it is nested too deeply") from None
    for path in findings.run:
        if os.path.realpath(path) in findings.written:
            raise Unresolved(f"it can rewrite {shown(path)} and then run it")
    findings.runs_project_code |= bool(findings.run) and UNKNOWN in findings.written
    return findings


class _Tracer:
    def __init__(self, project: str, findings: Findings) -> None:
        self._project, self._findings = project, findings
        self._open_scripts: list[str] = []

    def find(self, name: str, scope: Scope) -> list[str]:
        """The programs that a command's first word may mean."""
        if "/" in known(name):
            return self._existing(name, scope)
        found: list[str] = []
        for folder in os.get_exec_path(scope.environ):
            found += filter(is_executable, scope.paths(os.path.join(folder, name)))
            if found and os.path.isabs(folder) and found[-1] == os.path.normpath(os.path.join(folder, name)):
                break
        return found

    def run(self, words: list[str], scope: Scope) -> None:
        paths = self.find(words[0], scope)
        if not paths:  # If it is installed later, it joins the pin, which stops the job.
            self._other(words[1:], scope)
        for path in paths:
            self._program(path, words, scope.child())

    def source(self, name: str, scope: Scope) -> None:
        on_path = [] if "/" in known(name) else os.get_exec_path(scope.environ)
        found = [path for folder in on_path for path in scope.files(os.path.join(folder, name))]
        for path in [*found, *scope.files(name)] if found else self._existing(name, scope):
            self._shell_script(path, scope)

    def _program(self, path: str, words: list[str], scope: Scope) -> None:
        real, arguments = os.path.realpath(path), words[1:]
        in_system = os.path.dirname(path) in SYSTEM_FOLDERS
        in_project = path.startswith(f"{self._project}/") and not in_system
        name = family(real) if programs.runs_text(family(real)) else family(path)
        first_line = read_first_line(path)
        # A version manager's `python` is a script that starts the real one.
        is_script = first_line is not None and not in_system and (in_project or name not in INTERPRETERS)
        is_tool = programs.is_well_known(name) and not is_script and not in_project and "/" not in words[0]
        if not in_system and not is_tool:
            self._findings.run[path] = None
        self._findings.runs_project_code |= name in programs.RUNNERS
        if name in programs.WRITERS and not self._open_scripts and (name != "sed" or _matches(name, arguments)):
            for word in filter(is_known, arguments):
                scope.write(word.rpartition("=")[2])
                scope.write(os.path.basename(word))
        if is_script:
            self._script(path, words[0] if "/" in words[0] else path, first_line or "", arguments, scope)
        elif name in SHELLS:
            self._shell(name, arguments, scope)
        elif name in INTERPRETERS:
            self._interpreter(name, arguments, scope)
        elif name in WRAPPERS:
            if command := unwrap(name, arguments, scope):
                self.run(command, scope)
        elif name in AWKS:
            self._awk(arguments, scope)
        elif name == "find" and not in_project:
            self._find_command(arguments, scope)
        elif name not in TOOLS or in_project or _matches(name, arguments):
            self._other(arguments, scope)

    def _script(self, path: str, called: str, first_line: str, arguments: list[str], scope: Scope) -> None:
        interpreter = first_line[2:].strip().split(None, 1) if first_line.startswith("#!") else ["/bin/sh"]
        if path in self._open_scripts or len(self._open_scripts) >= MOST_NESTED_SCRIPTS or not interpreter:
            self._other(arguments, scope)
            return
        self._open_scripts.append(path)
        try:
            self.run([*interpreter, called, *arguments], scope)
        except Unresolved:
            self._other(arguments, scope)
        finally:
            self._open_scripts.pop()

    def _shell(self, name: str, arguments: list[str], scope: Scope) -> None:
        letters, rest = "", [*arguments]
        while rest and known(rest[0]).startswith(("-", "+")):
            option = rest.pop(0)
            if option in ("--version", "--help"):
                return
            if option in ("-", "--"):
                break
            if option not in ("--noprofile", "--norc", "--posix", "--login", "--no-rcs"):
                if not re.fullmatch(r"[-+][abcefhilmnuvxBCE]*o?", option):
                    raise Unresolved(f"{name} {shown(option)} runs its input, or a file that cannot be told")
                if option.endswith("o") and rest:
                    known(rest.pop(0))
            letters += "l" if option == "--login" else "" if option.startswith("--") else option
        if not rest:
            raise Unresolved(f"{name} would run whatever reaches its input")
        startup = programs.STARTUP_FILES if {"l", "i"} & {*letters} else (".zshenv",) if name == "zsh" else ()
        for path in (path for each in startup for path in scope.files(f"{scope.value('HOME')}/{each}")):
            self._findings.run[path] = None
            self._findings.runs_project_code = True  # They can change PATH.
        scope.is_bash = name not in ("sh", "dash", "ash")
        if "c" in letters:
            self._read(known(rest[0]), scope, in_file=False)
            return
        for path in self._existing(rest[0], scope):
            inner = scope.subshell()
            inner.variables["0"] = rest[0]
            self._shell_script(path, inner)
        self._pin_named_scripts(rest[1:], scope)

    def _shell_script(self, path: str, scope: Scope) -> None:
        self._findings.run[path] = None
        text = read_start(path, LONGEST_SCRIPT_BYTES + 1)
        if len(text) > LONGEST_SCRIPT_BYTES or len(self._open_scripts) >= MOST_NESTED_SCRIPTS:
            self._findings.runs_project_code = True
            return
        written = {*self._findings.written}
        self._open_scripts.append(path)
        try:
            self._read(text.decode(errors="replace"), scope, in_file=True)
        finally:
            self._open_scripts.pop()
        rewritten = (self._findings.written - written) & {*map(os.path.realpath, self._findings.run)}
        self._findings.runs_project_code |= bool(rewritten)
        self._findings.written -= rewritten

    def _read(self, text: str, scope: Scope, *, in_file: bool) -> None:
        from .shell import Shell  # Only shell text needs the parser.

        Shell(self, scope, in_file).read(text)

    def _interpreter(self, name: str, arguments: list[str], scope: Scope) -> None:
        """Its code is not read, and what that imports may be in the project."""
        self._other(arguments, scope)
        options, rest = INTERPRETERS[name], [*arguments]
        while rest and known(rest[0]).startswith("-") and rest[0] != "-":
            option = rest.pop(0)
            if re.fullmatch(options.inline, option) and rest:
                known(rest[0])
                return
            if option in ("--version", "--help") or re.fullmatch(options.scriptless, option):
                return
            if re.fullmatch(options.valued, option) and rest:
                self._findings.run |= dict.fromkeys(scope.files(known(rest.pop(0))))
        if not rest or rest[0] == "-":
            raise Unresolved(f"{name} would run whatever reaches its input")
        self._findings.run |= dict.fromkeys(self._existing(rest[0], scope))

    def _awk(self, arguments: list[str], scope: Scope) -> None:
        try:
            options, rest = getopt.getopt(arguments, "F:v:f:W:")
        except getopt.GetoptError:
            self._other(arguments, scope)
            return
        scripts = [path for option, name in options if option == "-f" for path in self._existing(name, scope)]
        self._findings.run |= dict.fromkeys(scripts)
        texts = [read_start(path, LONGEST_SCRIPT_BYTES).decode(errors="replace") for path in scripts] or rest[:1]
        if any(programs.AWK_RUNS_COMMANDS.search(programs.AWK_LITERALS.sub("", known(text))) for text in texts):
            if not scripts:
                raise Unresolved("its awk program starts commands")
            self._other(arguments, scope)

    def _find_command(self, arguments: list[str], scope: Scope) -> None:
        self._findings.runs_project_code |= _matches("find", arguments)
        for place, word in enumerate(arguments):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                command = [*takewhile(lambda each: each != ";", arguments[place + 1 :])]
                inner = scope.child()
                inner.folders = [UNKNOWN] if word.endswith("dir") else inner.folders
                self.run([UNKNOWN + each if "{}" in each else each for each in command or [UNKNOWN]], inner)

    def _other(self, arguments: list[str], scope: Scope) -> None:
        self._findings.runs_project_code = True
        self._pin_named_scripts(arguments, scope)

    def _pin_named_scripts(self, arguments: list[str], scope: Scope) -> None:
        """Where it is not known what a program runs, any script that its arguments mention may be run."""
        words = [word for word in arguments if is_known(word)]
        names = [name for word in words for name in re.findall(r"[\w./~@+-]+", word)]
        for before, name in [*pairwise(["", *words]), *pairwise(["", *names])]:
            for path in scope.files(re.sub(r"^~(?=/)", lambda _: scope.value("HOME"), name)):
                is_script = path.endswith(programs.SCRIPT_SUFFIXES) or is_executable(path)
                is_script = is_script or programs.runs_text(family(before)) or read_start(path, 2) == b"#!"
                if is_script and os.path.dirname(path) not in SYSTEM_FOLDERS:
                    self._findings.run[path] = None

    def _existing(self, name: str, scope: Scope) -> list[str]:
        if paths := [path for path in scope.paths(name) if is_file(path)]:
            return paths
        raise Unresolved(f"it runs {shown(name)}, which is not a file now")


def _matches(tool: str, arguments: list[str]) -> bool:
    return bool(TOOLS[tool] and re.search(TOOLS[tool], "\n".join(arguments), re.MULTILINE))
