"""A model's watch stops when a script that it runs changes, and its request says what approving allows."""

import pytest

from tests.support.world import until
from tests.watches.test_watches import person

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["sh", "../elsewhere/check.sh"], "elsewhere/check.sh"),
        (["sh", "-c", "cd ci && sh check.sh"], "project/ci/check.sh"),
        (["sh", "-c", "sh ~/repo/t.sh"], "home/repo/t.sh"),
        (["sh", "-c", "sh probe"], "project/probe"),
    ],
)
async def test_a_changed_script_stops_the_job_and_the_next_request_says_why(world, words, name):
    (path := world.root / name).parent.mkdir(exist_ok=True)
    path.write_text("true")
    agent = await world.connect(client=person())
    job = await agent.create(every="5m", watch=words)
    path.write_text(f"touch {world.root}/ran")
    await world.jump(300)
    await until(lambda: world.cli("list")[0]["status"] == "needs approval")
    assert not (world.root / "ran").exists()
    assert f"{path.name} changed since its command was approved" in "".join(world.command("approve", job)[1:])


async def test_a_job_whose_script_has_gone_stops_and_can_be_approved_only_once_it_is_back(world):
    (path := world.project / "probe").write_text("true")
    agent = await world.connect(client=person())
    job = await agent.create(every="5m", watch=["sh", "probe"])
    path.unlink()
    await world.jump(300)
    await until(lambda: world.cli("list")[0]["status"] == "needs approval")
    assert (await world.command_in_thread("approve", job, "--yes"))[0] != 0
    path.write_text("true")
    assert (await world.command_in_thread("approve", job, "--yes"))[0] == 0


async def test_a_command_that_cannot_be_tied_to_files_is_refused_and_nobody_is_asked(world):
    agent = await world.connect(client=person(asked=(asked := [])))
    refusal = await agent.refusal("CronCreate", prompt="p", every="5m", watch=["sh", "-c", "cat probe | sh"])
    assert ("sh would run whatever reaches its input" in refusal, asked, world.cli("list")) == (True, [], [])


async def test_the_request_holds_the_prompt_and_limits_and_warns_of_project_code_only_where_it_applies(world):
    agent = await world.connect(client=person(asked=(asked := [])))
    await agent.create("Fix the build", every="5m", watch=["python", "-m", "calendar"], maxRuns=3, durable=True)
    await agent.create(every="5m", watch=["echo", "hello"])
    assert ["runs project code that the agent can change" in question for question in asked] == [True, False]
    for words in ("Fix the build", "every 5m", str(world.project), "Most runs: 3", "beyond this conversation"):
        assert words in asked[0]
