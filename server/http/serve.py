"""Start everything that `wakeloop serve` runs, and stop it cleanly."""

import gc
import json
import logging
import os
import signal
import socket
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import anyio
import uvicorn
from starlette.types import ASGIApp

from ...hosts.agents.runner import LocalAgentRunner
from ...scheduler.access import tokens
from ...scheduler.engine import running_engine
from ...scheduler.errors import Refusal
from ...scheduler.schedules.dispatcher import Dispatcher
from ...scheduler.services import Services, atomic
from ...scheduler.watches.runner import WatchRunner
from ...scheduler.worker import Worker
from ..wiring import open_services
from .app import build_app
from .guard import Guard
from .remote_mcp import RemoteMcp

GRACE_SECONDS = 1
_EVERY_ADDRESS = ("0.0.0.0", "::")


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # They are ours, because agents and the store need stopping too.


@asynccontextmanager
async def serving(s: Services, url: str, *, check_agents: bool = False) -> AsyncGenerator[tuple[ASGIApp, Worker]]:
    """Run the schedules, and give the web application that goes with them."""
    runner, reader = LocalAgentRunner(s.settings, os.environ), Worker(open_services(s.settings))
    try:
        async with running_engine(s) as engine:
            Dispatcher(engine, runner, url)
            WatchRunner(engine)
            if check_agents:
                engine.tasks.start_soon(_check_agents, engine.worker, runner)
            remote = RemoteMcp(engine)
            async with remote.running():
                yield Guard(build_app(s, engine.worker, reader), remote, s, reader, url), engine.worker
    finally:
        with anyio.move_on_after(GRACE_SECONDS, shield=True):
            await reader.call(lambda s: s.store.close())
        reader.stop()


@asynccontextmanager
async def answering(app: ASGIApp, listener: socket.socket) -> AsyncGenerator[None]:
    server = _WebServer(
        uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
    )
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.serve, [listener])
        try:
            yield
        finally:
            # Event streams never end by themselves, and their clients reconnect.
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            server.should_exit = True


async def _check_agents(worker: Worker, runner: LocalAgentRunner) -> None:
    """Try each agent that is installed or wanted, with the very variables that its runs will have."""
    catalog, problems = runner.catalog, dict[str, str | None]()
    wanted = await worker.until_stored(
        lambda s: {s.settings.agent, *s.settings.agents, *s.store.schedules.agents_in_use()}
    )

    async def check(name: str) -> None:
        problems[name] = await runner.check_start(catalog.profiles[name])

    async with anyio.create_task_group() as checks:
        for name, profile in catalog.profiles.items():
            if name in wanted or catalog.is_installed(profile):
                checks.start_soon(check, name)
    worker.post(_note_checks, json.dumps(problems, sort_keys=True))


@atomic
def _note_checks(s: Services, checks: str) -> None:
    server = s.store.servers.get(s.node)
    server.agent_checks = checks
    s.store.save(server)


def serve_http(s: Services, host: str, port: int, *, check_agents: bool) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise Refusal(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = "localhost" if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    gc.freeze()
    with listener:
        anyio.run(partial(_serve, s, listener, f"http://{name}:{listener.getsockname()[1]}", check_agents))


async def _serve(s: Services, listener: socket.socket, url: str, check_agents: bool) -> None:
    async def announce(worker: Worker) -> None:
        link = await worker.until_stored(tokens.sign_in_link, url)
        print(f"wakeloop is serving at {url}\nSign in, once, within the hour: {link}", flush=True)

    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with (
            serving(s, url, check_agents=check_agents) as (app, worker),
            answering(app, listener),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(announce, worker)
            await anext(signals)
            tasks.cancel_scope.cancel()
