"""Three `wakeloop serve` nodes on one PostgreSQL, with many conversations streaming events over HTTP."""

import asyncio
import json
import os
import time
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import psycopg

from tests.support.process import ServeProcess, wakeloop
from wakeloop.scheduler.access import tokens
from wakeloop.scheduler.delivery import conversations
from wakeloop.scheduler.jobs import creating
from wakeloop.scheduler.settings import Settings
from wakeloop.scheduler.store.records import Identity
from wakeloop.scheduler.time.triggers import When
from wakeloop.server.wiring import open_services

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


class Cluster:
    """Each job is due once in each period, and the jobs are spread evenly over it."""

    def __init__(self, postgres, folder, conversation_count, job_count, runs_a_second):
        self.postgres, self.folder, self.stack = postgres, folder, ExitStack()
        self.names = [f"chat{number}" for number in range(conversation_count)]
        self.job_count, self.gap_ms = job_count, 1000 / runs_a_second
        self.arrivals = defaultdict(list)
        self.connected = set()

    def __enter__(self):
        variables = {"WAKELOOP_DATABASE_URL": self.postgres.emptied(), "WAKELOOP_MAX_RUNS_PER_HOUR": "100000"}
        self._seed()
        wakeloop("move-store", env=variables | {"WAKELOOP_HOME": str(self.folder / "seed")})
        # A home each makes them three machines, which know each other only by their leases.
        homes = [{"WAKELOOP_HOME": str(self.folder / f"node{number}")} for number in range(3)]
        self.nodes = [self.stack.enter_context(ServeProcess(os.environ | variables | home)) for home in homes]
        return self

    def __exit__(self, *_):
        self.stack.close()

    def _seed(self):
        s = open_services(Settings(self.folder / "seed", "UTC", min_interval=1, max_jobs=self.job_count))
        period_ms = round(self.job_count * self.gap_ms)
        with closing(s.store):
            self.token = tokens.create(s, "load", None)
            principal = s.store.tokens.named()[0].id
            people = [Identity(f"{principal}:{name}", "load", os.getcwd()) for name in self.names]

            def create_all():
                for number in range(self.job_count):
                    s.clock = SimpleNamespace(now=lambda number=number: 2**41 + round(number * self.gap_ms) - period_ms)
                    who = people[number % len(people)]
                    conversations.open_conversation(s, who, None, insist=False, resuming=False)
                    creating.create(s, who, f"Check service {number}", When(every=f"{period_ms}ms"))

            s.store.atomically(create_all)
            for table in (
                "job",
                "conversation",
            ):  # Only now, so that seeding does not count the token's jobs each time.
                s.store.query(f"UPDATE {table} SET principal = ?", [principal])

    def sql(self, statement, *values):
        with psycopg.connect(self.postgres.url, options="-c search_path=wakeloop") as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    async def run(self, seconds, faults=False):
        """Let slots come due for that long, then stop the jobs and wait for what is still on its way."""
        listeners = [asyncio.create_task(self._listen(number)) for number in range(len(self.names))]
        async with asyncio.timeout(120):
            while len(self.connected) < len(self.names):
                await asyncio.sleep(0.2)
        self.start_ms = round(time.time() * 1000) + 5000 + self.job_count // 5
        self.end_ms = self.start_ms + seconds * 1000
        shift = "next_at = next_at + %s, anchor_at = anchor_at + %s, expires_at = NULL"
        await asyncio.to_thread(self.sql, f"UPDATE job SET {shift}", *[self.start_ms - 2**41] * 2)
        await asyncio.to_thread(self.sql, "ANALYZE; SELECT pg_notify('wakeloop_' || id, '*') FROM nodes")
        await asyncio.sleep(self.start_ms / 1000 - time.time())
        if faults:
            await asyncio.sleep(seconds / 4)
            self.nodes[0].process.kill()
            await asyncio.sleep(seconds / 4)
            await asyncio.to_thread(self.postgres.crash)
            await asyncio.sleep(2)
            await asyncio.to_thread(self.postgres.start)
        await asyncio.sleep(self.end_ms / 1000 - time.time())
        self.memory_mib = [psutil.Process(node.process.pid).memory_info().rss >> 20 for node in self.nodes[faults:]]
        for _ in range(60):
            await asyncio.sleep(1)
            if await asyncio.to_thread(self.lost_slots) == 0:
                break
        for listener in listeners:
            listener.cancel()
        await asyncio.gather(*listeners, return_exceptions=True)

    async def _listen(self, number):
        """As a client should: on any break, go to another node with the last cursor."""
        place, node = {"cursor": None}, number
        await asyncio.sleep(number / 200)
        while True:
            with suppress(OSError):
                await self._stream(self.names[number], self.nodes[node % 3], place)
            node += 1 + number // 3 % 2
            await asyncio.sleep(0.2 + number % 100 / 100)

    async def _stream(self, name, node, place):
        params = {"name": "prompt.due", "_meta": META, **place}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "events/stream", "params": params})
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(node.url).port)
        with closing(writer):
            writer.write(
                f"POST /mcp HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
                f"Wakeloop-Conversation: {name}\r\nMcp-Protocol-Version: 2026-07-28\r\nMcp-Method: events/stream\r\n"
                "Mcp-Name: prompt.due\r\nAccept: application/json, text/event-stream\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            async for line in reader:
                if (
                    line.startswith(b"data: ")
                    and line.endswith(b"\n")
                    and (params := json.loads(line[6:]).get("params"))
                ):
                    place["cursor"] = params["cursor"]
                    self.connected.add(name)
                    if event := params.get("data"):
                        self.arrivals[event["run"]].append((time.time(), name, event))

    def expected_slots(self):
        return int((self.end_ms - self.start_ms - 1) // self.gap_ms) + 1

    def lost_slots(self):
        """Slots of the timed window that no run which arrived in the right conversation stands for."""
        period_ms, covered = round(self.job_count * self.gap_ms), set()
        for run, conversation, slot, missed, merged in self.sql(
            "SELECT id, conversation, slot, missed, merged FROM run"
        ):
            if any(conversation.endswith(f":{name}") for _, name, _ in self.arrivals.get(run, ())):
                covered |= {slot + step * period_ms for step in range(-missed, merged + 1)}
        return self.expected_slots() - sum(slot < self.end_ms for slot in covered)

    def repeats(self, labelled):
        return sum(
            ("possible repeat" in event["text"]) == labelled
            for each in self.arrivals.values()
            for _, _, event in each[1:]
        )

    def lateness_ms(self):
        firsts = [
            (at, datetime.fromisoformat(event["due"]).timestamp()) for (at, _, event), *_ in self.arrivals.values()
        ]
        return sorted((at - due) * 1000 for at, due in firsts if due * 1000 < self.end_ms)
