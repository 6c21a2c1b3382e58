"""What Gemini CLI's settings say."""

from collections.abc import Mapping
from pathlib import Path

from ..jsonc import look_up, read_leniently


def config_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("GEMINI_CLI_HOME") or environ.get("HOME") or Path.home(), ".gemini")


def wakes_on_background_commands(environ: Mapping[str, str], project: str) -> bool:
    layers = [read_leniently(folder / "settings.json") for folder in (Path(project, ".gemini"), config_folder(environ))]

    def setting(*path: str) -> object:
        return next((value for layer in layers if (value := look_up(layer, path)) is not None), None)

    injects = setting("tools", "shell", "backgroundCompletionBehavior") == "inject"
    return injects and setting("experimental", "modelSteering") is True
