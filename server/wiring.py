"""The one place where the scheduler is given its parts."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from ..hosts.agents.catalog import AgentCatalog
from ..machine.checker import LocalChecker
from ..machine.git.worktrees import GitWorktrees
from ..scheduler.errors import Refusal
from ..scheduler.home import find_home
from ..scheduler.schedules.servers import interrupt_abandoned
from ..scheduler.services import Services
from ..scheduler.settings import Settings, load_settings
from ..scheduler.store.database import Database, Peers
from ..scheduler.store.local_peers import LocalPeers, machine_name
from ..scheduler.store.rows import Store
from ..scheduler.store.sqlite import Sqlite
from ..scheduler.time.clock import SystemClock
from ..sentinels.resolve import resolve_sentinel

T = TypeVar("T")
SQLITE_FILE = "wakeloop.db"


def user_settings() -> Settings:
    return load_settings(Path(find_home()), os.environ)


def open_services(settings: Settings) -> Services:
    if settings.notify and find_spec("apprise") is None:
        raise Refusal('The notify setting needs Apprise. Install wakeloop with its extra: pip install ".[notify]"')
    database, peers = _open_store(settings)
    return Services(
        settings,
        Store(database),
        peers,
        SystemClock(),
        partial(resolve_sentinel, user_home=Path.home()),
        partial(_notify, urls=settings.notify),
        AgentCatalog(settings, os.environ),
        GitWorktrees(settings.home / "worktrees", os.environ),
        LocalChecker(settings, os.environ),
    )


def _open_store(settings: Settings) -> tuple[Database, Peers]:
    local = LocalPeers(settings.home / "nodes")
    if settings.database_url is None:
        return Sqlite(settings.home / SQLITE_FILE), local
    if find_spec("psycopg") is None:
        raise Refusal('database_url needs psycopg. Install wakeloop with its extra: pip install ".[postgres]"')
    from ..scheduler.store.postgres import Postgres
    from ..scheduler.store.postgres_peers import PostgresPeers

    database = Postgres(settings.database_url)
    return database, PostgresPeers(database, local, machine_name(settings.home))


def with_store(command: Callable[[Services, T], None]) -> Callable[[T], None]:
    """Give a command the user's scheduler for as long as it runs."""

    def run(arguments: T) -> None:
        services = open_services(user_settings())
        with closing(services.store.database):
            interrupt_abandoned(services)  # So that nothing is shown as working after its server died.
            command(services, arguments)

    return run


def _notify(title: str, body: str, urls: Sequence[str]) -> None:
    from ..machine.notifications import notify  # Rarely needed, and slow to import.

    notify(title, body, urls)
