"""One raw JSON-RPC client for every server, and the arithmetic."""

import json
import os
import subprocess
import time
from statistics import median

LIMITS_RAISED = {"WAKELOOP_MAX_JOBS": "1000000", "WAKELOOP_MAX_RUNS_PER_HOUR": "1000000"}


class RawClient:
    def __init__(self, command, **env):
        started = time.perf_counter()
        self.process = subprocess.Popen(command, env=os.environ | env, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL)
        self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "raw", "version": "1"}
        )
        self._send(method="notifications/initialized")
        self.tools = self.request("tools/list")["tools"]
        self.start_ms = (time.perf_counter() - started) * 1000

    def _send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        started = time.perf_counter()
        self._send(id=1, method=method, params=params)
        while "id" not in (message := json.loads(self.process.stdout.readline())):
            pass
        self.last_ms = (time.perf_counter() - started) * 1000
        return message["result"]

    def call(self, tool, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result.get("structuredContent") or json.loads(result["content"][0]["text"])

    def median_ms(self, tool, times, **arguments):
        return median((self.call(tool, **arguments), self.last_ms)[1] for _ in range(times))

    def arrival(self):
        """When the next notification came."""
        self.process.stdout.readline()
        return time.time()

    def cpu_ms(self):
        """From the scheduler's own count, which is exact where the usual one is in steps of 10 ms."""
        tasks = f"/proc/{self.process.pid}/task"
        return sum(int(_read(f"{tasks}/{task}/schedstat").split()[0]) for task in os.listdir(tasks)) / 1e6

    def memory_mib(self):
        return int(_read(f"/proc/{self.process.pid}/statm").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()


def _read(path):
    with open(path) as file:
        return file.read()


def timed_ms(action, times=5):
    def once():
        started = time.perf_counter()
        action()
        return (time.perf_counter() - started) * 1000

    return median(once() for _ in range(times))


def print_table(headings, rows):
    def cell(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"
        return "" if value is None else f"{value:,}" if isinstance(value, int) else value

    print("| " + " | ".join(headings) + " |\n|" + "---|" * len(headings))
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
