"""The real 0.1.0, from this repository's history, to make stores and installs for upgrade tests."""

import subprocess
import sys
from pathlib import Path

import pytest

RELEASE = "785ceed"
ROOT = Path(__file__).parents[2]
# Our own copy is installed in the same environment, so the old package is put in its place by hand.
_COMMAND = """#!/bin/sh
'''exec' "{python}" "$0" "$@" #'''
import os, sys, types
package = sys.modules["wakeloop"] = types.ModuleType("wakeloop")
package.__path__ = [os.path.join(os.path.dirname(os.path.dirname(__file__)), "source")]
from wakeloop.server.main import main
sys.exit(main())
"""


def unpack_release(folder):
    """Returns the path of its `wakeloop` command."""
    archive = subprocess.run(["git", "-c", "safe.directory=*", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"commit {RELEASE} is not in this clone")
    for name in ("source", "bin"):
        (folder / name).mkdir()
    subprocess.run(["tar", "-x"], cwd=folder / "source", input=archive.stdout, check=True)
    (command := folder / "bin/wakeloop").write_text(_COMMAND.format(python=sys.executable))
    command.chmod(0o755)
    return command
