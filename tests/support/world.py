"""Real servers and real MCP clients in one process, on one store and a virtual clock."""

import contextvars
import io
import json
import os
import socket
from contextlib import asynccontextmanager, closing, redirect_stderr, redirect_stdout
from dataclasses import replace
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, Method
from mcp.client.extension import ClientExtension, NotificationBinding
from mcp.shared.memory import create_client_server_memory_streams
from pydantic import BaseModel, ConfigDict

from tests.support.clock import VirtualClock, settle, workers
from wakeloop.hosts.base.host import Surroundings
from wakeloop.scheduler.engine import running_engine
from wakeloop.scheduler.settings import load_settings
from wakeloop.scheduler.watches.runner import WatchRunner
from wakeloop.scheduler.worker import Worker
from wakeloop.server import wiring
from wakeloop.server.cli.parser import run as run_command
from wakeloop.server.http.serve import answering, serving
from wakeloop.server.mcp.connection import Connection
from wakeloop.server.mcp.methods import build_server


class Fields(BaseModel):
    model_config = ConfigDict(extra="allow")


class EventsClient(ClientExtension):
    identifier = "io.modelcontextprotocol/events"

    def __init__(self, agent):
        self.agent = agent

    def notifications(self):
        def binding(kind):
            async def note(params):
                self.agent.stream.append((kind, params.model_dump()))
                if kind == "event":
                    self.agent.heard.append(params.data)

            return NotificationBinding(method=f"notifications/events/{kind}", params_type=Fields, handler=note)

        return [binding(kind) for kind in ("active", "event", "heartbeat")]


class Process:
    services: Any

    def __init__(self):
        self.leave, self.gone = anyio.Event(), anyio.Event()

    async def close(self):
        self.leave.set()
        await self.gone.wait()
        await settle()

    async def kill(self):
        """End with no chance to write anything more."""
        self.services.store.close()
        await self.close()


class Agent(Process):
    """A host with its own server."""

    client: Client

    def __init__(self):
        super().__init__()
        self.heard, self.logs, self.stream = [], [], []
        self.meta = None

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments, meta=self.meta)
        assert not result.is_error, result.content[0].text
        await settle()
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments, meta=self.meta)
        assert result.is_error, result.structured_content
        return result.content[0].text

    async def create(self, prompt="check the deploy", **arguments):
        return (await self.call("CronCreate", prompt=prompt, **arguments))["id"]

    async def wake_in(self, seconds, prompt="keep going"):
        return await self.call("ScheduleWakeup", delaySeconds=seconds, prompt=prompt, reason="waiting for CI")

    async def jobs(self):
        return (await self.call("CronList"))["jobs"]

    async def request(self, method, **params):
        result = await self.client.request(Method(method, Fields, Fields), Fields(**params))
        await settle()
        return result.model_dump()

    async def turn(self, state, event=None, **more):
        await self.request("wakeloop/turn", state=state, **({"run": event["run"]} if event else {}), **more)

    @property
    def texts(self):
        return [event["text"] for event in self.heard]


class Serving(Process):
    url: str

    async def run(self, task_status):
        with closing(self.services.store), socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            async with serving(self.services, self.url) as (app, _), answering(app, listener):
                task_status.started()
                await self.leave.wait()
        self.gone.set()


async def until(condition):
    """For what other processes and threads do, which the virtual clock cannot hurry."""
    with anyio.fail_after(30):
        while not (result := condition()):
            await anyio.sleep(0.02)
    await settle()
    return result


def _watch_workers(monkeypatch):
    """Let `settle` wait for them, and fail whatever uses a worker's store behind its back."""
    start, run = Worker.__init__, Worker._run

    def watched_run(worker, *arguments, **options):
        try:
            return run(worker, *arguments, **options)
        finally:
            worker._s.store.asked_at = None

    def watched_start(worker, s):
        connect = s.store._connect

        def watched_connect():
            database = connect()
            query = database.query

            def watched_query(*arguments):
                assert s.store.asked_at is not None, "the store was used other than through its worker"
                return query(*arguments)

            database.query = watched_query
            return database

        s.store._connect = watched_connect
        start(worker, s)
        workers.add(worker)

    monkeypatch.setattr(Worker, "__init__", watched_start)
    monkeypatch.setattr(Worker, "_run", watched_run)


class World:
    def __init__(self, root, tasks, monkeypatch):
        self.root, self.tasks = root, tasks
        self.project, self.home, self.store = root / "project", root / "home", root / "store"
        self.clock = VirtualClock()
        self.jump = self.clock.jump
        self.notifications = []
        self.agents = []
        self.servers = []
        _watch_workers(monkeypatch)
        monkeypatch.setattr(wiring, "SystemClock", lambda: self.clock)
        monkeypatch.setattr(wiring, "_notify", lambda title, body, urls: self.notifications.append(f"{title}: {body}"))

    def services(self, **settings):
        variables = {f"WAKELOOP_{key.upper()}": str(value) for key, value in settings.items()}
        loaded = load_settings(self.store, os.environ | variables)
        return wiring.open_services(replace(loaded, timezone=loaded.timezone or "UTC"))

    async def connect(self, name="test-host", mode="legacy", project=None, environ=None, client=None, **settings):
        agent = Agent()
        agent.services = self.services(**settings)
        here = Surroundings(str(project or self.project), {**os.environ, **(environ or {})})
        await self.tasks.start(self._host, agent, here, name, mode, client or {})
        self.agents.append(agent)
        await settle()
        return agent

    async def _host(self, agent, here, name, mode, options, task_status):
        async def on_log(params):
            agent.logs.append(params)
            agent.heard.append(params.data)

        identity = types.Implementation(name=name, version="1")
        with closing(agent.services.store):
            async with running_engine(agent.services) as engine:
                WatchRunner(engine)
                agent.client = Client(
                    _in_memory(Connection(engine, here)),
                    mode=mode,
                    client_info=identity,
                    logging_callback=on_log,
                    extensions=[EventsClient(agent)],
                    **options,
                )
                async with agent.client:
                    task_status.started()
                    await agent.leave.wait()
        agent.gone.set()

    async def serve(self, **settings):
        """`wakeloop serve`, with its web application on a real loopback port."""
        server = Serving()
        server.services = self.services(**settings)
        await self.tasks.start(server.run)
        self.servers.append(server)
        await settle()
        return server

    def sql(self, statement, *values):
        with closing(self.services().store) as store:
            return store.query(statement, values)

    def notices(self):
        """All of them, oldest first, leaving each place still to show them."""
        return [text for (text,) in self.sql("SELECT text FROM notice ORDER BY created_at")]

    def configure(self, text):
        self.store.mkdir(exist_ok=True)
        with (self.store / "config.toml").open("a") as file:
            print(text, file=file)

    async def every(self, seconds, times):
        for _ in range(times):
            await self.jump(seconds)

    def command(self, *words):
        """The command line's exit status, stdout and stderr."""
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            status = run_command([str(word) for word in words])
        return status, out.getvalue(), err.getvalue()

    async def command_in_thread(self, *words):
        """For commands that start an event loop of their own."""
        return await anyio.to_thread.run_sync(contextvars.Context().run, self.command, *words)

    def cli(self, *words):
        status, out, err = self.command(*words, "--json")
        assert status == 0, err
        return json.loads(out)

    def cli_refusal(self, *words):
        status, out, err = self.command(*words)
        assert (status, out) == (1, "")
        return err

    def states(self, job=None):
        """Oldest first."""
        return [run["state"] for run in reversed(self.cli("runs", *filter(None, [job])))]

    async def close(self):
        for agent in self.agents + self.servers:
            await agent.close()
        self.tasks.cancel_scope.cancel()


@asynccontextmanager
async def _in_memory(connection):
    """The same message loop that stdio runs, in either era."""
    server = build_server(lambda _: connection)
    async with create_client_server_memory_streams() as (ours, theirs), anyio.create_task_group() as tasks:
        tasks.start_soon(server.run, *theirs, server.create_initialization_options())
        yield ours
        tasks.cancel_scope.cancel()
