"""Questions about one file."""

import os
import re


def is_file(path: str) -> bool:
    """What is under /proc and /dev/fd differs for each process that looks."""
    return os.path.isfile(path) and not re.match(r"/+(proc/|dev/(fd/|std))", os.path.normpath(path))


def tidy(path: str) -> str:
    if ".." in path.split("/"):
        return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)).removesuffix("/.")
    return os.path.normpath(path)


def is_executable(path: str) -> bool:
    return is_file(path) and os.access(path, os.X_OK)


def read_first_line(path: str) -> str | None:
    """None for a compiled program."""
    line = read_start(path, 512).partition(b"\n")[0]
    return None if b"\0" in line else line.decode(errors="replace")


def read_start(path: str, size: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b"\0"  # It cannot be a script, which must be read to be run.
