"""Edit TOML settings.

To tomlkit, the comments above a table belong to the table before it, so tables come and go as plain lines.
"""

import re
import tomllib
from contextlib import suppress
from typing import Any, cast

import tomlkit
from tomlkit.exceptions import TOMLKitError

from .. import jsonc
from .files import Keys, SettingsFile, dotted


class TomlFile(SettingsFile):
    def parse(self, text: str | None) -> Any:
        try:
            return tomllib.loads(text or "")
        except tomllib.TOMLDecodeError as error:
            raise self.unusable(f"it is not valid TOML ({error})") from None

    def has_comment(self, keys: Keys) -> bool:
        def comments(text: str | None) -> int:
            return re.sub(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'""", "", text or "").count("#")

        return comments(self._without(keys)) < comments(self.text)

    def _with(self, keys: Keys, value: object) -> str:
        text = self.text or ""
        nested: Any = value
        for key in reversed(keys):
            nested = {key: nested}
        if isinstance(value, dict):
            appended = text + self._with_its_newlines("\n" * bool(text) + tomlkit.dumps(nested))
            with suppress(tomllib.TOMLDecodeError):  # Otherwise its parent is written inline, and it goes in there.
                tomllib.loads(appended)
                return appended
        try:
            document = tomlkit.parse(text)
            table: Any = document
            for key in keys[:-1]:
                table = table.setdefault(key, {})
            table[keys[-1]] = value
        except (TOMLKitError, TypeError, AttributeError, ValueError):
            raise self.unusable(f"{dotted(keys[:-1])} is not a table") from None
        return self._checked(self._with_its_newlines(document.as_string()))

    def _without(self, keys: Keys) -> str:
        return self._checked(_without_toml(self.text or "", keys))

    def _with_its_newlines(self, text: str) -> str:
        original = self.original or ""
        return re.sub(r"\r?\n", "\r\n", text) if 0 < original.count("\n") == original.count("\r\n") else text

    def _checked(self, text: str) -> str:
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            raise self.unusable("wakeloop cannot edit the way that its tables are written") from None
        return text


def _without_toml(text: str, keys: Keys) -> str:
    value = jsonc.look_up(tomllib.loads(text), keys)
    if isinstance(value, dict):
        for key in cast(dict[str, Any], value):
            text = _without_toml(text, [*keys, key])
        header = rf"\[{re.escape(dotted(keys))}\][ \t]*(\r?\n|\Z)"
        # One blank line goes with the table: the one before it, or else the one after.
        for found in re.finditer(rf"^\r?\n{header}|^{header}(\r?\n)?", text, re.MULTILINE):
            with suppress(tomllib.TOMLDecodeError):
                shorter = text[: found.start()] + text[found.end() :]
                if jsonc.look_up(tomllib.loads(shorter), keys) is None:  # It was not just a line in a long string.
                    return shorter
    if jsonc.look_up(tomllib.loads(text), keys) is None:
        return text
    table: Any = tomlkit.parse(text)
    document = table
    for key in keys[:-1]:
        table = table[key]
    del table[keys[-1]]
    return document.as_string()
