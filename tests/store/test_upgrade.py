"""Stores that the real 0.1.0 made, upgraded while it is still running. `--postgres` runs these on PostgreSQL."""

import json
import os
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx2
import psycopg
import pytest

from tests.support.postgres import OTHER_CLIENTS
from tests.support.process import ServeProcess, ServerProcess, eventually, wakeloop, wakeloop_json
from tests.support.repo import AGENTS, git, make_repo

QUICK = {"min_interval": "20ms", "max_runs_per_hour": 1_000_000}
POSTGRES_SCHEMA = """
SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable)
FROM information_schema.columns WHERE table_schema = 'wakeloop'
UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'wakeloop'
UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'wakeloop'::regnamespace
"""


@pytest.fixture
def old(release, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/config.toml").write_text(AGENTS)
    make_repo(tmp_path / "project")

    def run(*words):
        done = subprocess.run([release, *words, "--json"], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def sql(statement, path=None):
    if url := os.environ.get("WAKELOOP_DATABASE_URL"):
        with psycopg.connect(url, options="-c search_path=wakeloop") as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    path = path or Path(os.environ["WAKELOOP_HOME"], "wakeloop.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def schema():
    on_postgres = "WAKELOOP_DATABASE_URL" in os.environ
    return sorted(sql(POSTGRES_SCHEMA if on_postgres else "SELECT name, COALESCE(sql, '') FROM sqlite_master"))


def is_alone():
    return "WAKELOOP_DATABASE_URL" not in os.environ or not sql(OTHER_CLIENTS)


def assert_all_kept(before, after, *, but=()):
    """Every field that 0.1.0 showed has the same value now."""
    now = {each["id"]: each for each in after}
    assert now.keys() == {each["id"] for each in before}
    for each in before:
        kept = {name: value for name, value in each.items() if name not in but}
        assert {name: now[each["id"]][name] for name in kept} == kept


def test_every_kind_of_job_opens_whole_and_goes_on(old, release, tmp_path):
    (tmp_path / "project/check.sh").write_text("echo fine")
    kinds = [
        {"cron": "0 9 * * 1-5", "timezone": "Europe/Berlin"},
        {"cron": "0 9 * * *", "recurring": False},
        {"every": "90m", "durable": True, "maxRuns": 4},
        {"every": "2h", "recurring": False},
        {"at": "2100-01-01T09:00"},
        {"every": "3h", "watchFiles": "*.md"},
        {"every": "4h", "watch": ["sh", "check.sh"]},
        {"every": "5h", "watch": ["echo", "unapproved"]},
    ]
    with ServerProcess(command=[release, "mcp"], conversation="chat", agent="asker") as server:
        made = [server.call("CronCreate", prompt="é ✓", **kind)["id"] for kind in kinds]
        server.call("ScheduleWakeup", delaySeconds=3000, prompt="go on", reason="CI")
        server.call("CronCreate", prompt="p", every="1d", fresh=True, name="proposed")
    old("approve", made[6], "--yes")
    old("pause", made[0])
    options = ("--agent", "asker", "--model", "m", "--plan-first", "--daily-cost", "1.5", "--days", "mon,thu")
    old("add", "--name", "nightly", "--prompt", "p", "--times", "03:00,15:00", *options)
    before = old("list")

    assert_all_kept(before, wakeloop_json("list"))
    with ServerProcess(conversation="chat") as server:
        assert [server.call("CronCreate", prompt="é ✓", **kind)["id"] for kind in kinds] == made
        assert "needsApproval" not in server.call("CronCreate", prompt="other", **kinds[6])
        wakeloop("run", made[2])
        assert server.event()["job"] == made[2]
    assert len(wakeloop_json("status")["approvals"]) == 2


def test_runs_worktrees_questions_and_tokens_outlast_an_upgrade_under_a_running_server(old, release, tmp_path):
    def start(name, agent, prompt, state):
        run = old("run", old("add", "--name", name, "--prompt", prompt, "--agent", agent, "--every", "1d")["id"])["id"]
        eventually(lambda: (now := old("runs", run))["state"] == state and not (now["archived"] and now["worktree"]))
        return run

    token = {"authorization": f"Bearer {old('token', 'create', 'ci')['token']}"}
    with ServeProcess(command=release, stderr=subprocess.DEVNULL) as earlier:
        runs = [
            start("clean", "shell", "$ echo all is well", "done"),
            start("work", "shell", "$ echo draft > notes.txt", "done"),
            start("question", "asker", "Which branch?", "waiting"),
            start("permission", "asker", "WRITE report.txt", "waiting"),
        ]
        before = [old("runs", run) for run in runs]
        told = wakeloop("list").stderr
        assert f"Restart `wakeloop serve` at {earlier.url}" in told
        assert_all_kept(before, [wakeloop_json("runs", run) for run in runs])
        assert httpx2.get(f"{earlier.url}/api/jobs", headers=token, trust_env=False).status_code == 503
        assert wakeloop("doctor", check=False).returncode == 1
    assert wakeloop("list").stderr == ""

    with ServeProcess() as server:
        assert len(httpx2.get(f"{server.url}/api/attention", headers=token, trust_env=False).json()["runs"]) == 3
        wakeloop("answer", runs[2], "The release one.")
        wakeloop("answer", runs[3], "allow")
        # 0.1.0 kept only a line of text, which cannot show that the next request is the same, so it is asked again.
        eventually(lambda: wakeloop_json("runs", runs[3])["asked"] == 2)
        wakeloop("answer", runs[3], "allow")
        eventually(lambda: {wakeloop_json("runs", run)["state"] for run in runs} == {"done"})
    assert "The release one." in wakeloop_json("runs", runs[2])["reply"]
    assert Path(before[3]["worktree"], "report.txt").exists()
    assert (
        git(tmp_path / "project", "show", f"{wakeloop_json('archive', runs[1], '--save')['branch']}:notes.txt")
        == "draft"
    )


def test_a_conversation_still_on_the_old_release_changes_nothing_and_no_slot_runs_twice(old, release):
    def heard(server):
        return [server.events.get() for _ in range(server.events.qsize())]

    with ServerProcess(command=[release, "mcp"], conversation="chat", **QUICK) as earlier:
        job = earlier.call("CronCreate", prompt="tick", every="50ms", durable=True)["id"]
        events = [earlier.event() for _ in range(3)]
        assert ["Restart test-host in" in advice for advice in wakeloop_json("status")["restart"]] == [True]
        for tool, arguments in [("CronCreate", {"prompt": "p", "at": "1h"}), ("CronDelete", {"id": job})]:
            result = earlier.request("tools/call", name=tool, arguments=arguments)
            assert (result["isError"], "Restart this program" in result["content"][0]["text"]) == (True, True)
        with ServerProcess(conversation="heir", **QUICK) as heir:
            events += [heir.event() for _ in range(10)]
            wakeloop("pause", job)
        events += heard(earlier) + heard(heir)
    unlabelled = Counter(event["due"] for event in events if "possible repeat" not in event["text"])
    assert set(unlabelled.values()) == {1}
    assert [each["id"] for each in wakeloop_json("list")] == [job]
    assert "format 2, newer" in subprocess.run([release, "list"], capture_output=True, text=True).stderr


def test_an_upgraded_schema_equals_a_fresh_one(old, tmp_path, monkeypatch):
    old("list")
    wakeloop("list")
    upgraded = schema()
    monkeypatch.setenv("WAKELOOP_HOME", str(tmp_path / "fresh"))
    if "WAKELOOP_DATABASE_URL" in os.environ:
        sql("DROP SCHEMA wakeloop CASCADE")
    wakeloop("list")
    assert schema() == upgraded
    assert len(upgraded) > 50


def test_an_upgrade_that_is_killed_leaves_the_old_store_whole(old, tmp_path):
    job = old("add", "--name", "n", "--prompt", "p", "--agent", "shell", "--every", "1d")["id"]
    sql(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 40000) "
        "INSERT INTO runs (id, job, number, slot, due_at, latest_at, conversation, state, missed, merged, final, "
        f"repeat, attempts, retry_at, closed_at) SELECT 'r' || n, '{job}', n, n, n, n, 'wakeloop:schedules', 'done', "
        "0, 0, FALSE, FALSE, 0, 0, n FROM numbers"
    )
    before, kills, seconds = old("runs", job), 0, 0.15
    while True:
        with subprocess.Popen(["wakeloop", "list"], stdout=subprocess.DEVNULL) as upgrading:
            time.sleep(seconds)
            upgrading.kill()
        eventually(is_alone)  # PostgreSQL goes on with a dead client's statement, which may be its COMMIT.
        if any("outdated_process" in str(row) for row in schema()):
            break
        assert old("runs", job) == before
        kills, seconds = kills + 1, seconds * 1.3
    assert_all_kept(before, wakeloop_json("runs", job))
    assert (kills > 0, sql("SELECT COUNT(*) FROM run")) == (True, [(40000,)])


@pytest.mark.sqlite_only
def test_a_private_copy_is_kept_that_the_old_release_opens(old, tmp_path):
    old("add", "--name", "n", "--prompt", "p", "--agent", "shell", "--every", "1d")
    before, store = old("list"), tmp_path / "store/wakeloop.db"
    wakeloop("delete", before[0]["id"])
    copy = store.with_name("wakeloop.db.format-1")
    assert copy.stat().st_mode & 0o077 == 0
    copy.replace(store)
    assert old("list") == before


def test_what_the_old_rules_let_through_is_mended(old):
    twins = [old("add", "--name", name, "--prompt", "p", "--agent", "shell", "--every", "1d")["id"] for name in "ab"]
    sql("UPDATE schedules SET name = 'a'")
    watched = old("add", "--name", "w", "--prompt", "p", "--agent", "shell", "--every", "1d", "--watch", "true")["id"]
    old("edit", watched, "--at", "1h")
    jobs = {job["id"]: job for job in wakeloop_json("list")}
    assert [jobs[job]["name"] for job in twins] == ["a", f"a {twins[1]}"]
    assert (jobs[watched]["watch"], jobs[watched]["kind"], jobs[watched]["nextFireAt"] is None) == (None, "at", False)


def test_an_unnamed_http_clients_jobs_are_reached_by_the_name_default(old, release):
    def call(server, tool, arguments, **headers):
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        headers |= {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": tool}
        headers |= {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        body["params"] = {"name": tool, "arguments": arguments, "_meta": meta}
        return httpx2.post(f"{server.url}/mcp", json=body, headers=headers, trust_env=False).json()["result"]

    token = old("token", "create", "bot")["token"]
    with ServeProcess(command=release) as server:
        job = call(server, "CronCreate", {"prompt": "p", "every": "1h"})["structuredContent"]["id"]
    with ServeProcess() as server:
        assert call(server, "CronList", {})["isError"] is True
        listed = call(server, "CronList", {}, **{"wakeloop-conversation": "default"})["structuredContent"]
    assert [each["id"] for each in listed["jobs"]] == [job]


def test_a_running_process_stops_writing_once_another_raises_the_format(capfd):
    with ServerProcess(**QUICK) as server:
        server.call("CronCreate", prompt="tick", every="50ms")
        server.event()
        sql("UPDATE format SET version = 3" if "WAKELOOP_DATABASE_URL" in os.environ else "PRAGMA user_version = 3")
        stored = sql("SELECT * FROM run ORDER BY id")
        for tool, arguments in [("CronCreate", {"prompt": "p", "at": "1h"}), ("CronList", {})]:
            said = server.request("tools/call", name=tool, arguments=arguments)["content"][0]["text"]
            assert ("format 3" in said, "Restart this program" in said) == (True, True)
        server.process.terminate()
        assert server.process.wait(30) == 0
    assert sql("SELECT * FROM run ORDER BY id") == stored
