"""Commands that keep running."""

import gc
import os
import signal
import sys
from argparse import Namespace

from ...scheduler.errors import Refusal
from ...scheduler.services import Services
from ..wiring import open_services, unusable_services, user_settings


def _open_checked() -> Services:
    settings = user_settings()
    _ = settings.zone_name  # A bad TZ is better named now than at the first call.
    return open_services(settings)


def mcp(arguments: Namespace) -> None:
    # There is nothing to clean up until the SDK has loaded.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: os._exit(0))
    try:
        services = _open_checked()
        services.node = services.peers.join()
    except (Refusal, OSError) as cause:  # Some hosts will not start if a server exits.
        services = unusable_services(f"wakeloop cannot work: {cause} Once that is mended, restart this program.")
    gc.disable()  # Loading the SDK makes no garbage, and takes a fifth longer with the collector on.
    from ..mcp.stdio import serve_stdio

    serve_stdio(services)
    sys.stderr.flush()
    os._exit(0)  # Unloading the SDK would take another 200 ms.


def serve(arguments: Namespace) -> None:
    services = _open_checked()
    _ = services.store.database  # With a store that cannot be used, it says so and exits.
    from ..http.serve import serve_http

    serve_http(services, arguments.host, arguments.port, check_agents=arguments.check_agents)
