"""Which hooks the user has trusted. Codex keeps a hash of each one, under its position in hooks.json."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, cast

from ...machine.jsonc import look_up


def hooks_by_key(path: Path, settings: Any) -> dict[str, dict[str, Any]]:
    """Each hook in the parsed file, under the key of its trust entry."""
    events: Any = look_up(settings, ["hooks"])
    return {
        f"{path}:{_as_in_a_key(event)}:{group_number}:{number}": hook
        for event in (cast(dict[str, Any], events) if isinstance(events, dict) else {})
        for group_number, group in enumerate(_listed(events[event]))
        for number, hook in enumerate(_listed(look_up(group, ["hooks"])))
        if isinstance(look_up(hook, ["command"]), str)
    }


def is_trusted(config: Any, key: str, hook: dict[str, Any]) -> bool:
    """For a hook as we write them: with a timeout and no matcher."""
    identity = {"event_name": key.split(":")[-3], "hooks": [{"async": False} | hook]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    expected = f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
    return trust_entry(config, key, "trusted_hash") == expected and trust_entry(config, key, "enabled") is not False


def sources_of_trusted(config: Any, event: str) -> list[str]:
    """The file or plugin of each hook for this event that the user has trusted and not turned off."""
    keys: Any = look_up(config, ["hooks", "state"]) or ()
    return [
        key.rsplit(":", 3)[0]
        for key in keys
        if key.split(":")[-3:-2] == [_as_in_a_key(event)]
        and trust_entry(config, key, "trusted_hash")
        and trust_entry(config, key, "enabled") is not False
    ]


def trust_entry(config: Any, key: str, *field: str) -> Any:
    return look_up(config, ["hooks", "state", key, *field])


def _as_in_a_key(event: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", event).lower()


def _listed(value: Any) -> list[Any]:
    return cast(list[Any], value) if isinstance(value, list) else []
