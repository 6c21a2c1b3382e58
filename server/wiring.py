"""The one place where the scheduler is given its parts."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..scheduler.clock import Clock, SystemClock
from ..scheduler.core import Scheduler
from ..scheduler.home import find_home
from ..scheduler.ports import Notifier
from ..scheduler.settings import Settings, load_settings
from ..scheduler.store.local_peers import LocalPeers
from ..scheduler.store.rows import Store
from ..scheduler.store.sqlite import Sqlite
from ..sentinels.resolve import resolve_prompt

T = TypeVar("T")


def user_settings() -> Settings:
    return load_settings(Path(find_home()), os.environ)


def open_scheduler(
    settings: Settings, clock: Clock | None = None, notify: Notifier | None = None, user_home: Path | None = None
) -> Scheduler:
    return Scheduler(
        settings,
        Store(Sqlite(settings.home / "wakeloop.db")),
        LocalPeers(settings.home / "nodes"),
        clock or SystemClock(),
        partial(resolve_prompt, user_home=user_home or Path.home()),
        notify or _notify,
    )


def with_store(command: Callable[[Scheduler, T], None]) -> Callable[[T], None]:
    """Give a command the user's scheduler for as long as it runs."""

    def run(arguments: T) -> None:
        scheduler = open_scheduler(user_settings())
        with closing(scheduler.store.database):
            command(scheduler, arguments)

    return run


def _notify(title: str, body: str) -> None:
    from ..hosts.desktop import notify_desktop  # Rarely needed, and slow to import.

    notify_desktop(title, body)
