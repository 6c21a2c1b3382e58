"""A day of five-minute CI polling on a virtual clock, with and without a watch."""

import os

import anyio
import pytest

from benchmarks.measuring import print_table
from tests.support.world import World, until

CHANGES = {20: "running", 23: "failed", 101: "running", 104: "passed", 230: "running", 231: "passed"}


async def replay(root, **watch):
    (status := root / "status").write_text("passed")
    with pytest.MonkeyPatch.context() as patch:
        async with anyio.create_task_group() as tasks:
            world = World(root, tasks, patch)
            agent, seen = await world.connect(), 0
            job = await agent.create("Check CI", every="5m", **watch)
            if watch:
                await world.command_in_thread("approve", job, "--yes")
            for slot in range(288):
                status.write_text(CHANGES.get(slot) or status.read_text())
                turns = len(agent.heard)
                await world.jump(300)
                await until(lambda: not world.sql("SELECT 1 FROM watch WHERE slot IS NOT NULL"))
                told = len(agent.heard) > turns and (not watch or f"| +{status.read_text()}" in agent.texts[-1])
                seen += slot in CHANGES and told
            await world.close()
    return len(agent.heard), seen


def main(folder):
    rows = []
    for name in ("Plain", "Watch"):
        (root := folder / name / "project").mkdir(parents=True)
        os.environ["WAKELOOP_HOME"] = str(root.parent / "store")
        watch = {"watch": ["cat", str(root.parent / "status")]} if name == "Watch" else {}
        rows.append((name, *anyio.run(lambda root=root, watch=watch: replay(root.parent, **watch))))
    print_table(("Job", "Model turns", f"Changes delivered at their own slot, of {len(CHANGES)}"), rows)
