"""Tell the person: on the desktop, and through Apprise wherever else they have asked."""

import html
import logging
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

log = logging.getLogger("wakeloop")


def notify(title: str, body: str, urls: Sequence[str]) -> None:
    body = "".join(character if character.isprintable() else " " for character in body)
    log.warning("%s: %s", title.removeprefix("wakeloop: "), body)
    _to_desktop(title, body)
    if urls:
        threading.Thread(target=_through_apprise, args=(title, body, urls)).start()


def _through_apprise(title: str, body: str, urls: Sequence[str]) -> None:
    import apprise

    services: Any = apprise.Apprise(list(urls))
    if not services.notify(body, title, body_format="text"):
        log.warning("A notification did not reach every address in the notify setting.")


def _to_desktop(title: str, body: str) -> None:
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
