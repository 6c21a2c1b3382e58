"""Where wakeloop keeps its files. Hooks import this, so it imports nothing slow."""

import os
import sys


def default_home() -> str:
    # XDG_DATA_HOME is ignored: Codex hides it from servers, which would split the store in two.
    folder = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return os.path.expanduser(f"{folder}/wakeloop")


def find_home() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("WAKELOOP_HOME") or default_home()))
