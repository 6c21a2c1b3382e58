"""A project is the real path of the git top level, else of the folder itself."""

import os


def find_project(folder: str) -> str:
    candidate = start = os.path.realpath(folder)
    while not os.path.exists(os.path.join(candidate, ".git")):
        if (parent := os.path.dirname(candidate)) == candidate:
            return start
        candidate = parent
    return candidate
