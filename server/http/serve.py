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
from ...scheduler.schedules.dispatcher import dispatching
from ...scheduler.services import Services
from ...scheduler.store.records import Server
from ...scheduler.watches.runner import WatchRunner
from .app import build_app
from .guard import Guard
from .remote_mcp import RemoteMcp

_EVERY_ADDRESS = ("0.0.0.0", "::")


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # They are ours, because agents and the store need stopping too.


@asynccontextmanager
async def serving(s: Services, url: str, *, check_agents: bool = False) -> AsyncGenerator[ASGIApp]:
    """Run the schedules, and give the web application that goes with them."""
    runner = LocalAgentRunner(s.settings, os.environ)
    async with running_engine(s) as engine:
        with dispatching(engine, runner, url) as dispatcher:
            WatchRunner(engine)
            if check_agents:
                engine.tasks.start_soon(_check_agents, s, runner, dispatcher.server)
            remote = RemoteMcp(engine)
            async with remote.running():
                yield Guard(build_app(s), remote, s, url)


@asynccontextmanager
async def answering(app: ASGIApp, listener: socket.socket) -> AsyncGenerator[None]:
    server = _WebServer(
        uvicorn.Config(app, lifespan="off", ws="none", log_config=None, access_log=False, server_header=False)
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


async def _check_agents(s: Services, runner: LocalAgentRunner, server: Server) -> None:
    """Try each agent that is installed or wanted, with the very variables that its runs will have."""
    catalog, problems = runner.catalog, dict[str, str | None]()
    named = s.store.run("SELECT DISTINCT agent FROM schedules JOIN jobs USING (id) WHERE ending IS NULL")
    wanted = {s.settings.agent, *s.settings.agents, *(name for (name,) in named)}

    async def check(name: str) -> None:
        problems[name] = await runner.check_start(catalog.profiles[name])

    async with anyio.create_task_group() as checks:
        for name, profile in catalog.profiles.items():
            if name in wanted or catalog.is_installed(profile):
                checks.start_soon(check, name)
    s.store.atomically(lambda: s.store.update(server, agent_checks=json.dumps(problems, sort_keys=True)))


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
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with serving(s, url, check_agents=check_agents) as app, answering(app, listener):
            link = tokens.sign_in_link(s, url)
            print(f"wakeloop is serving at {url}\nSign in, once, within the hour: {link}", flush=True)
            await anext(signals)
