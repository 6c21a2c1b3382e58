"""wakeloop beside mcp-cron and a bare SDK server, with the same client and durable writes."""

import json
import sys
import time
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from signal import SIGINT, SIGTERM
from statistics import median

from benchmarks.measuring import LIMITS_RAISED, RawClient, print_table

HERE = Path(__file__).parent
MCP_CRON = HERE.parent / ".tools/benchmarks/node_modules/mcp-cron-linux-amd64/bin/mcp-cron"
IDLE_SECONDS = 24
stores = count()


class Wakeloop(RawClient):
    list_tool = "CronList"

    def __init__(self):
        super().__init__(["wakeloop", "mcp"], WAKELOOP_HOME=f"store{next(stores)}", **LIMITS_RAISED)

    def create(self, number):
        return self.call("CronCreate", prompt=f"Check service {number}", cron=f"{number % 60} {number % 24} 1 * *")[
            "id"
        ]

    def delete(self, job):
        self.call("CronDelete", id=job)

    def lateness_ms(self, dues):
        for number, due in enumerate(dues):
            self.call("CronCreate", prompt=f"Due {number}", at=datetime.fromtimestamp(due, UTC).isoformat())
        return [(self.arrival() - due) * 1000 for due in dues]


class McpCron(RawClient):
    """It pushes nothing, so its job is a command that notes the time, which adds about 2 ms."""

    list_tool = "list_tasks"

    def __init__(self):
        self.folder = Path(f"store{next(stores)}").absolute()
        self.folder.mkdir()
        super().__init__(
            [MCP_CRON, "--transport", "stdio", "--db-path", self.folder / "db", "--log-file", self.folder / "log"]
        )

    def create(self, number, schedule=None, command="true"):
        schedule = schedule or f"0 {number % 60} {number % 24} 1 * *"
        return self.call("add_task", name=f"job {number}", schedule=schedule, command=command, enabled=True)["id"]

    def delete(self, job):
        self.call("remove_task", id=job)

    def lateness_ms(self, dues):
        marks = [self.folder / f"mark{due}-{number}" for number, due in enumerate(dues)]
        for number, (due, mark) in enumerate(zip(dues, marks, strict=True)):
            self.create(number, time.strftime("%S %M %H %d %m *", time.gmtime(due)), f"date +%s.%N > {mark}")
        time.sleep(dues[-1] - time.time())
        while not all(mark.exists() and mark.read_text() for mark in marks):
            time.sleep(0.1)
        return [(float(mark.read_text()) - due) * 1000 for due, mark in zip(dues, marks, strict=True)]


def bare():
    return RawClient([sys.executable, HERE / "bare_server.py"])


def create_and_delete_ms(server):
    creates, deletes = [], []
    for number in range(300):
        job = server.create(10**6 + number)
        creates.append(server.last_ms)
        server.delete(job)
        deletes.append(server.last_ms)
    return median(creates), median(deletes)


def measure_lateness(kind):
    """mcp-cron looks once a second, counted from its start, so each sample starts at another point in the second."""
    singles, bursts = [], []
    for sample in range(5):
        time.sleep((sample / 5 + 0.1 - time.time()) % 1)
        with kind() as server:
            first = int(time.time()) + 2
            singles += server.lateness_ms([first, first + 1])
            bursts.append(max(server.lateness_ms([int(time.time()) + 2] * 50)))
    return {"Lateness of one job, median (ms)": median(singles), "50 jobs due at once, the last (ms)": median(bursts)}


def measure_at_size(kind):
    figures, made = {}, 0
    with kind() as server:
        for size in (50, 1000, 50_000) if kind is Wakeloop else (50, 1000):
            for number in range(made, made := size):
                server.create(number)
            figures[f"Create, among {size:,} jobs (ms)"], figures[f"Delete, among {size:,} jobs (ms)"] = (
                create_and_delete_ms(server)
            )
            if size >= 1000:
                figures[f"List, {size:,} jobs (ms)"] = server.median_ms(server.list_tool, 30)
            if size == 1000:
                before = server.cpu_ms()
                time.sleep(IDLE_SECONDS)
                figures["Idle CPU, 1,000 jobs (ms a second)"] = (server.cpu_ms() - before) / IDLE_SECONDS
                figures["Memory, 1,000 jobs (MiB)"] = server.memory_mib()
        paid = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in server.tools]
    return figures | {"Tool definitions (bytes)": len(json.dumps(paid, separators=(",", ":")).encode())}


def measure_start(kind):
    samples = []
    for _ in range(7):
        with kind() as server:
            samples.append((server.start_ms, server.memory_mib()))
    starts, memories = zip(*samples, strict=True)
    return {"Start, to the first tool list (ms)": median(starts), "Memory at start (MiB)": median(memories)}


def exit_ms(ending):
    with Wakeloop() as server:
        server.create(0)
        started = time.perf_counter()
        server.process.send_signal(ending) if ending else server.process.stdin.close()
        assert server.process.wait() == 0
        return (time.perf_counter() - started) * 1000


def main(folder):
    ours, peer = (measure_lateness(kind) | measure_at_size(kind) | measure_start(kind) for kind in (Wakeloop, McpCron))
    ours["Exit on SIGINT, SIGTERM or end of input, the slowest (ms)"] = max(map(exit_ms, (SIGINT, SIGTERM, None)))
    with bare() as server:
        floor = measure_start(bare) | {"Create, among 50 jobs (ms)": server.median_ms("write", 300)}
        floor["A call that does nothing (ms)"] = server.median_ms("ok", 300)
    rows = [(name, ours.get(name), peer.get(name), floor.get(name)) for name in ours | floor]
    print_table(("Measure", "wakeloop", "mcp-cron", "Bare SDK"), rows)
