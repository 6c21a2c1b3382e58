"""How a notification reaches the desktop, and beyond."""

import json
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from jeepney import MessageType, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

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


@pytest.fixture
def session_bus(monkeypatch):
    if not shutil.which("dbus-daemon"):
        pytest.skip("it needs dbus-daemon")
    words = ["dbus-daemon", "--session", "--print-address"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as daemon:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", daemon.stdout.readline().strip())
        yield
        daemon.terminate()


def test_a_desktop_gets_the_text_over_its_bus(session_bus):
    with open_dbus_connection() as desktop:
        desktop.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
        notify("wakeloop: job", "<b>Stretch</b> \\n é", ())
        while (call := desktop.receive(timeout=PATIENCE_SECONDS)).header.message_type != MessageType.method_call:
            pass
        desktop.send(new_method_return(call, "u", (1,)))
    assert call.body[3:5] == ("wakeloop: job", "&lt;b&gt;Stretch&lt;/b&gt; \\n é")


@pytest.mark.parametrize(("system", "program"), [("darwin", "osascript"), ("linux", "notify-send")])
def test_the_text_is_an_argument_only_where_nothing_else_can_show_it(home, monkeypatch, system, program):
    save(home, program, '#!/bin/sh\ncd; echo "$@" > arguments; /bin/cat > input; : > done').chmod(0o755)
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={home}/no-bus")
    notify("title", "Stretch", ())
    eventually((home / "done").exists)
    places = [name for name in ("arguments", "input") if "Stretch" in (home / name).read_text()]
    assert places == ["input" if system == "darwin" else "arguments"]
