"""Commands that keep running."""

import gc
import os
import signal
import sys
from argparse import Namespace
from contextlib import closing

from ...scheduler.core import Scheduler
from ..wiring import open_scheduler, user_settings


def _open_checked() -> Scheduler:
    settings = user_settings()
    _ = settings.zone_name  # A bad TZ is better named now than at the first call.
    return open_scheduler(settings)


def mcp(arguments: Namespace) -> None:
    # There is nothing to clean up until the SDK has loaded.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: os._exit(0))
    scheduler = _open_checked()
    gc.disable()  # Loading the SDK makes no garbage, and takes a fifth longer with the collector on.
    from ..stdio import serve_stdio

    serve_stdio(scheduler)
    scheduler.store.database.close()
    sys.stderr.flush()
    os._exit(0)  # Unloading the SDK would take another 200 ms.


def serve(arguments: Namespace) -> None:
    scheduler = _open_checked()
    from ..http.serve import serve_http

    with closing(scheduler.store.database):
        serve_http(scheduler, arguments.host, arguments.port, check_agents=arguments.check_agents)
