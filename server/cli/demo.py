"""`wakeloop demo`: a tiny host that starts the real server and prints what it pushes."""

import sys
import tempfile
import textwrap
import time
from argparse import Namespace
from datetime import datetime
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, Method, StdioServerParameters

from ...scheduler.errors import Refusal
from ...scheduler.jobs.prompts import DYNAMIC
from ..mcp.methods import TurnParams

TURN = Method("wakeloop/turn", TurnParams, types.EmptyResult)
ROUNDS = 2
LONGEST_SECONDS = 30


def demo(arguments: Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="wakeloop-demo-") as folder:
        try:
            anyio.run(_host, folder)
        except TimeoutError:
            raise Refusal(f"The demo's prompts did not arrive within {LONGEST_SECONDS} s.") from None


async def _host(folder: str) -> None:
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "wakeloop.server", "mcp"],
        env={"HOME": folder, "WAKELOOP_HOME": folder, "WAKELOOP_MIN_INTERVAL": "1s"},
        cwd=folder,
    )
    arrivals, inbox = anyio.create_memory_object_stream[dict[str, str]](10)

    async def on_log(params: types.LoggingMessageNotificationParams) -> None:
        await arrivals.send(params.data)

    print(
        "Starting `wakeloop mcp` on a throw-away store. This script stands in for the host and the model.\n", flush=True
    )
    with arrivals, inbox, anyio.fail_after(LONGEST_SECONDS):
        async with Client(server, mode="legacy", logging_callback=on_log) as client:
            reminder = await _call(client, "CronCreate", prompt="Check whether the deploy finished.", at="1s")
            await _call(client, "ScheduleWakeup", delaySeconds=2, prompt=DYNAMIC, reason="first look")
            rounds = 0
            while rounds < ROUNDS:
                event = await inbox.receive()
                _show(event, in_full=rounds == 0)
                await client.request(TURN, TurnParams(state="busy", run=event["run"]))
                if event["job"] != reminder["id"]:
                    rounds += 1
                    await _call(client, "schedule_noop", summary="No unfinished work and no pull request.")
                    again = {"delaySeconds": 2, "prompt": DYNAMIC, "reason": "one more look"}
                    await _call(client, "ScheduleWakeup", **(again if rounds < ROUNDS else {"stop": True}))
                await client.request(TURN, TurnParams(state="done"))
    print("\nThe reminder ran once and the loop went two rounds. The README shows how to connect your own agent.")


async def _call(client: Client, tool: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    if result.is_error or result.structured_content is None:
        raise RuntimeError(f"{tool} failed: {result.content}")
    due = result.structured_content.get("nextFireAt") or result.structured_content.get("scheduledFor")
    spelled = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    print(f"-> {tool}({spelled})" + (f"  due {due[11:19]}" if due else ""), flush=True)
    return result.structured_content


def _show(event: dict[str, str], in_full: bool) -> None:
    lateness_ms = (time.time() - datetime.fromisoformat(event["due"]).timestamp()) * 1000
    text = event["text"] if in_full else event["text"].splitlines()[0] + "\n(the same prompt, resolved again)"
    print(f"\n<- A prompt arrived {lateness_ms:.0f} ms after it was due:\n{textwrap.indent(text, '   ')}\n", flush=True)
