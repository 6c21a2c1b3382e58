"""A tool-calling loop that receives due prompts, and handles each run once even across a restart.

python examples/agent_loop.py handled.txt [RUNS]
"""

import os
import sys
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters


async def run_turn(client: Client, event: dict[str, str]) -> None:
    """Your model goes here: give it event["text"], and the tools from `await client.list_tools()`."""
    print(event["text"], flush=True)


async def main(ledger: Path, runs_left: float) -> None:
    settings = {name: value for name, value in os.environ.items() if name.startswith("WAKELOOP_")}
    # A fixed conversation id is what brings the jobs back after a restart.
    env = settings | {"WAKELOOP_CONVERSATION": "example-loop"}
    handled = set(ledger.read_text().split()) if ledger.exists() else set()

    async with Client(StdioServerParameters(command="wakeloop", args=["mcp"], env=env)) as client:
        # Creating the same job again returns the existing one. 1s is raised to min_interval, a minute by default.
        await client.call_tool("CronCreate", {"prompt": "Check the build.", "every": "1s"})
        while runs_left > 0:
            result = await client.call_tool("CronWait", {"timeoutSeconds": 50})
            if result.is_error:
                raise RuntimeError(result.content)
            for event in result.structured_content["runs"]:
                # With no receipt before a restart, a run is offered again under the same id.
                if event["run"] not in handled:
                    await run_turn(client, event)
                    handled.add(event["run"])
                    with ledger.open("a") as file:
                        print(event["run"], file=file)
                    runs_left -= 1


if __name__ == "__main__":
    anyio.run(main, Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else float("inf"))
