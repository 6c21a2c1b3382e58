"""Changes to a host's files. They are worked out first, then shown, then made."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

from ..scheduler.errors import Refusal
from . import jsonc

BOM = "\ufeff"
COMMAND_SECONDS = 120


class Change(Protocol):
    def describe(self) -> list[str]:
        """Empty if there is nothing to do."""
        ...

    def apply(self) -> None: ...


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self._original = self._read()
        self.text = None if self._original is None else self._original.removeprefix(BOM)
        """None when the file is absent."""

    def _read(self) -> str | None:
        try:
            return self.path.read_bytes().decode()
        except FileNotFoundError:
            return None
        except UnicodeDecodeError:
            raise self.unusable("it is not UTF-8 text") from None
        except OSError as error:
            raise self.unusable(error.strerror) from None

    def unusable(self, why: object) -> Refusal:
        return Refusal(f"{self.path} was left alone: {why}. Fix it and run this again.")

    def describe(self) -> list[str]:
        if self.text == (self._original and self._original.removeprefix(BOM)):
            return []
        verb = "create" if self._original is None else "delete" if self.text is None else "edit"
        return [f"{verb} {self.path}", *(f"  {note}" for note in self.notes)]

    def apply(self) -> None:
        if self._read() != self._original:
            raise Refusal(f"{self.path} changed meanwhile and was left alone. Run this again.")
        try:
            if self.text is None:
                self.path.unlink()
            else:
                self._write((BOM if (self._original or "").startswith(BOM) else "") + self.text)
        except OSError as error:
            raise self.unusable(error.strerror) from None

    def _write(self, text: str) -> None:
        real = self.path.resolve()  # A link into the user's dotfiles stays a link.
        real.parent.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=real.parent, prefix=f".{real.name}.")
        try:
            with open(descriptor, "wb") as file:
                if self._original is not None:
                    os.fchmod(descriptor, real.stat().st_mode & 0o777)
                file.write(text.encode())
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary, real)
        finally:
            Path(temporary).unlink(missing_ok=True)


def own_file(path: Path, text: str | None) -> TextFile:
    """A file that is wholly ours. One of the same name that never mentions wakeloop is the user's."""
    file = TextFile(path)
    if file.text is None or "wakeloop" in file.text:
        file.text = text
    elif text is not None:
        raise Refusal(f"{path} is your own and was left alone. Rename it and run this again.")
    return file


class JsonFile(TextFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            self._parsed()
        except (ValueError, RecursionError) as error:
            raise self.unusable(f"it is not valid JSON ({error})") from None

    def _source(self) -> str:
        text = self.text or ""
        return f"{text.rstrip()}\n{{}}\n".lstrip() if jsonc.is_blank(text) else text

    def _parsed(self) -> Any:
        return jsonc.parse(self._source())

    def get(self, *path: str) -> Any:
        return jsonc.look_up(self._parsed(), path)

    def put(self, path: Sequence[jsonc.Key], value: object) -> None:
        try:
            edited = jsonc.put(self._source(), path, value)
        except ValueError as error:
            raise self.unusable(error) from None
        if edited != self._source():
            self.text = edited
            self.notes.append(f"set {_dotted(path)} = {json.dumps(value)}")

    def remove(self, *path: jsonc.Key) -> None:
        """Also removes the objects and lists that this leaves empty."""
        if (edited := jsonc.remove(self._source(), path)) != self._source():
            self.notes.append(f"remove {_dotted(path)}")
            for depth in range(len(path) - 1, 0, -1):
                edited = jsonc.remove(edited, path[:depth], only_if_empty=True)
            self.text = edited

    def merge(self, path: Sequence[str], fields: dict[str, Any] | None) -> None:
        """Set our fields of an object and keep any that the user added, or with None remove it."""
        if fields is None:
            self.remove(*path)
        elif not isinstance(self.get(*path), dict):
            self.put(path, fields)
        else:
            for name, value in fields.items():
                if isinstance(value, dict):
                    self.merge([*path, name], cast(dict[str, Any], value))
                else:
                    self.put([*path, name], value)

    def keep_in_list(self, path: Sequence[str], ours: Callable[[Any], bool], entry: object | None) -> None:
        """Make `entry` the list's only item of ours, or with None leave none."""
        found = self.get(*path)
        items = cast(list[Any], found) if isinstance(found, list) else []
        places = [index for index, item in enumerate(items) if ours(item)]
        for index in reversed(places[entry is not None :]):
            self.remove(*path, index)
        if entry is not None:
            self.put([*path, places[0] if places else len(items)], entry)


def _dotted(path: Sequence[jsonc.Key]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


class HostCommand:
    """A step that the host's own installer takes."""

    def __init__(self, *words: str, may_fail: bool = False) -> None:
        self._words, self._may_fail = words, may_fail

    def describe(self) -> list[str]:
        return [f"run {shlex.join(self._words)}"]

    def apply(self) -> None:
        try:
            done = subprocess.run(
                self._words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=COMMAND_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(f"`{shlex.join(self._words)}` could not run: {error}") from None
        if done.returncode and not self._may_fail:
            raise Refusal(f"`{shlex.join(self._words)}` failed: {(done.stderr + done.stdout).strip()[-500:]}")
