"""Where opencode keeps its settings."""

from collections.abc import Mapping
from pathlib import Path

from ...machine.folders import xdg_config


def config_folder(environ: Mapping[str, str]) -> Path:
    return xdg_config(environ) / "opencode"
