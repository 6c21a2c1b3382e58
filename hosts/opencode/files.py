"""Where opencode keeps its settings, and what they say."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...machine import jsonc
from ...machine.folders import xdg_config

_NAMES = ("opencode.json", "opencode.jsonc")


def config_folder(environ: Mapping[str, str]) -> Path:
    return xdg_config(environ) / "opencode"


def settings_layers(environ: Mapping[str, str], project: str) -> Iterator[Any]:
    """From the weakest source to the strongest."""
    paths = [config_folder(environ) / name for name in ("config.json", *_NAMES)]
    if named := environ.get("OPENCODE_CONFIG"):
        paths.append(Path(named))
    for folder in filter(None, [project, f"{project}/.opencode", environ.get("OPENCODE_CONFIG_DIR")]):
        paths += [Path(folder, name) for name in _NAMES]
    yield from map(jsonc.read_leniently, paths)
    with suppress(ValueError):
        yield jsonc.parse(environ.get("OPENCODE_CONFIG_CONTENT", ""))
