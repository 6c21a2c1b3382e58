"""Parse shell text, and give the value of a word where that can be known without running anything."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ...scheduler.errors import shown
from .scope import UNKNOWN, Scope, Unresolved, is_known

_BASH = Language(tree_sitter_bash.language())
_SUBSTITUTION = re.compile(r"`|[$<>]\(|\$\[")
_SPLITS_A_WORD = re.compile(r"[\r\v\f\0]|[^\s\\]\\\n\S")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?:\[0\])?\}")
_OWN_FOLDER = re.compile(r'\$\(dirname (?:-- )?"?(\$0|\$\{0\}|\$\{BASH_SOURCE(\[0\])?\})"?\)')
_ABSOLUTE = re.compile(r'\$\(cd (?:-- )?"?(.*?)"? *(?:&&|;) *pwd\)')


def parse(text: str) -> Node:
    return Parser(_BASH).parse(text.encode(errors="replace")).root_node


def source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def unreadable(node: Node) -> Unresolved:
    return Unresolved(f"the shell syntax of {shown(source(node))} cannot be followed")


def check_reading(node: Node) -> None:
    """The parser is made for editors, so it forgives. Accept a node only where every shell would read it alike."""
    text, kind = source(node), node.type
    bare = _ESCAPE.sub("_", text)
    if node.is_error or node.is_missing:
        doubtful = True
    elif kind in ("word", "number", "variable_name", "test_operator"):
        doubtful = bool(re.search(r"""[\s;&|<>()`'"]|\$[\w{\[]""", bare))
    elif kind in ("string_content", "regex", "extglob_pattern"):
        doubtful = bool(re.search(r"`|\$[({\[]", bare) or (kind != "string_content" and re.search(r"[;&<>\s]", bare)))
    elif kind == "expansion":
        doubtful = bool(_SUBSTITUTION.search(text) or re.search(r"""^\$\{[!(\s|]|@P|=|['\\]|\[(?![0@*]\])""", text))
    elif kind == "ansi_c_string":
        doubtful = "\\'" in text
    elif kind == "heredoc_body":
        start = next(each for each in (node.parent or node).children if each.type == "heredoc_start")
        doubtful = source(start)[0] not in "'\"\\" and bool(_SUBSTITUTION.search(text) or "\\\n" in text)
    elif kind in ("string", "raw_string", "comment"):
        doubtful = False
    else:
        doubtful = any(_misreads_gap(node, gap, after) for gap, after in _gaps(node))
    if doubtful or (kind == "program" and (node.has_error or _SPLITS_A_WORD.search(text))):
        raise unreadable(node)


def _gaps(node: Node) -> Iterator[tuple[bytes, Node]]:
    text = node.text or b""
    for before, after in pairwise(node.children):
        yield text[before.end_byte - node.start_byte : after.start_byte - node.start_byte], after


def _misreads_gap(node: Node, gap: bytes, after: Node) -> bool:
    joined = gap.replace(b"\\\n", b"")
    if joined.strip(b" \t\n") or (gap and not joined):
        return True
    if after.type == "comment":
        return not joined and source(after.prev_sibling or after) not in (";", "&", "(")
    if node.type in ("command", "declaration_command", "unset_command"):
        return b"\n" in joined or (not joined and not after.type.endswith("_redirect"))
    return b"\n" in joined and node.type in ("file_redirect", "herestring_redirect", "redirected_statement")


def value(node: Node, scope: Scope) -> str:
    text = _value(node, scope, quoted=False)
    first = source(node.children[0] if node.type == "concatenation" else node)
    if first.startswith("~"):
        at_home = first.startswith("~/") or source(node) == "~"
        text = scope.value("HOME") + text[1:] if at_home else UNKNOWN
    return text if is_known(text) else UNKNOWN + source(node)


def _value(node: Node, scope: Scope, quoted: bool) -> str:
    text = source(node)
    match node.type:
        case "word" | "number" | "variable_name":
            is_pattern = text != "[" and re.search(r"[*?\[]|^=.", _ESCAPE.sub("_", text))
            return UNKNOWN if is_pattern else _ESCAPE.sub(r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "concatenation":
            expands = re.search(r"\{.*(,|\.\.).*\}", "".join(source(n) for n in node.children if n.type == "word"))
            return UNKNOWN if expands else "".join(_value(each, scope, quoted) for each in node.children)
        case "string":
            return _string(node, scope)
        case "simple_expansion" | "expansion" | "command_substitution":
            found = _expanded(text, scope)
            # Outside quotes, a value is split into words and matched against file names.
            return found if quoted or re.fullmatch(r"[^\s*?\[]+", found) else UNKNOWN
        case _:
            return UNKNOWN


def _string(node: Node, scope: Scope) -> str:
    text, position, result = node.text or b"", 1, ""
    for part in node.named_children:
        if part.type != "string_content":
            # The parser counts the blanks before a `$` as part of what follows.
            blanks = len(source(part)) - len(source(part).lstrip())
            result += _literal(text[position : part.start_byte - node.start_byte + blanks])
            result += _expanded(source(part).lstrip(), scope)
            position = part.end_byte - node.start_byte
    return result + _literal(text[position:-1])


def _literal(quoted: bytes) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', lambda escape: escape[1] or "", quoted.decode(errors="replace"))


def _expanded(text: str, scope: Scope) -> str:
    """A variable, or one of the usual ways in which a script finds its own folder."""
    if variable := _VARIABLE.fullmatch(text):
        name = variable[1] or variable[2]
        return scope.value("0" if name == "BASH_SOURCE" else name)
    if _OWN_FOLDER.fullmatch(text) and is_known(script := scope.value("0")):
        return os.path.dirname(script) or "."
    if (absolute := _ABSOLUTE.fullmatch(text)) and _OWN_FOLDER.fullmatch(absolute[1]):
        return _expanded(absolute[1], scope)
    return scope.value("PWD") if text == "$(pwd)" else UNKNOWN
