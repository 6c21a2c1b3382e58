"""The official MCP conformance suite, and schemathesis on the OpenAPI document."""

import os
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.process import wakeloop_json

pytestmark = pytest.mark.services
TOOLS = Path(__file__).parents[3] / ".tools/services/node_modules/.bin"
BOTH_ERAS = ["tools-list", "prompts-list", "dns-rebinding-protection", "server-sse-multiple-streams"]
SCENARIOS = {
    "2025-11-25": [*BOTH_ERAS, "server-initialize", "server-session-lifecycle", "ping", "logging-set-level"],
    "2026-07-28": [*BOTH_ERAS, "caching", "http-header-validation"],
}


@pytest.fixture
def signed_url(server, token):
    """The suite cannot send a token, so this relay adds one to each request and changes nothing else."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data.replace(b" HTTP/1.1\r\n", f" HTTP/1.1\r\nAuthorization: Bearer {token}\r\n".encode()))
            sink.shutdown(socket.SHUT_WR)

    def relay(client):
        with client, socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as upstream:
            threading.Thread(target=pump, args=(upstream, client), daemon=True).start()
            pump(client, upstream)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


def run(*words, **options):
    env = os.environ | {"PATH": f"{TOOLS}:{os.environ['PATH']}"}
    result = subprocess.run(words, env=env, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
    return result.stdout


@pytest.mark.parametrize(("revision", "scenario"), [(era, each) for era in SCENARIOS for each in SCENARIOS[era]])
def test_conformance(signed_url, revision, scenario):
    report = run("conformance", "server", "--url", signed_url, "--spec-version", revision, "--scenario", scenario)
    assert ", 0 failed" in report
    assert "Passed: 0/" not in report


@pytest.mark.timeout(600)
def test_schemathesis_finds_nothing(server, token, tmp_path):
    for name in ("one", "two"):
        wakeloop_json("add", "--name", name, "--prompt", "hello", "--agent", "asker", "--every", "1h")
    options = ("--checks", "all", "--seed", "1", "--max-examples", "40", "--no-color")
    report = run(
        "schemathesis",
        "run",
        f"{server.url}/api/openapi.json",
        "-H",
        f"Authorization: Bearer {token}",
        *options,
        cwd=tmp_path,
    )
    print(report)
    assert " passed" in report
