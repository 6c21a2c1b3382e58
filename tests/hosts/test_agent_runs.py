"""What an ACP agent reports, as it ends up in its run."""

import json

import pytest

from tests.support.repo import AGENTS, make_repo
from tests.support.world import until

pytestmark = pytest.mark.anyio


def script(*steps):
    return f"PLAY {json.dumps(steps)}"


async def start(world, *steps):
    world.configure(AGENTS)
    make_repo(world.project)
    await world.serve()
    job = world.cli("add", "--name", "triage", "--prompt", script(*steps), "--agent", "asker", "--every", "1h")
    return world.cli("run", job["id"])["id"]


async def reaches(world, run, state, asked=0):
    return await until(lambda: ((now := world.cli("runs", run))["state"], now.get("asked")) == (state, asked) and now)


async def test_a_run_costs_its_sessions_last_total(world):
    run = await start(world, {"say": "More?"}, {"cost": 0.25})
    await reaches(world, run, "waiting", asked=1)
    world.cli("answer", run, script({"say": "More?"}, {"cost": 0.5}))
    await reaches(world, run, "waiting", asked=2)
    world.cli("answer", run, script({"cost": 0.75}))
    ended = await reaches(world, run, "failed", asked=2)
    assert (ended["cost"], ended["tokens"], "no reply and no action" in ended["reason"]) == (0.75, 3000, True)


async def test_a_request_that_hides_its_command_can_only_be_denied(world):
    run = await start(world, {"ask": {"toolCallId": "t", "kind": "execute", "title": "Tidy up"}})
    request = (await reaches(world, run, "waiting", asked=1))["request"]
    assert (request["whole"], "which command" in request["parts"][-1]["text"]) == (False, True)
    world.cli("answer", run, "deny")
    assert (await reaches(world, run, "done", asked=1))["summary"] == "reject_once"
