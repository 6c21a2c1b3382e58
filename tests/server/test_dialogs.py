"""A host's dialog approves only what it shows whole."""

import os

import mcp_types as types
import pytest

from wakeloop.scheduler.store.content import Content, Part
from wakeloop.server.mcp import dialogs

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def window(monkeypatch):
    def resize(columns, rows):
        monkeypatch.setattr(dialogs, "window_size", lambda: os.terminal_size((columns, rows)))

    resize(80, 24)
    return resize


def person(content, asked):
    async def answer(context, params):
        asked.append(params)
        return types.ElicitResult(action="accept", content=content)

    return {"elicitation_callback": answer}


def request(command, prompt="Look"):
    return Content("Run this?", (Part("command", command, "In /app"), Part("text", prompt, "Prompt")))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("content", [None, {}, {"approve": "false"}, {"approve": 1}, {"other": True}])
async def test_accepting_without_a_yes_leaves_the_job_waiting(world, mode, content):
    agent = await world.connect(mode=mode, client=person(content, asked := []))
    made = await agent.call("CronCreate", prompt="p", every="5m", watch=["touch", str(world.root / "ran")])
    assert (len(asked), made["needsApproval"], (world.root / "ran").exists()) == (1, True, False)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("host", ["claude-code", "codex-mcp-client", "test-host"])
async def test_a_request_too_long_for_the_dialog_is_approved_elsewhere(world, host, mode):
    agent = await world.connect(host, mode=mode, client=person({"approve": True}, asked := []))
    watch = ["sh", "-c", "true\n" * 50 + f"touch {world.root}/ran"]
    arguments = {"prompt": "p", "every": "5m", "watch": watch}
    made = (await agent.client.call_tool("CronCreate", arguments, meta={"threadId": "t"})).structured_content
    assert (asked, made["needsApproval"], (world.root / "ran").exists()) == ([], True, False)
    assert any(f"wakeloop approve {made['id']}" in note for note in made["notes"])


@pytest.mark.parametrize("columns", [30, 40, 60, 80, 140])
@pytest.mark.parametrize("word", ["word", "界面", "a/very/long/path/that/has/no/spaces/in/it"])
def test_claude_is_given_only_what_its_window_holds(window, columns, word):
    window(columns, 24)
    opened = []
    for count in range(1, 200):
        if dialog := dialogs.dialog_for(request(" ".join([word] * count), "THE-END"), "claude-code"):
            lines, below = dialog.message.split("\n"), dialog.form["properties"]["approve"].get("description", "")
            assert len(lines) <= 4
            assert all(len(line.encode("gbk")) <= columns - 6 for line in lines)  # Two bytes for a wide character.
            assert ((dialog.message + below).count(word), "THE-END" in dialog.message + below) == (count, True)
            opened.append(count)
    assert 199 not in opened
    assert (1 in opened) == (columns >= 40 and len(word) + 8 <= columns)


def test_no_dialog_opens_in_a_low_window_or_for_a_request_that_is_not_whole(window):
    assert dialogs.dialog_for(Content("Run this?", whole=False), "test-host") is None
    window(80, 12)
    assert dialogs.dialog_for(request("true"), "claude-code") is None


def test_a_commands_later_line_cannot_pass_for_the_prompt():
    dialog = dialogs.dialog_for(request("true\nPrompt: ; rm\tx"), "test-host")
    assert dialog.message.split("\n") == ["Run this?", "In /app $ true", "> Prompt: ; rm\\tx", "Prompt: Look"]
