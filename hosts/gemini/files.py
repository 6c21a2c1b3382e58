"""What Gemini CLI's settings say."""

from collections.abc import Mapping
from pathlib import Path

from ...machine.folders import user_home
from ...machine.jsonc import look_up, read_leniently


def config_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("GEMINI_CLI_HOME") or user_home(environ), ".gemini")


def wakes_on_background_commands(environ: Mapping[str, str], project: str) -> bool:
    layers = [read_leniently(folder / "settings.json") for folder in (Path(project, ".gemini"), config_folder(environ))]

    def setting(*path: str) -> object:
        return next((value for layer in layers if (value := look_up(layer, path)) is not None), None)

    injects = setting("tools", "shell", "backgroundCompletionBehavior") == "inject"
    return injects and setting("experimental", "modelSteering") is True


def is_trusted(environ: Mapping[str, str], folder: str) -> bool:
    """The user's own decision about a folder: the most specific rule wins."""
    settings = read_leniently(config_folder(environ) / "settings.json")
    if (
        look_up(settings, ("security", "folderTrust", "enabled")) is False
        or environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
    ):
        return True
    path = environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or config_folder(environ) / "trustedFolders.json"
    rules = [
        (len(name), rule)
        for name, rule in read_leniently(Path(path)).items()
        if Path(folder).is_relative_to(Path(name).resolve().parent if rule == "TRUST_PARENT" else Path(name).resolve())
    ]
    return bool(rules) and max(rules)[1] in ("TRUST_FOLDER", "TRUST_PARENT")
