"""A file's next content, worked out in memory. Nothing here knows whose the content is: see plan.py."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...scheduler.errors import Refusal
from .. import jsonc

BOM = "\ufeff"
Keys = Sequence[jsonc.Key]


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved = self._read()
        """The bytes on disk, or None when the file is absent."""
        decoded = None if self.saved is None else self.saved.decode(errors="surrogateescape")
        self._bom = BOM if decoded and decoded.startswith(BOM) else ""
        self.original = decoded and decoded.removeprefix(BOM)
        self.text: str | None = self.original
        self.notes: list[str] = []

    def _read(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.unusable(error.strerror) from None

    def unusable(self, why: object) -> Refusal:
        return Refusal(f"{self.path} was left alone: {why}. Fix it and run this again.")

    def content(self) -> bytes | None:
        return None if self.text is None else (self._bom + self.text).encode(errors="surrogateescape")

    def save(self) -> None:
        if self._read() != self.saved:
            raise Refusal(f"{self.path} changed meanwhile and was left alone. Run this again.")
        real = self.path.resolve()  # A link into the user's dotfiles stays a link.
        if (content := self.content()) is None:
            real.unlink()
        else:
            write_file(real, content)


def write_file(path: Path, content: bytes) -> None:
    """A new file is private. An existing one keeps its owner, mode, attributes and other names."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            if path.exists() and not _can_stand_in(temporary, path):
                path.write_bytes(content)
                return
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _can_stand_in(temporary: str, path: Path) -> bool:
    status = path.stat()
    try:
        os.chown(temporary, status.st_uid, status.st_gid)
    except PermissionError:
        return False
    shutil.copystat(path, temporary)
    return status.st_nlink == 1


class SettingsFile(TextFile):
    """An edit changes one value, and leaves the user's comments, order and spacing as they are."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            (self.saved or b"").decode()
        except UnicodeDecodeError:
            raise self.unusable("it is not UTF-8 text") from None
        self.parse(self.text)

    def parse(self, text: str | None) -> Any:
        raise NotImplementedError

    def has_comment(self, keys: Keys) -> bool:
        """Whether removing this value would take a comment with it."""
        raise NotImplementedError

    def _with(self, keys: Keys, value: object) -> str:
        raise NotImplementedError

    def _without(self, keys: Keys) -> str:
        raise NotImplementedError

    def get(self, *keys: jsonc.Key) -> Any:
        return jsonc.look_up(self.parse(self.text), keys)

    def is_empty(self) -> bool:
        return "".join((self.text or "").split()) in ("", "{}")

    def put(self, keys: Keys, value: object) -> None:
        self.text = self._with(keys, value)
        self.notes.append(f"set {dotted(keys)} = {json.dumps(value)}")

    def remove(self, keys: Keys, *, keeping: Any = None) -> None:
        """Also removes the objects and lists that this leaves empty, unless the settings `keeping` have them."""
        self.text = self._without(keys)
        self.notes.append(f"remove {dotted(keys)}")
        while (keys := keys[:-1]) and self.get(*keys) in ({}, []):
            if jsonc.look_up(keeping, keys) is not None or self.has_comment(keys):
                break
            self.text = self._without(keys)


class JsonFile(SettingsFile):
    def parse(self, text: str | None) -> Any:
        try:
            return jsonc.parse(_as_document(text))
        except (ValueError, RecursionError) as error:
            raise self.unusable(f"it is not valid JSON ({error})") from None

    def has_comment(self, keys: Keys) -> bool:
        return jsonc.has_comment(_as_document(self.text), keys)

    def _with(self, keys: Keys, value: object) -> str:
        try:
            return jsonc.put(_as_document(self.text), keys, value)
        except ValueError as error:
            raise self.unusable(error) from None

    def _without(self, keys: Keys) -> str:
        return jsonc.remove(_as_document(self.text), keys)


def _as_document(text: str | None) -> str:
    return f"{(text or '').rstrip()}\n{{}}\n".lstrip() if not text or jsonc.is_blank(text) else text


def dotted(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
