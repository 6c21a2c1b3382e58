"""The folders that archiving leaves out. A name such as `build`, `target`, `vendor` or `env` is not proof enough."""

import os
from contextlib import suppress

from .files import is_file, is_folder, text_of

NAMES = (
    *("node_modules", "bower_components", ".pnpm-store", ".yarn/cache", ".next/cache", ".turbo", ".parcel-cache"),
    *(".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox"),
    *(".gradle", ".terraform/providers"),
)
MARKERS = ("pyvenv.cfg", "modules.txt", "go.mod", "autoload.php", "CACHEDIR.TAG")
_ENDINGS = tuple(f"/{name}" for name in NAMES)
_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55"  # https://bford.info/cachedir/
_IN_A_VIRTUALENV = {"bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore", ".lock"}


def is_cache(folder: str) -> bool:
    if folder.endswith(_ENDINGS):
        return True
    if is_file(f"{folder}/pyvenv.cfg"):
        # `python -m venv .` makes one out of a folder that holds other things.
        with suppress(OSError):
            return set(os.listdir(folder)) <= {*_IN_A_VIRTUALENV, "CACHEDIR.TAG"}
    if folder.endswith("/site-packages"):
        return is_file(f"{folder}/../../../pyvenv.cfg")
    if folder.endswith("/vendor") and (is_file(f"{folder}/modules.txt") or is_folder(f"{folder}/composer")):
        return is_file(f"{folder}/../go.mod") or is_file(f"{folder}/autoload.php")
    return text_of(f"{folder}/CACHEDIR.TAG", len(_CACHE_TAG)) == _CACHE_TAG
