"""Real processes, killed at random points or starved of what they need."""

import json
import os
import random
import resource
import subprocess
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.support.process import ServeProcess, ServerProcess, eventually, wakeloop, wakeloop_json
from tests.support.repo import AGENTS, make_repo

BUSY = {"min_interval": "20ms", "max_jobs": 100_000, "max_runs_per_hour": 1_000_000}


@pytest.mark.timeout(1500)
def test_kill_9_loses_no_answered_create_and_repeats_nothing_unlabelled(request):
    rounds = 500 if request.config.getoption("thorough") else 12
    answered, texts = [], defaultdict(list)

    def note_events(server):
        while not server.events.empty():
            event = server.events.get()
            texts[event["run"]].append(event["text"])

    def crash_once(number):
        chance = random.Random(number)
        with ServerProcess(conversation=f"chat{number % 2}", **BUSY) as server:
            with suppress(EOFError, BrokenPipeError):
                for count in range(60):
                    if count == number % 5:  # So that some creates are answered, however slow the machine is.
                        threading.Timer(chance.uniform(0.01, 0.25), server.process.kill).start()
                    when = {"every": f"{chance.randint(20, 60)}ms", "maxRuns": 3} if count % 3 else {"at": "5ms"}
                    answered.append(server.call("CronCreate", prompt=f"{number}/{count}", durable=True, **when)["id"])
            server.process.wait()
        note_events(server)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(crash_once, range(rounds)))
    with ServerProcess(**BUSY) as survivor:
        eventually(lambda: wakeloop_json("list") == [], 120)
        survivor.request("ping")
    note_events(survivor)

    runs = wakeloop_json("runs", "--limit", 100_000)
    print(len(answered), "creates,", len(runs), "runs,", sum(run["repeat"] for run in runs), "labelled repeats")
    assert len(answered) > rounds
    assert set(answered) <= {run["job"] for run in runs}
    assert {run["id"] for run in runs if run["state"] != "failed"} <= texts.keys()
    assert {run["reason"] for run in runs if run["state"] == "failed"} <= {"sending was cut short twice"}
    assert [each for each in texts.values() if sum("possible repeat" not in text for text in each) > 1] == []


def test_kill_9_of_serve_ends_its_agent_and_keeps_the_work(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/config.toml").write_text(AGENTS)
    make_repo(tmp_path / "project")
    script = "$ (setsid sleep 600 &); echo half > work.txt; sleep 600"
    job = wakeloop_json("add", "--name", "n", "--prompt", script, "--agent", "shell", "--every", "1h")["id"]
    with ServeProcess() as server:
        wakeloop("run", job)
        [work] = eventually(lambda: [path for path in tmp_path.glob("store/worktrees/*/work.txt") if path.read_text()])
        tree = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
    eventually(lambda: not any(process.is_running() and process.status() != "zombie" for process in tree))
    with ServeProcess():
        skipped, [_, run] = wakeloop_json("run", job), wakeloop_json("runs")
    assert (run["state"], run["reason"][:11], run["archived"], skipped["state"]) == (
        "failed",
        "interrupted",
        False,
        "skipped",
    )
    assert work.read_text() == "half\n"


def test_a_host_that_stops_reading_gets_no_backlog_and_no_run_is_lost():
    settings = {f"WAKELOOP_{key.upper()}": str(value) for key, value in (BUSY | {"conversation": "chat"}).items()}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "deaf", "version": "1"}}
    create = {"name": "CronCreate", "arguments": {"prompt": "x" * 60_000, "every": "20ms"}}
    with subprocess.Popen(["wakeloop", "mcp"], env=os.environ | settings, stdin=-1, stdout=-1) as deaf:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/call", create)]):
            deaf.stdin.write(
                json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"
            )
        deaf.stdin.flush()
        runs = eventually(lambda: (runs := wakeloop_json("runs")) and runs[0]["merged"] > 50 and runs)
        deaf.terminate()
        assert deaf.wait(30) == 0
    assert len(runs) <= 4
    with ServerProcess(conversation="chat", **BUSY) as server:
        event = server.event()
    assert (event["run"], "possible repeat" in event["text"]) == (runs[1]["id"], True)


@pytest.mark.sqlite_only
def test_when_the_disk_takes_no_more_creating_is_refused_and_resumes_after():
    with ServerProcess(**BUSY) as server:
        kept, process = [], psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (600_000, resource.RLIM_INFINITY))
        while not (
            result := server.request(
                "tools/call", name="CronCreate", arguments={"prompt": f"{len(kept)}" * 9000, "at": "1h"}
            )
        ).get("isError"):
            kept.append(result["structuredContent"]["id"])
        assert "Check that the disk has space" in result["content"][0]["text"]
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        kept.append(server.call("CronCreate", prompt="after", at="1h")["id"])
    assert {job["id"] for job in wakeloop_json("list")} == set(kept)


@pytest.mark.sqlite_only
@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="it mounts a file system")
def test_a_read_only_home_is_named_and_keeps_its_jobs(tmp_path):
    with ServerProcess() as server:
        server.call("CronCreate", prompt="p", at="1h")
    store = tmp_path / "store"
    script = f"mount --bind {store} {store} && mount -o remount,bind,ro {store} || exit 77; wakeloop mcp"
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode == 77 or "unshare:" in result.stderr:
        pytest.skip("mounting is not allowed here")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (0, "", 1)
    assert "WAKELOOP_HOME" in result.stderr
    assert len(wakeloop_json("list")) == 1
