"""The installed command as a real process, spoken to in raw JSON-RPC."""

import json
import os
import queue
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

PATIENCE_SECONDS = 30


def wakeloop(*words, env=None, check=True, **options):
    result = subprocess.run(
        ["wakeloop", *map(str, words)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=60,
        **options,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def wakeloop_json(*words, **options):
    return json.loads(wakeloop(*words, "--json", **options).stdout)


def eventually(condition, seconds=PATIENCE_SECONDS):
    """For other processes, which cannot signal a test."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


class ServerProcess:
    def __init__(self, client="test-host", command=("wakeloop", "mcp"), env=None, cwd=None, **settings):
        env = os.environ | (env or {}) | {f"WAKELOOP_{key.upper()}": str(value) for key, value in settings.items()}
        self.process = subprocess.Popen(command, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.replies, self.events, self._ids = queue.Queue(), queue.Queue(), count(1)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        info = {"name": client, "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=info)
        self.send({"method": "notifications/initialized"})
        self.request("ping")

    def _read(self):
        for line in self.process.stdout:
            if line.endswith(b"\n"):  # A killed server may leave half a line.
                message = json.loads(line)
                if message.get("method") == "notifications/message":
                    self.events.put(message["params"]["data"])
                else:
                    self.replies.put(message)
        self.replies.put(None)

    def write(self, raw):
        self.process.stdin.write(raw)
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def reply(self):
        if (message := self.replies.get(timeout=PATIENCE_SECONDS)) is None:
            raise EOFError
        return message

    def request(self, method, **params):
        self.send({"id": next(self._ids), "method": method, "params": params})
        return self.reply()["result"]

    def call(self, tool, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result["structuredContent"]

    def event(self):
        return self.events.get(timeout=PATIENCE_SECONDS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()
        with suppress(BrokenPipeError):
            self.process.stdin.close()


class ServeProcess:
    """`wakeloop serve` on a free port."""

    def __init__(self, env=None, port=0, command="wakeloop", **options):
        words = [command, "serve", "--port", str(port)]
        self.process = subprocess.Popen(words, env=env or os.environ, stdout=subprocess.PIPE, text=True, **options)
        self.url, self.link = (self.process.stdout.readline().split()[-1] for _ in range(2))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE_SECONDS)
        self.process.stdout.close()
