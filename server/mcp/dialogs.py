"""Fit a request into a host's dialog. A dialog that would hide any of it is not opened."""

import os
import textwrap
import unicodedata
from typing import Any, NamedTuple

from ...scheduler.access.approval_wording import PINNED
from ...scheduler.store.content import Content, Part
from ...scheduler.text import printable

USUAL_WINDOW = os.terminal_size((80, 24))
# Measured on Claude Code 2.1.358: it shows four lines, or three and a count, and cuts each at the window's edge.
CLAUDE_LINES, CLAUDE_MARGIN = 4, 6
CLAUDE_DESCRIPTION_MARGIN = 20  # A field's description is one more line.
CLAUDE_FEWEST_COLUMNS, CLAUDE_FEWEST_ROWS = 40, 16
# Codex 0.177.4 wraps, and drops what is below the window without a mark. Its daemon starts us, so the window's size
# is unknown: this is what it shows in one of 50 by 24.
CODEX_LINES, CODEX_WIDTH = 15, 44
# How other clients draw a message is unknown. A long request is easier to read elsewhere, even if they show it all.
OTHER_LINES, OTHER_WIDTH = 40, 100


class Dialog(NamedTuple):
    message: str
    form: dict[str, Any]


def dialog_for(content: Content, client: str) -> Dialog | None:
    if not content.whole:
        return None
    if client == "claude-code":
        return _for_claude(content, window_size())
    most, width = (CODEX_LINES, CODEX_WIDTH) if client == "codex-mcp-client" else (OTHER_LINES, OTHER_WIDTH)
    for lines in _wordings(content):
        if sum(_rows(line, width) for line in lines) <= most:
            # Without a default, Codex selects True. Without any field, it accepts on the user's behalf.
            return Dialog("\n".join(lines), _form(default=False) | {"required": ["approve"]})
    return None


def window_size() -> os.terminal_size:
    """A host that runs in a terminal shares it with the servers that it starts."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            size = os.get_terminal_size(terminal.fileno())
    except OSError:
        return USUAL_WINDOW
    return size if size.columns else USUAL_WINDOW


def _for_claude(content: Content, window: os.terminal_size) -> Dialog | None:
    """The field is optional and unset, so Enter, Enter neither approves nor declines: the request goes on waiting."""
    width = window.columns - CLAUDE_MARGIN
    if window.lines < CLAUDE_FEWEST_ROWS or window.columns < CLAUDE_FEWEST_COLUMNS:
        return None
    for lines in _wordings(content):
        rows = [row for line in lines for row in _wrap(line, width)]
        message, below = rows[:CLAUDE_LINES], rows[CLAUDE_LINES:]
        fits_below = len(below) <= 1 and all(_cells(row) <= window.columns - CLAUDE_DESCRIPTION_MARGIN for row in below)
        if fits_below and all(_cells(row) <= width for row in message):
            return Dialog("\n".join(message), _form(description=below[0].strip()) if below else _form())
    return None


def _wordings(content: Content) -> list[list[str]]:
    """All of the request; then, for a small dialog, all that approving allows."""
    return [
        [printable(content.title), *(line for part in parts for line in _lines(part))]
        for parts in (content.parts, [part for part in content.parts if part.label != PINNED])
    ]


def _lines(part: Part) -> list[str]:
    """A part's later lines are marked, so that none can pass for another part."""
    first, *later = part.text.split("\n")
    start = f"{part.label} $ ".lstrip() if part.type == "command" else f"{part.label}: " if part.label else ""
    return [printable(line) for line in (start + first, *(f"> {line}" if start else line for line in later))]


def _form(**field: object) -> dict[str, Any]:
    return {"type": "object", "properties": {"approve": {"type": "boolean", "title": "Approve", **field}}}


def _wrap(line: str, width: int) -> list[str]:
    """Only between words, so that a path is never split. A later row is indented, and cannot pass for a new line."""
    return textwrap.wrap(line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False) or [""]


def _rows(line: str, width: int) -> int:
    return sum(max(1, -(-_cells(row) // width)) for row in _wrap(line, width))


def _cells(text: str) -> int:
    """At most: terminals differ on which characters outside ASCII take two cells."""
    return sum(1 if each.isascii() or unicodedata.east_asian_width(each) in ("Na", "H") else 2 for each in text)
