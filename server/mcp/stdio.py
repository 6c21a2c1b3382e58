"""`wakeloop mcp`: one host's server, for as long as its stdin stays open."""

import gc
import logging
import os
import signal
import threading

import anyio

from ...hosts.base.host import Surroundings
from ...machine.project import find_project
from ...scheduler.engine import running_engine
from ...scheduler.services import Services
from ...scheduler.watches.runner import WatchRunner
from .connection import Connection
from .methods import build_server
from .stdio_transport import stdio_streams

LONGEST_SHUTDOWN_SECONDS = 0.7


def serve_stdio(services: Services) -> None:
    logging.basicConfig(format="wakeloop: %(message)s")
    gc.freeze()  # Otherwise a full collection walks the SDK's objects, for 30 ms, at a moment of its choosing.
    gc.enable()
    anyio.run(_serve, services)
    for thread in threading.enumerate():  # A last notification may be on its way. `_exit_soon` bounds this wait.
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()


async def _serve(services: Services) -> None:
    here = Surroundings(find_project(os.getcwd()), os.environ)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_stop_on_signal, tasks.cancel_scope)
        async with stdio_streams() as (received, output), running_engine(services) as engine:
            WatchRunner(engine)
            connection = Connection(engine, here)
            server = build_server(lambda _: connection)
            await server.run(received, output, server.create_initialization_options())
            _exit_soon()
        tasks.cancel_scope.cancel()


async def _stop_on_signal(everything: anyio.CancelScope) -> None:
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    with anyio.open_signal_receiver(*numbers) as signals:
        for number in numbers:
            signal.signal(number, _exit_soon)
        await anext(signals)
        everything.cancel()
    for number in numbers:
        signal.signal(number, signal.SIG_IGN)


def _exit_soon(*_: object) -> None:
    """Every answer is already on disk, so a clean-up that drags can be cut short."""
    deadline = threading.Timer(LONGEST_SHUTDOWN_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
