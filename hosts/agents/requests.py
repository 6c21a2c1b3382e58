"""Turn an ACP permission request into what a person is shown. Whatever has no better form is shown as text."""

import json
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from ...machine.jsonc import look_up
from ...scheduler.store.content import Content, Part
from .diffs import file_diff, name_of
from .message import Message

LONGEST_TITLE = 100
_CHANGES_FILES = ("edit", "delete", "move")


@dataclass
class Request:
    """A tool call that waits for permission. An agent's profile first corrects it for that agent's habits."""

    id: str
    title: str
    kind: str | None
    folder: str
    arguments: Message
    edits: list[Message]
    """ACP's diffs. One with `everywhere` replaces every match."""
    paths: list[str]
    """The files that it says it touches."""
    notes: list[str]
    meta: Any
    ready: list[Part] = field(default_factory=list[Part])
    """Parts that the profile has made itself."""
    missing: str = ""
    """What the agent has not told us."""

    @classmethod
    def of(cls, call: Message, folder: str) -> "Request":
        given = call.get("rawInput")
        arguments = dict(cast(Message, given)) if isinstance(given, dict) else {"input": given} if given else {}
        edits: list[Message] = []
        notes: list[str] = []
        for block in _listed(call.get("content")):
            match block:
                case {"type": "diff", "path": str(), "newText": str()} if isinstance(block.get("oldText") or "", str):
                    edits.append(dict(block))
                case {"type": "content", "content": {"type": "text", "text": str(text)}}:
                    notes.append(text)
                case {"type": "terminal"}:
                    pass  # Where its output will go.
                case _:
                    notes.append(_as_text(block))
        paths = [_as_text(look_up(place, ("path",)) or place) for place in _listed(call.get("locations"))]
        title = _as_text(call.get("title") or "")
        call_id, kind = str(call.get("toolCallId")), call.get("kind")
        return cls(call_id, title, kind, folder, arguments, edits, paths, notes, call.get("_meta"))

    def content(self) -> Content:
        """Reads the files that it would change, so it blocks."""
        arguments = dict(self.arguments)
        command = self._command(arguments)
        parts = [*command, *self.ready]
        diffs, other_paths = self._diffs()
        parts += diffs
        if self.kind == "switch_mode" and isinstance(arguments.get("plan"), str):
            parts.append(Part("plan", arguments.pop("plan")))
        shown = {part.text for part in parts}
        title = "Run a command" if command else self.title
        if not title or "\n" in title or len(title) > LONGEST_TITLE:
            title = "Edit files" if diffs else "Use a tool"
        if self.title and self.title not in (title, *shown):
            parts.append(Part("text", self.title))
        in_diffs = [edit.get(key) for edit in self.edits for key in ("path", "oldText", "newText")]
        parts += [Part("text", _as_text(value), name) for name, value in arguments.items() if value not in in_diffs]
        shown |= {part.text for part in parts} | {part.label for part in command}
        parts += [Part("text", note) for note in self.notes if note not in shown]
        parts += [Part("text", path, "path") for path in other_paths if path not in shown]
        if missing := self.missing or self._untold(other_paths):
            parts.append(Part("text", f"The agent did not say {missing}.", "missing"))
        return Content(title, tuple(parts), whole=not missing)

    def _command(self, arguments: Message) -> list[Part]:
        """Takes the command and its folder out of `arguments`."""
        command = arguments.get("command")
        if self.kind not in ("execute", None) or not command or not isinstance(command, str | list):
            return []
        text = command if isinstance(command, str) else shlex.join(map(_as_text, _listed(command)))
        del arguments["command"]
        key = next((key for key in ("workdir", "cwd") if isinstance(arguments.get(key), str)), "")
        return [Part("command", text, str(Path(self.folder, arguments.pop(key) if key else "")))]

    def _diffs(self) -> tuple[list[Part], list[str]]:
        """Also returns the paths that no diff accounts for."""
        by_file: dict[Path, list[Message]] = {}
        for edit in self.edits:
            by_file.setdefault(Path(self.folder, edit["path"]), []).append(edit)
        paths = [Path(self.folder, path) for path in self.paths]
        others = [path for path in paths if path not in by_file]
        parts: list[Part] = []
        for path, edits in by_file.items():
            # A move comes as a change to a file that is not there yet, listed right after its old path.
            is_change = edits[0].get("oldText") or look_up(edits[0], ("_meta", "kind")) == "update"
            previous = paths[paths.index(path) - 1] if path in paths[1:] else None
            moved_from = previous if is_change and previous in others and not os.path.lexists(path) else None
            others = [other for other in others if other != moved_from]
            parts.append(file_diff(path, edits, self.folder, moved_from))
        return parts, [str(path) for path in others]

    def _untold(self, other_paths: list[str]) -> str:
        if self.arguments or self.ready:
            return ""
        if self.kind == "execute":
            return "which command it would run"
        if self.kind in _CHANGES_FILES and other_paths and (self.kind == "edit" or self.edits):
            return f"what it would do to {', '.join(name_of(Path(path), self.folder) for path in other_paths)}"
        if self.kind in _CHANGES_FILES and not (self.edits or other_paths):
            return "what it would change"
        return "" if self.title or self.notes or self.edits else "what it would do"


def _listed(value: Any) -> list[Any]:
    return cast(list[Any], value) if isinstance(value, list) else [value] if value else []


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
