"""How a notification reaches the desktop, and beyond."""

import json
import shutil
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.desktop import Desktop
from tests.support.homes import save
from tests.support.process import PATIENCE_SECONDS, ServerProcess, eventually
from wakeloop.machine.notifications import notify


def test_apprise_carries_a_notification_to_the_users_own_address():
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        hook.timeout = PATIENCE_SECONDS
        with ServerProcess("claude-ai", notify=f"json://127.0.0.1:{hook.server_port}") as server:
            job = server.call("CronCreate", prompt="Stretch", at="1ms")["id"]
            hook.handle_request()
    assert [(notice["title"], "Stretch" in notice["message"]) for notice in received] == [
        (f"wakeloop: job {job}", True)
    ]


@pytest.mark.skipif(not shutil.which("dbus-daemon"), reason="it needs dbus-daemon")
def test_a_desktop_gets_the_text_as_text_over_its_bus(monkeypatch):
    with TemporaryDirectory() as short, closing(Desktop(Path(short))) as desktop:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", desktop.address)
        notify("wakeloop: job", "<b>Stretch</b> \\n\x1bé", ())
        assert eventually(lambda: desktop.shown) == [("wakeloop: job", "&lt;b&gt;Stretch&lt;/b&gt; \\n é")]


@pytest.mark.parametrize(("system", "program"), [("darwin", "osascript"), ("linux", "notify-send")])
def test_the_text_is_never_an_argument(home, monkeypatch, system, program):
    save(home, program, '#!/bin/sh\ncd; echo "$@" > arguments; /bin/cat > input; : > done').chmod(0o755)
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={home}/no-bus")
    notify("Stretch", "Stretch", ())
    eventually((home / "done").exists)
    places = [name for name in ("arguments", "input") if "Stretch" in (home / name).read_text()]
    assert places == ["input"] * (system == "darwin")
    assert ("wakeloop status" in (home / "arguments").read_text()) == (system == "linux")
