"""Compare what two installations wrote, whatever the path of each one's command and home."""

import json
import re
import shlex
from contextlib import suppress
from typing import Any, cast

from .record import digest_of

HOME_VARIABLE = "WAKELOOP_HOME"
_COMMAND = re.compile(r"/(.*/)?wakeloop", re.DOTALL)
# A plugin is told the home, and a manifest's version can follow the content.
_DERIVED = re.compile(r'(?<=^const HOOK_FOLDER = )".*"$|(?<=^  "version": )"1\.0\.0-\d+"$', re.MULTILINE)


def alike(one: Any, other: Any) -> bool:
    return _without_paths(one) == _without_paths(other)


def fingerprint(text: str) -> str:
    """Equal for two files that differ only in those paths."""
    text = _DERIVED.sub('""', text)
    with suppress(ValueError, RecursionError):
        if text == json.dumps(value := json.loads(text), indent=2) + "\n":
            text = json.dumps(_without_paths(value))
    return digest_of(text.encode(errors="surrogateescape"))


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        fields = cast(dict[str, Any], value).items()
        return {key: _without_paths(each) for key, each in fields if key != HOME_VARIABLE and not _is_only_home(each)}
    if isinstance(value, list):
        return [_without_paths(each) for each in cast(list[Any], value)]
    if not isinstance(value, str):
        return value
    # Quoting the words again changes a line that has `;`, `&&` or a redirection in it, so such a line matches nothing.
    with suppress(ValueError):
        if "hook" in (words := shlex.split(value)) and shlex.join(words) == value:
            kept = [word for word in words if word != "env" and not word.startswith(f"{HOME_VARIABLE}=")]
            return ["COMMAND" if _COMMAND.fullmatch(word) else word for word in kept]
    return "COMMAND" if _COMMAND.fullmatch(value) and " /" not in value else value


def _is_only_home(value: Any) -> bool:
    return isinstance(value, dict) and list(cast(dict[str, Any], value)) == [HOME_VARIABLE]
