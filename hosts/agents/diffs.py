"""Turn the edits in a request into one unified diff for each file.

ACP's `oldText` and `newText` are a whole file for some agents and a fragment for others, and Claude gives no
`oldText` when it overwrites a file. So each edit is laid over the file as it is now.
"""

import difflib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...machine.jsonc import look_up
from ...scheduler.store.content import Part
from .message import Message

LONGEST_FILE_BYTES = 16 * 1024 * 1024
_NO_FILE = "/dev/null"


def text_of(path: Path) -> str | None:
    """None unless it is an ordinary file of text. Reading a pipe or a device might never end."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= LONGEST_FILE_BYTES:
            return path.read_bytes().decode()
    return None


def name_of(path: Path, folder: str) -> str:
    """Where a write to `path` really lands: relative inside the run's folder, and absolute outside it."""
    with suppress(ValueError):
        path = Path(os.path.realpath(path))
        return str(path.relative_to(os.path.realpath(folder)))
    return str(path)


def file_diff(path: Path, edits: list[Message], folder: str, moved_from: Path | None = None) -> Part:
    source = moved_from or path
    name, old_name = name_of(path, folder), name_of(source, folder)
    label = f"{old_name}, moved to {name}" if moved_from else name
    before = text_of(source)
    if not os.path.exists(source):
        old_name = _NO_FILE
    elif before is None and not edits[0].get("oldText"):
        label += " (replaces what is there now, which cannot be shown as text)"
    if any(look_up(edit, ("_meta", "kind")) == "delete" for edit in edits):
        name, label = _NO_FILE, f"{label} (deleted)"
    after = _edited(before or "", edits)
    if after is None:
        label += " (the agent does not say where in the file, so lines are counted from each change)"
        changes = [(edit.get("oldText") or "", edit["newText"]) for edit in edits]
        hunks = [line for old, new in changes for line in _hunks(old, new, context=len(old))]
    else:
        hunks = _hunks(before or "", after, context=3)
    header = "".join(f"{sign} {each.replace(chr(10), ' ')}\n" for sign, each in (("---", old_name), ("+++", name)))
    return Part("diff", header + "".join(hunks), label)


def _edited(text: str, edits: list[Message]) -> str | None:
    """None if some edit does not fit exactly one place."""
    for edit in edits:
        old, new = edit.get("oldText"), edit["newText"]
        if not old:
            # With no old text, it writes the whole file. Only a file's first edit can mean that.
            if edit is not edits[0]:
                return None
            text = text if look_up(edit, ("_meta", "kind")) == "update" and not new else new
        elif old in text and (edit.get("everywhere") or text.find(old) == text.rfind(old)):
            text = text.replace(old, new)
        else:
            return None
    return text


def _hunks(old: str, new: str, context: int) -> Iterator[str]:
    # Not `splitlines`, which also breaks at characters that a diff's reader does not.
    old_lines, new_lines = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    for line in list(difflib.unified_diff(old_lines, new_lines, n=context))[2:]:
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
