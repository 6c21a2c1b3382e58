"""The store's files, formats and faults."""

import sqlite3
from contextlib import closing

import pytest

from wakeloop.scheduler.store import store

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite_only]


def tamper(world, sql, *values):
    with closing(sqlite3.connect(world.store / "wakeloop.db", isolation_level=None)) as database:
        database.execute(sql, values)


async def test_its_files_are_private(world, agent):
    await agent.create(every="1m")
    paths = [world.store, *world.store.rglob("*")]
    assert world.store / "wakeloop.db-wal" in paths
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda world: tamper(world, "PRAGMA user_version = 99"), "format 99, newer"),
        (lambda world: tamper(world, "PRAGMA user_version = 0"), "not a wakeloop store"),
        (lambda world: (world.store / "wakeloop.db").write_bytes(b"rubbish " * 600), "damaged"),
        (lambda world: (path := world.store / "wakeloop.db").write_bytes(path.read_bytes()[:5000]), "damaged"),
    ],
)
async def test_a_newer_or_damaged_store_is_reported_and_left_untouched(world, spoil, named):
    world.cli("list")
    spoil(world)
    before = (world.store / "wakeloop.db").read_bytes()
    assert named in world.cli_refusal("list")
    assert (world.store / "wakeloop.db").read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        *("spec = 'nonsense'", "timezone = 'Mars/Base'", "next_at = 'soon'", "expires_at = 'never'"),
        *("trigger = 'interval'", "prompt = x'ff00'", "run_count = 'many'", "resting_until = 'x'", "next_at = -9e18"),
    ],
)
async def test_one_bad_row_stops_no_other_job_and_can_be_deleted(world, agent, damage):
    bad, good = await agent.create("bad", cron="* * * * *"), await agent.create("good", every="1m")
    tamper(world, f"UPDATE job SET {damage} WHERE id = ?", bad)
    await world.every(60, 2)
    assert [event["job"] for event in agent.heard].count(good) == 2
    assert {job["id"] for job in await agent.jobs()} == {job["id"] for job in world.cli("list")} == {bad, good}
    assert bad in world.command("list")[1]
    await agent.call("CronDelete", id=bad)
    assert [job["id"] for job in await agent.jobs()] == [good]


async def test_a_locked_store_is_named_and_no_slot_is_lost(world, agent, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 0)
    await agent.create(at="1m")
    with closing(sqlite3.connect(world.store / "wakeloop.db", isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert "kept it locked" in await agent.refusal("CronCreate", prompt="p", every="1m")
        await world.jump(60)
        assert agent.heard == []
    await world.jump(2)
    assert len(agent.heard) == 1


async def test_a_full_disk_is_named_and_nothing_is_half_written(world, agent):
    kept = await agent.create(at="1m")
    agent.services.store.database._connection.execute("PRAGMA max_page_count = 1")
    assert "Free some disk space" in await agent.refusal("CronCreate", prompt="x" * 60_000, every="1m")
    agent.services.store.database._connection.execute("PRAGMA max_page_count = 1000000")
    assert [job["id"] for job in await agent.jobs()] == [kept]
    await world.jump(60)
    assert len(agent.heard) == 1


async def test_a_home_that_cannot_be_written_is_named(world):
    world.store.write_text("a file, where a folder should be")
    assert "set WAKELOOP_HOME" in world.cli_refusal("list")
