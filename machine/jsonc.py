"""Read and edit hosts' settings: JSON that may have comments and trailing commas.

An edit replaces only the span of one value, so the user's comments, order and spacing stay as they are.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

_BLANK = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_DECODER = json.JSONDecoder()

Key = str | int


@dataclass
class _Node:
    start: int
    end: int
    value: Any
    children: dict[Key, "_Node"] = field(default_factory=dict[Key, "_Node"])
    entry_start: int = 0
    """Where its key begins, inside an object."""
    comma: int | None = None


def parse(text: str) -> Any:
    """Raises `json.JSONDecodeError`, which names the line."""
    return _parse_document(text).value


def read_leniently(path: Path) -> dict[str, Any]:
    """A file's top-level object, or an empty one if it is missing or unreadable."""
    with suppress(OSError, ValueError, RecursionError):
        text = path.read_text(encoding="utf-8-sig")
        try:
            value = json.loads(text)  # Many times quicker, and nearly always enough.
        except ValueError:
            value = parse(text)
        if isinstance(value, dict):
            return cast(dict[str, Any], value)
    return {}


def look_up(value: Any, path: Sequence[Key]) -> Any:
    """The value at `path` in parsed settings, or None."""
    for key in path:
        value = cast(dict[Key, Any], value).get(key) if isinstance(value, dict) else None
    return value


def put(text: str, path: Sequence[Key], value: object) -> str:
    """Set the value at `path`, creating objects on the way. An index one past a list's end appends."""
    node = _parse_document(text)
    for depth, key in enumerate(path):
        if not isinstance(node.value, list if isinstance(key, int) else dict):
            raise ValueError(f"{'.'.join(map(str, path[:depth])) or 'its top level'} has an unexpected type")
        if key not in node.children:
            for outer in reversed(path[depth + 1 :]):
                value = [value] if isinstance(outer, int) else {outer: value}
            return _append(text, node, key, value)
        node = node.children[key]
    if node.value == value:
        return text
    return text[: node.start] + _format(text, value, _indent_at(text, node.entry_start)) + text[node.end :]


def has_comment(text: str, path: Sequence[Key]) -> bool:
    """Whether the value at `path`, which must exist, has a comment inside it."""
    node = _parse_document(text)
    for key in path:
        node = node.children[key]
    return "/" in _STRING.sub("", text[node.start : node.end])


def remove(text: str, path: Sequence[Key]) -> str:
    """Take out the value at `path`, if it is there."""
    parent = node = _parse_document(text)
    for key in path:
        if key not in node.children:
            return text
        parent, node = node, node.children[key]
    if node.comma is not None:
        text = text[: node.comma] + text[node.comma + 1 :]
    start = len(text[: node.entry_start].rstrip(" \t"))
    rest = text[node.end :]
    if rest.lstrip(" \t").startswith(("\n", "\r")):
        start = len(text[:start].removesuffix("\n").removesuffix("\r"))
    text = text[:start] + rest
    siblings = [other for other in parent.children.values() if other is not node]
    if node.comma is None and siblings and (comma := siblings[-1].comma) is not None:
        return text[:comma] + text[comma + 1 :]
    if not siblings:
        return text[: parent.start + 1] + re.sub(r"^\s*(?=[}\]])", "", text[parent.start + 1 :])
    return text


def _append(text: str, parent: _Node, key: Key, value: object) -> str:
    newline, outer = _newline(text), _indent_at(text, parent.start)
    last = max(parent.children.values(), key=lambda child: child.end, default=None)
    on_own_line = last and "\n" in text[parent.start : last.entry_start]
    indent = _indent_at(text, last.entry_start) if last and on_own_line else outer + _indent_step(text)
    label = "" if isinstance(key, int) else f"{json.dumps(key)}: "
    shares_its_line = re.match(r'[ \t,]*["}\]]', text[parent.end :])
    if "\n" not in text[parent.start : parent.end] and (last.comma is None if last else shares_its_line):
        # One line stays one line, so that taking the entry out again restores it.
        at, comma = (last.end, ", ") if last else (parent.start + 1, "")
        return f"{text[:at]}{comma}{label}{json.dumps(value, ensure_ascii=False)}{text[at:]}"
    entry = label + _format(text, value, indent)
    before = text[: parent.end - 1].rstrip()
    closing = (
        text[len(before) :] if "\n" in text[len(before) : parent.end] else newline + outer + text[parent.end - 1 :]
    )
    if last and last.comma is None:
        before = f"{before[: last.end]},{before[last.end :]}"
    trailing_comma = "," if last and last.comma is not None else ""
    return f"{before}{newline}{indent}{entry}{trailing_comma}{closing}"


def _format(text: str, value: object, indent: str) -> str:
    return json.dumps(value, indent=_indent_step(text), ensure_ascii=False).replace("\n", _newline(text) + indent)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent_step(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _skip(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position


def is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def _parse_document(text: str) -> _Node:
    root = _parse_value(text, _skip(text, 0))
    if (end := _skip(text, root.end)) != len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _parse_value(text: str, start: int) -> _Node:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        value, end = _DECODER.raw_decode(text, start)
        return _Node(start, end, value)
    children: dict[Key, _Node] = {}
    position = _skip(text, start + 1)
    while not text.startswith(closer, position):
        key: Key = len(children)
        entry_start = position
        if closer == "}":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip(text, position)
            if not isinstance(key, str) or not text.startswith(":", position):
                raise json.JSONDecodeError("Expecting a quoted key and ':'", text, entry_start)
            if key in children:
                raise json.JSONDecodeError(f"The key {key!r} appears twice", text, entry_start)
            position = _skip(text, position + 1)
        child = children[key] = _parse_value(text, position)
        child.entry_start, position = entry_start, _skip(text, child.end)
        if text.startswith(",", position):
            child.comma, position = position, _skip(text, position + 1)
        elif not text.startswith(closer, position):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
    values = {key: child.value for key, child in children.items()}
    return _Node(start, position + 1, values if closer == "}" else list(values.values()), children)
