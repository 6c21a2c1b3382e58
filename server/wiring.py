"""The one place where the scheduler is given its parts."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from ..hosts.agents.catalog import AgentCatalog
from ..machine.checker import LocalChecker
from ..machine.git.worktrees import GitWorktrees
from ..scheduler.delivery.upkeep import outdated_processes
from ..scheduler.errors import Refusal, StoreError
from ..scheduler.home import find_home
from ..scheduler.schedules.servers import interrupt_abandoned
from ..scheduler.services import Services
from ..scheduler.settings import Settings, load_settings
from ..scheduler.store.database import Database, Peers
from ..scheduler.store.local_peers import LocalPeers, machine_name
from ..scheduler.store.no_peers import NoPeers
from ..scheduler.store.sqlite import Sqlite
from ..scheduler.store.store import Store
from ..scheduler.text import printable
from ..scheduler.time.clock import SystemClock
from ..sentinels.resolve import resolve_sentinel

T = TypeVar("T")
SQLITE_FILE = "wakeloop.db"


def user_settings() -> Settings:
    return load_settings(Path(find_home()), os.environ)


def open_services(settings: Settings) -> Services:
    """The store itself is opened at its first use."""
    if settings.notify and find_spec("apprise") is None:
        raise Refusal('The notify setting needs Apprise. Install wakeloop with its extra: pip install ".[notify]"')
    return _assemble(settings, *_open_store(settings))


def unusable_services(cause: str) -> Services:
    """For a server that must go on answering: whatever needs the store is refused with the cause."""

    def refuse() -> Database:
        raise StoreError(cause)

    return _assemble(Settings(Path(find_home()), "UTC"), Store(refuse), NoPeers())


def _assemble(settings: Settings, store: Store, peers: Peers) -> Services:
    return Services(
        settings,
        store,
        peers,
        SystemClock(),
        partial(resolve_sentinel, user_home=Path.home()),
        partial(_notify, urls=settings.notify),
        AgentCatalog(settings, os.environ),
        GitWorktrees(settings.home, os.environ),
        LocalChecker(settings, os.environ),
    )


def _open_store(settings: Settings) -> tuple[Store, Peers]:
    local = LocalPeers(settings.home / "nodes")
    if settings.database_url is None:
        return Store(partial(Sqlite, settings.home / SQLITE_FILE)), local
    if find_spec("psycopg") is None:
        raise Refusal('database_url needs psycopg. Install wakeloop with its extra: pip install ".[postgres]"')
    from ..scheduler.store.postgres import Postgres
    from ..scheduler.store.postgres_peers import PostgresPeers

    store = Store(partial(Postgres, settings.database_url))
    return store, PostgresPeers(store, settings.database_url, local, machine_name(settings.home))


def with_store(command: Callable[[Services, T], None], *, with_advice: bool = True) -> Callable[[T], None]:
    """Give a command the user's scheduler for as long as it runs."""

    def run(arguments: T) -> None:
        services = open_services(user_settings())
        with closing(services.store):
            interrupt_abandoned(services)  # So that nothing is shown as working after its server died.
            for advice in outdated_processes(services) if with_advice else ():
                print(f"wakeloop: {printable(advice)}", file=sys.stderr)
            command(services, arguments)

    return run


def _notify(title: str, body: str, urls: Sequence[str]) -> None:
    from ..machine.notifications import notify  # Rarely needed, and slow to import.

    notify(title, body, urls)
