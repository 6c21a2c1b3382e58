import os
import sys
from pathlib import Path

import anyio
import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgres import PostgresServer
from tests.support.release import unpack_release
from tests.support.world import World

# No test, and nothing that a test starts, may see the developer's variables, home or live conversation.
KEPT = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "LANG": "C.UTF-8", "TZ": "UTC"}
os.environ.clear()
os.environ.update(KEPT, HOME=os.devnull)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A throw-away HOME, beside an empty project that is the working folder."""
    for folder in ("home", "project/.git"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WAKELOOP_HOME", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "home"


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the fault tests at full length")
    parser.addoption("--postgres", action="store_true", help="keep every test's store in a throw-away PostgreSQL")


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The `wakeloop` command of 0.1.0."""
    return unpack_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(autouse=True)
def database(request, monkeypatch):
    if request.config.getoption("postgres"):
        if request.node.get_closest_marker("sqlite_only"):
            pytest.skip("it is about SQLite's own files")
        monkeypatch.setenv("WAKELOOP_DATABASE_URL", request.getfixturevalue("postgres").emptied())


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def world(tmp_path, monkeypatch, anyio_backend, request):
    # On SQLite each operation ends before the loop goes on, so a test repeats exactly. On PostgreSQL none does.
    monkeypatch.setattr("wakeloop.scheduler.worker.QUICK_SECONDS", 0 if request.config.getoption("postgres") else 30)
    async with anyio.create_task_group() as tasks:
        world = World(tmp_path, tasks, monkeypatch)
        yield world
        await world.close()


@pytest.fixture
async def agent(world):
    """A host from before 2026-07-28, so due prompts arrive as log notifications."""
    return await world.connect()
