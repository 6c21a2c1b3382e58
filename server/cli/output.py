"""Tables for people and JSON for programs."""

import json
import sys
from collections.abc import Iterable, Sequence

from ...scheduler.text import printable


def to_the_second(iso_time: str | None) -> str:
    return f"{iso_time[:10]} {iso_time[11:19]}{iso_time[-6:]}" if iso_time else "-"


def print_json(data: object) -> None:
    print(json.dumps(data))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str = "") -> None:
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    if not cells:
        print(if_empty)
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (headings, *cells))
    print("\n".join(lines))


def report(as_json: bool, data: object, *lines: str) -> None:
    if as_json:
        print_json(data)
    else:
        print("\n".join(map(printable, lines)))


def ask(question: str) -> bool:
    """Anything but a person typing yes at a terminal means no."""
    try:
        return sys.stdin.isatty() and input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
