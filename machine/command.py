"""How another program starts this wakeloop."""

import os
import sys


def own_command() -> str:
    """An absolute path, because hosts do not share the user's PATH."""
    if os.path.basename(sys.argv[0]) == "wakeloop":
        return os.path.abspath(sys.argv[0])
    return os.path.join(os.path.dirname(sys.executable), "wakeloop")
