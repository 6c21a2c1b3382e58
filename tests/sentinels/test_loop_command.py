"""/loop: its parser, and its MCP prompt."""

import pytest
from mcp import MCPError

from wakeloop.sentinels.loop_command import LoopRequest, parse_loop


@pytest.mark.parametrize(
    ("text", "task", "interval"),
    [
        ("5m check the deploy", "check the deploy", "5m"),
        ("1h30m  two\n lines ", "two\n lines", "1h30m"),
        ("1h 30m check", "check", "1h 30m"),
        ("2 hours check", "check", "2 hours"),
        ("every 10 minutes, check", "check", "10 minutes"),
        ("check CI every 2 hours", "check CI", "2 hours"),
        ("check every PR, Every hour.", "check every PR", "1 hour"),
        ("5m check every 2 hours", "check every 2 hours", "5m"),
        ("20m /review-pr 1234", "/review-pr 1234", "20m"),
        ("15m", "", "15m"),
        ("", "", None),
        ("check every PR", "check every PR", None),
        ("check every 2 PRs", "check every 2 PRs", None),
        ("3 things to check", "3 things to check", None),
        ("stop the server if it hangs", "stop the server if it hangs", None),
        ("look at İİİİİİİİİİ every 5m", "look at İİİİİİİİİİ", "5m"),
    ],
)
def test_a_request_is_split_into_task_and_interval(text, task, interval):
    assert parse_loop(text) == LoopRequest(task, interval)


async def reading(agent, request):
    [message] = (await agent.client.get_prompt("loop", {"request": request})).messages
    return message.content.text.rpartition("wakeloop read this as ")[2]


@pytest.mark.anyio
async def test_the_whole_prompt(agent, snapshot):
    assert [prompt.name for prompt in (await agent.client.list_prompts()).prompts] == ["loop"]
    [message] = (await agent.client.get_prompt("loop", {"request": "5m check the deploy"})).messages
    assert message.content.text == snapshot


@pytest.mark.anyio
@pytest.mark.parametrize("words", ["30s check", "watch the build", "0m check", "15m", ""])
async def test_readings(world, agent, snapshot, words):
    (world.project / ".agents").mkdir()
    (world.project / ".agents/loop.md").write_text("Keep main green.")
    assert await reading(agent, words) == snapshot


@pytest.mark.anyio
async def test_stop_names_this_conversations_loops_only(world, agent):
    assert "has no loop" in await reading(agent, "Stop")
    loops = {await agent.create(every="5m"), (await agent.wake_in(60))["id"]}
    await agent.create(at="1h")
    await (await world.connect()).create(every="5m", durable=True)
    assert set((await reading(agent, "stop")).rpartition(": ")[2].rstrip(".").split(", ")) == loops


@pytest.mark.anyio
async def test_an_unknown_argument_is_named(agent):
    with pytest.raises(MCPError, match="'interval' is unknown"):
        await agent.client.get_prompt("loop", {"interval": "5m"})
