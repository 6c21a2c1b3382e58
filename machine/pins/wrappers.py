"""Programs that start another, such as `env`, `timeout` and `xargs`."""

import getopt
import re
import shlex

from ...scheduler.errors import shown
from .programs import SYSTEM_FOLDERS, WRAPPERS
from .scope import UNKNOWN, Scope, Unresolved, known


def unwrap(name: str, arguments: list[str], scope: Scope) -> list[str]:
    """The command that a wrapper starts, if any. `scope` becomes that command's."""
    wrapper = WRAPPERS[name]
    try:
        pairs, rest = getopt.getopt(arguments, wrapper.short, wrapper.long.split())
    except getopt.GetoptError as error:
        raise Unresolved(f"the option {shown(error.opt)} of {name} cannot be followed") from None
    options = {option: known(given) for option, given in pairs}
    command = rest[len([*map(known, rest[: wrapper.operands])]) :]
    if name == "env":
        command = _apply_env(pairs, command, scope)
    elif name in ("sudo", "doas"):
        scope.environ, scope.variables = {"PATH": f"/usr/local/bin:{':'.join(SYSTEM_FOLDERS)}"}, {}
        command = _apply_env([], command, scope)
    elif name == "xargs" and "-I" in options:
        command = [UNKNOWN + word if options["-I"] in word else word for word in command]
    elif name == "xargs" and command:
        command.append(f"{UNKNOWN}the input of xargs")
    elif name == "flock" and command[:1] in (["-c"], ["--command"]):
        command = ["/bin/sh", "-c", *command[1:]]
    elif name == "watch" and not options.keys() & {"-x", "--exec"}:
        command = ["/bin/sh", "-c", " ".join(map(known, command))]
    return command


def _apply_env(options: list[tuple[str, str]], command: list[str], scope: Scope) -> list[str]:
    for option, given in [*options, *([("-i", "")] if command[:1] == ["-"] else [])]:
        if option in ("-i", "--ignore-environment"):
            scope.environ, scope.variables = {}, {}
        elif option in ("-u", "--unset"):
            scope.assign(given)
        elif option in ("-C", "--chdir"):
            scope.enter(given)
        elif option in ("-S", "--split-string"):
            if re.search(r"""[$\\#'"]|^\s*-""", given):
                raise Unresolved(f"env -S {shown(given)} cannot be followed")
            command = [*shlex.split(given), *command]
    command = command[command[:1] == ["-"] :]
    while command and "=" in known(command[0]):
        scope.assign(command.pop(0).partition("=")[0])
    return command
