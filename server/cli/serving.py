"""Commands that keep running."""

import gc
import os
import signal
import sys
from argparse import Namespace
from contextlib import closing

from ..wiring import open_scheduler, user_settings


def mcp(arguments: Namespace) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(
            number, lambda number, frame: os._exit(0)
        )  # There is nothing to clean up until the SDK has loaded.
    settings = user_settings()
    _ = settings.zone_name  # A bad TZ is better named now than at the first call.
    scheduler = open_scheduler(settings)
    gc.disable()  # Loading the SDK makes no garbage, and takes a fifth longer with the collector on.
    from ..stdio import serve_stdio

    serve_stdio(scheduler)
    scheduler.store.database.close()
    sys.stderr.flush()
    os._exit(0)  # Unloading the SDK would take another 200 ms.


def serve(arguments: Namespace) -> None:
    settings = user_settings()
    _ = settings.zone_name
    scheduler = open_scheduler(settings)
    from ..http.serve import serve_http

    with closing(scheduler.store.database):
        serve_http(scheduler, arguments.host, arguments.port, check_agents=arguments.check_agents)
