"""Find every command in shell text, and follow what the shell itself does: `cd`, variables, `source`, `eval`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from tree_sitter import Node

from ...scheduler.errors import shown
from .scope import UNKNOWN, Scope, Unresolved, known
from .words import check_reading, parse, source, unreadable, value

MOST_STEPS = 20_000
MOST_DEPTH = 100

_HARMLESS = re.compile(
    r"[:\[]|break|continue|echo|exit|false|kill|printf|pwd|return|set|shift|test|true|type|umask|wait"
)
_OBSCURING = re.compile(
    r"alias|builtin|coproc|declare|enable|export|fc|hash|local|mapfile|readarray|readonly|typeset|unset"
    # A keyword is seen as a command only where the parser has misread the text.
    r"|[!{}]|case|do|done|elif|else|esac|fi|for|function|if|select|then|until|while"
)


class Commands(Protocol):
    def find(self, name: str, scope: Scope) -> list[str]: ...

    def run(self, words: list[str], scope: Scope) -> None: ...

    def source(self, name: str, scope: Scope) -> None: ...


@dataclass(frozen=True)
class Shell:
    commands: Commands
    scope: Scope
    in_file: bool
    """A pinned file may hold anything. What cannot be followed there counts as project code, and is not refused."""
    depth: int = 0

    def read(self, text: str, *, always_runs: bool = True) -> None:
        root = parse(text)
        self._attempt(lambda: check_reading(root))
        for node in root.children:
            in_background = node.next_sibling is not None and node.next_sibling.type == "&"
            self._visit(node, certain=always_runs and not in_background)

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Unresolved:
            if not self.in_file:
                raise
            self.scope.findings.runs_project_code = True

    def _visit(self, node: Node, *, certain: bool = False) -> None:
        """`certain`: all that comes later runs after this node, in the same process."""
        if node.is_named:
            self._attempt(lambda: replace(self, depth=self.depth + 1)._follow(node, certain))

    def _visit_children(self, node: Node) -> None:
        for child in node.children:
            self._visit(child)

    def _follow(self, node: Node, certain: bool) -> None:
        scope, text = self.scope, source(node)
        scope.findings.steps += 1
        if scope.findings.steps > MOST_STEPS or self.depth > MOST_DEPTH:
            raise Unresolved("it is nested too deeply")
        check_reading(node)
        match node.type:
            case "command":
                self._command(node)
            case "variable_assignment":
                self._assignment(node, certain)
            case "declaration_command" | "unset_command":
                self._declaration(node, certain)
            case "command_substitution" if text.lstrip().startswith(("`", "$`")):
                if re.search(r"[`\\]", inner := text.partition("`")[2][:-1]):
                    raise unreadable(node)
                replace(self, scope=scope.subshell()).read(inner, always_runs=False)
            case "subshell" | "command_substitution" | "process_substitution":
                replace(self, scope=scope.subshell())._visit_children(node)
            case "for_statement" | "while_statement":
                self._loop(node)
            case "function_definition":
                replace(self, scope=scope.subshell())._visit_children(node)
                scope.functions.setdefault(source(node.named_children[0]), []).append(node)
            case "file_redirect":
                self._redirect(node)
            case "heredoc_redirect" if node.child_by_field_name("argument"):
                raise unreadable(node)
            case "test_command":
                # Outside bash's `[[`, these operators are the shell's, although the parser gives them to the test.
                operators = re.search(r"[&|;<>\n]", re.sub(r"""'[^']*'|"[^"]*"|\$\([^()]*\)""", "", text))
                if operators and not (scope.is_bash and text.startswith("[[")):
                    raise unreadable(node)
                self._visit_children(node)
            case "arithmetic_expansion" | "c_style_for_statement" | "compound_statement" if not text.startswith("{"):
                self._arithmetic(node)
            case "expansion" | "heredoc_body":
                pass  # `check_reading` has found no command in it.
            case _:
                self._visit_children(node)

    def _loop(self, node: Node) -> None:
        if variable := node.child_by_field_name("variable"):
            self.scope.assign(source(variable))
        before = None
        while before != (now := ([*self.scope.folders], {**self.scope.variables}, {*self.scope.functions})):
            before = now
            self._visit_children(node)

    def _arithmetic(self, node: Node) -> None:
        text = source(node).lstrip()
        if not text.startswith("$") and not self.scope.is_bash:
            raise unreadable(node)  # To sh, `((` opens two subshells.
        for name in re.findall(r"(\w+)\s*(?:[-+*/%]?=(?!=)|\+\+|--)", text):
            self.scope.assign(name)
        # Bash evaluates a variable's text here, and with it any command in an array index.
        self.scope.findings.runs_project_code |= self.scope.is_bash and bool(re.search(r"[a-zA-Z_]", text))
        self._loop(node)

    def _assignment(self, node: Node, certain: bool) -> None:
        self._visit_children(node)
        name, given = source(node.children[0]), node.child_by_field_name("value")
        command = node.parent.child_by_field_name("name") if node.parent else None
        if not (name == "IFS" and command and source(command) == "read"):
            is_plain = certain and given and node.children[1].type == "=" and "~" not in source(given)[1:]
            self.scope.assign(name, value(given, self.scope) if given and is_plain else UNKNOWN)

    def _declaration(self, node: Node, certain: bool) -> None:
        for child in node.named_children:
            self._visit(child, certain=certain and node.children[0].type in ("export", "readonly"))
            if child.type != "variable_assignment" and not re.fullmatch(r"-[afrvx]+", source(child)):
                self.scope.assign(value(child, self.scope))

    def _redirect(self, node: Node) -> None:
        self._visit_children(node)
        target, *more = node.children_by_field_name("destination") or [None]
        operator = next(child.type for child in node.children if not child.is_named)
        if more or (target and operator.endswith("-")):
            # The parser takes the rest of a command's arguments for more targets.
            raise Unresolved(f"{shown(source(node))} has arguments after a redirection")
        if target and ">" in operator:
            self.scope.write(value(target, self.scope))

    def _command(self, node: Node) -> None:
        self._visit_children(node)
        if not (name := node.child_by_field_name("name")) or not name.children:
            raise unreadable(node)
        if any(source(each).startswith("&>") for each in node.children):
            raise unreadable(node)  # To sh, `&>` ends a command.
        words = [value(each, self.scope) for each in (name.children[0], *node.children_by_field_name("argument"))]
        for function in [*self.scope.functions.get(words[0], [])]:
            self._visit_children(function)
        self._run(words)

    def _run(self, words: list[str]) -> None:
        scope, name, arguments = self.scope, known(words[0]), words[1:]
        match name, arguments:
            case "cd" | "pushd", _:
                folders = [each for each in arguments if each not in ("-L", "-P", "--")] or [scope.value("HOME")]
                scope.enter(folders[0] if len(folders) == 1 and not folders[0].startswith(("-", "+")) else UNKNOWN)
            case "." | "source", [script, *_]:
                self.commands.source(script, scope)
            case "eval", _:
                self.read(" ".join(map(known, arguments)), always_runs=False)
            case "trap", [action, *_]:
                later = replace(scope.subshell(), folders=[UNKNOWN], variables={"HOME": scope.value("HOME")})
                replace(self, scope=later).read("" if action == "-" else known(action), always_runs=False)
                if len(later.variables) > 1 or re.search(r"\b(cd|pushd)\b", action):
                    raise Unresolved(f"the trap {shown(action)} changes the shell at an unknown time")
            case ("command", ["-v" | "-V", *_]) | ("popd" | "exec", []):
                pass
            case ("command" | "exec" | "time", ["--" | "-p", _, *_]):
                self._run(arguments[1:])
            case "command" | "exec" | "time", [first, *_]:
                if first.startswith("-") or "=" in first:
                    raise Unresolved(f"{shown(f'{name} {known(first)}')} cannot be followed")
                self._run(arguments)
            case ("read" | "getopts", _) | ("printf", ["-v", *_]):
                for each in arguments[1:2] if name != "read" else arguments:
                    if each.isidentifier() or "[" in known(each):
                        scope.assign(each)
            case _ if _OBSCURING.fullmatch(name):
                raise Unresolved(f"{shown(name)} cannot be followed there")
            case _ if _HARMLESS.fullmatch(name):
                pass
            case _ if name in scope.functions and not self.commands.find(name, scope):
                pass  # Otherwise the program counts too: the function may be defined in a branch that is not taken.
            case _:
                self.commands.run(words, scope.child())
