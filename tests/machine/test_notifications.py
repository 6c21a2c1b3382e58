"""Notifications beyond the desktop."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.process import PATIENCE_SECONDS, ServerProcess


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
