"""What only PostgreSQL does. The rest of the suite runs on it with `tests/run --postgres`."""

import asyncio
import os

import httpx2
import psycopg
import pytest

from tests.support.cluster import META, Cluster
from tests.support.process import ServeProcess, ServerProcess, eventually, wakeloop, wakeloop_json

pytestmark = pytest.mark.services


@pytest.fixture
def shared(postgres):
    return {"WAKELOOP_DATABASE_URL": postgres.emptied()}


@pytest.mark.timeout(400)
def test_three_nodes_lose_and_repeat_nothing_through_a_kill_and_a_database_restart(postgres, tmp_path):
    with Cluster(postgres, tmp_path, conversation_count=1000, job_count=50_000, runs_a_second=100) as cluster:
        asyncio.run(cluster.run(seconds=32, faults=True))
        assert (cluster.expected_slots(), cluster.lost_slots(), cluster.repeats(labelled=False)) == (3200, 0, 0)


def test_a_sqlite_store_moves_whole_and_only_when_it_is_idle(repo, token, shared):
    job = wakeloop_json(
        "add", "--name", "n", "--prompt", "héllo", "--agent", "asker", "--every", "1h", "--watch", "true"
    )
    with ServeProcess():
        run = wakeloop_json("run", job["id"])["id"]
        eventually(lambda: wakeloop_json("runs", run).get("reply") and not wakeloop_json("runs", run)["worktree"])
        assert "is in use" in wakeloop("move-store", env=shared, check=False).stderr
    views = (["list"], ["runs", run], ["token", "list"])
    before = [wakeloop_json(*words) for words in views]
    assert wakeloop_json("move-store", env=shared)["runs"] == 1
    assert [wakeloop_json(*words, env=shared) for words in views] == before
    for words in (["list"], ["serve", "--port", "0"]):
        refused = wakeloop(*words, check=False)
        assert (refused.returncode, "was moved to the PostgreSQL database postgres on" in refused.stderr) == (1, True)
    with ServerProcess() as server:
        assert "was moved" in server.request("tools/call", name="CronList")["content"][0]["text"]


def test_while_the_database_stalls_health_ping_and_signals_are_answered_and_it_is_logged(shared, postgres, tmp_path):
    headers = {"authorization": f"Bearer {wakeloop_json('token', 'create', 't', env=shared)['token']}"}
    headers |= {"accept": "application/json, text/event-stream", "mcp-protocol-version": "2026-07-28"}
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": META}}
    with (
        (log := tmp_path / "log").open("w") as stderr,
        ServeProcess(os.environ | shared, stderr=stderr) as serving,
        ServerProcess(env=shared, min_interval="1s") as server,
        httpx2.Client(base_url=serving.url, headers=headers | {"mcp-method": "tools/list"}, trust_env=False) as web,
    ):
        job = server.call("CronCreate", prompt="p", at="3s")["id"]
        assert web.post("/mcp", json=listing).status_code == 200
        with postgres.stalled():
            eventually(lambda: "has not answered" in log.read_text(), 60)
            assert (web.get("/health").status_code, web.post("/mcp", json=listing).status_code) == (503, 200)
            assert server.request("ping") == {}
            serving.process.terminate()
            assert serving.process.wait(10) == 0
        assert server.event()["job"] == job


def test_a_schedule_runs_on_the_node_that_has_its_agent(repo, shared, tmp_path):
    without_agents = os.environ | shared | {"WAKELOOP_HOME": str(tmp_path / "other")}
    with ServeProcess(without_agents), ServeProcess(os.environ | shared):
        for name in "abcd":
            options = ("--prompt", "$ echo $WAKELOOP_HOME", "--agent", "shell", "--at", "1s")
            wakeloop_json("add", "--name", name, *options, env=shared)
        eventually(
            lambda: [run["summary"] for run in wakeloop_json("runs", env=shared)] == [str(tmp_path / "store")] * 4
        )


def test_a_machine_whose_lease_lapses_hands_over_its_durable_jobs(shared, tmp_path):
    with ServerProcess(env=shared, home=tmp_path / "other") as creator:
        job = creator.call("CronCreate", prompt="p", at="5s", durable=True)["id"]
    with ServerProcess(env=shared) as heir:
        assert heir.events.get(timeout=60)["job"] == job


def test_a_newer_format_and_a_bad_url_are_named_without_the_password(shared, postgres):
    wakeloop("list", env=shared)
    with psycopg.connect(postgres.url) as connection:
        connection.execute("UPDATE wakeloop.format SET version = 99")
    assert "format 99, newer" in wakeloop("list", env=shared, check=False).stderr
    for url in ("postgresql://me:hunter2@/db?host=/nowhere", "postgresql://me:hunter2%zz@[/db"):
        said = wakeloop("list", env={"WAKELOOP_DATABASE_URL": url}, check=False).stderr
        assert ("database_url failed" in said, "hunter2" in said) == (True, False)
