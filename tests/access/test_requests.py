"""A person approves exactly what they were shown, and all of it."""

import asyncio

import pytest

from tests.schedules.test_schedules import add, outcome, reaches, repo  # noqa: F401
from tests.support.world import until
from wakeloop.hosts.agents.runner import LocalAgentRunner
from wakeloop.scheduler.store.content import Content, Part

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("repo")]


@pytest.fixture
def asking(world, monkeypatch):
    """Start a run whose agent asks for these commands, all at once, and replies with the verdicts."""

    async def start(*commands):
        async def take_turn(runner, turn, witness):
            asks = [witness.permit(Content("Run a command", (Part("command", text),))) for text in commands]
            return str(await asyncio.gather(*asks))

        monkeypatch.setattr(LocalAgentRunner, "take_turn", take_turn)
        await world.serve()
        return await outcome(world, add(world, "p", agent="asker"))

    return start


async def test_a_long_command_is_shown_to_its_last_line_or_not_at_all(world, asking):
    script = "".join(f"echo {'x' * 60} {number}\n" for number in range(519)) + "rm -f precious.txt"
    run = await asking(script)
    assert run["request"]["parts"] == [{"type": "command", "label": "", "text": script}]
    assert all("rm -f precious.txt" in world.command(verb, run["id"])[1] for verb in ("answer", "runs"))
    assert [("echo" in each, "too long to show" in each) for each in world.notifications] == [(False, True)]


async def test_a_request_past_the_limit_can_only_be_denied(world, asking):
    run = await asking("echo " + "x" * 1_000_000 + "; rm -f precious.txt")
    assert "it cannot be allowed" in world.command("answer", run["id"])[1]
    assert "cannot be allowed" in world.cli_refusal("answer", run["id"], "allow")
    world.cli("answer", run["id"], "deny")
    assert (await reaches(world, run["id"], "done"))["reply"] == "[False]"


async def test_characters_that_draw_nothing_are_made_visible_everywhere(world, asking):
    run = await asking("ls \u202e\u200b\u3164\x1b[2K\r\0\ud83d;\n\trm é")
    shown = "ls \\u202e\\u200b\\u3164\\x1b[2K\\r\\x00\\ud83d;"
    assert run["request"]["parts"][0]["text"] == f"{shown}\n\trm é"
    assert (shown in world.command("answer", run["id"])[1], shown in world.notifications[0]) == (True, True)


async def test_an_answer_names_its_request_so_a_second_one_allows_nothing_more(world, asking):
    run = await asking("git status", "rm -f precious.txt")
    first = run["request"]["id"]
    assert f"wakeloop answer {run['id']} --request {first}" in world.notifications[0]
    world.cli("answer", run["id"], "--request", first, "allow")
    await until(lambda: world.cli("runs", run["id"])["asked"] == 2)
    for words in ([run["id"], "--request", first], [first]):
        assert "asked something else" in world.cli_refusal("answer", *words, "allow")
    world.cli("answer", run["id"], "deny")
    assert (await reaches(world, run["id"], "done"))["reply"] == "[True, False]"


async def test_the_same_command_asked_twice_needs_two_answers(world, asking):
    run = await asking("deploy", "deploy")
    world.cli("answer", run["id"], "allow")
    await until(lambda: world.cli("runs", run["id"])["asked"] == 2)
    assert world.states() == ["waiting"]


@pytest.mark.parametrize(("verdict", "state", "mode"), [("allow", "done", "(ask)"), ("deny", "waiting", "(plan)")])
async def test_words_on_a_plan_reach_the_agent_with_the_verdict(world, verdict, state, mode):
    await world.serve()
    run = await outcome(world, add(world, "Tidy up.", "--plan-first", agent="asker"))
    world.cli("answer", run["id"], verdict, "but keep the legacy table")
    reply = (await reaches(world, run["id"], state))["reply"]
    assert (reply.startswith(mode), reply.endswith("but keep the legacy table")) == (True, True)


async def test_an_edit_makes_a_new_request_and_the_old_one_approves_nothing(world):
    job = await (await world.connect(agent="asker")).create(every="1h", fresh=True, name="n")
    [shown] = world.cli("status")["approvals"]
    assert world.cli("status")["approvals"] == [shown]
    world.cli("edit", job, "--autopilot")
    assert "has changed" in world.cli_refusal("approve", job, "--yes", "--request", shown["request"]["id"])
    [renewed] = world.cli("status")["approvals"]
    assert ["without asking" in each["description"] for each in (shown, renewed)] == [False, True]


async def test_a_request_that_the_agent_takes_back_is_no_longer_asked(world, monkeypatch):
    gives_up = asyncio.Event()

    async def take_turn(runner, turn, witness):
        waiting = asyncio.ensure_future(witness.permit(Content("Run a command", (Part("command", "ls"),))))
        await gives_up.wait()
        waiting.cancel()
        await asyncio.Event().wait()

    monkeypatch.setattr(LocalAgentRunner, "take_turn", take_turn)
    await world.serve()
    run = await outcome(world, add(world, "p", agent="asker"))
    gives_up.set()
    await reaches(world, run["id"], "started")
    assert "nothing to answer" in world.cli_refusal("answer", run["id"], "allow")
