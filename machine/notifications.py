"""Tell the person: on the desktop, and through Apprise wherever else they have asked."""

import html
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

log = logging.getLogger("wakeloop")

DESKTOP_SECONDS = 5
_DESKTOP_SERVICE = "org.freedesktop.Notifications"
_POINTER = "There is news. See `wakeloop status`, and `wakeloop runs` for replies."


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


def can_reach_desktop() -> bool:
    return sys.platform == "darwin" or bool(_session_bus() or shutil.which("notify-send"))


def _to_desktop(title: str, body: str) -> None:
    """The text can quote a prompt, and other accounts can read a command's arguments, so it is never one."""
    if sys.platform == "darwin":
        script = (
            "const app = Application.currentApplication(); app.includeStandardAdditions = true; "
            f"app.displayNotification({json.dumps(body)}, {{withTitle: {json.dumps(title)}}})"
        )
        threading.Thread(target=_through_osascript, args=(script,)).start()
    elif bus := _session_bus():
        threading.Thread(target=_through_bus, args=(bus, title, body)).start()
    else:
        _through_notify_send()


def _through_osascript(script: str) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["osascript", "-l", "JavaScript"]
        subprocess.run(command, input=script.encode(), capture_output=True, timeout=DESKTOP_SECONDS)


def _session_bus() -> str | None:
    if address := os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        return address
    folder = os.environ.get("XDG_RUNTIME_DIR")
    return f"unix:path={folder}/bus" if folder and os.path.exists(f"{folder}/bus") else None


def _through_bus(bus: str, title: str, body: str) -> None:
    jeepney: Any = import_module("jeepney")
    blocking: Any = import_module("jeepney.io.blocking")
    desktop = jeepney.DBusAddress("/org/freedesktop/Notifications", _DESKTOP_SERVICE, _DESKTOP_SERVICE)
    # The sender, the notification to replace, icon, title, body as markup, actions, hints and how long to show it.
    fields: Any = ("wakeloop", 0, "", title, html.escape(body, False), [], {}, -1)
    try:
        with blocking.open_dbus_connection(bus) as connection:
            call = jeepney.new_method_call(desktop, "Notify", "susssasa{sv}i", fields)
            reply = connection.send_and_get_reply(call, timeout=DESKTOP_SECONDS)
        if reply.header.message_type is jeepney.MessageType.method_return:
            return
    except (OSError, ValueError, RuntimeError) as error:
        log.info("The session bus took no notification: %r", error)
    _through_notify_send()


def _through_notify_send() -> None:
    """Where no bus shows notifications, as under WSL, people put a program of their own under this name."""
    command = ["notify-send", "--app-name=wakeloop", "wakeloop", _POINTER]
    with suppress(OSError):  # With no desktop, the log line and `wakeloop runs` are what is left.
        quiet = subprocess.DEVNULL
        threading.Thread(
            target=subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet).wait, daemon=True
        ).start()
