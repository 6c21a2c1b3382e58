"""Desktop notifications."""

import html
import logging
import subprocess
import sys
import threading
from contextlib import suppress

log = logging.getLogger("wakeloop")


def notify_desktop(title: str, body: str) -> None:
    body = "".join(character if character.isprintable() else " " for character in body)
    log.warning("%s: %s", title, body)
    if sys.platform == "darwin":
        script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
        command = ["osascript", "-e", script, title, body]
    else:
        # notify-send expands backslash escapes, and the desktop then reads the body as markup.
        command = ["notify-send", "--app-name=wakeloop", "--", title, html.escape(body, False).replace("\\", "\\\\")]
    with suppress(OSError):  # With no desktop, the log line and `wakeloop runs` are what is left.
        quiet = subprocess.DEVNULL
        threading.Thread(
            target=subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet).wait, daemon=True
        ).start()
