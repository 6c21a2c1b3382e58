"""What a person is shown of a permission request. The real agents' requests are recorded in recorded_requests/."""

import json
import os
import subprocess
from pathlib import Path

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.live.hosts.agent_tools import AGENTS, CODE, LONG_SCRIPT, NEW_LINE, ODD_COMMAND, OLD_LINE
from tests.support.witness import Witness
from wakeloop.hosts.agents.catalog import AgentCatalog
from wakeloop.hosts.agents.profile import Start
from wakeloop.hosts.agents.progress import Progress
from wakeloop.hosts.agents.requests import Request
from wakeloop.hosts.agents.usage import Usage
from wakeloop.scheduler.settings import Settings
from wakeloop.scheduler.store.content import Part

every_agent = pytest.mark.parametrize("agent", AGENTS)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/notes.txt").write_text("old\n")
    (tmp_path / "limits.py").write_text(CODE)
    return tmp_path


def recorded(agent, name, folder):
    text = (Path(__file__).parent / f"recorded_requests/{agent}.json").read_text()
    return json.loads(text.replace("/FOLDER", str(folder)))[name]


def replay(agent, messages, folder):
    """The content that a person is asked about, and the kind of option that their Allow picks."""
    profile, witness = AgentCatalog(Settings(home=folder), {}).profile(agent.removesuffix("2")), Witness(True)
    *updates, request = messages

    async def play():
        turn = witness.turn(profile.name, folder, "")
        progress = Progress(profile, Start([], {}, {}, folder), turn, witness, Usage(witness, 0))
        for each in updates:
            progress.on_update(each["update"])
        return await progress.on_request(request["toolCall"], request["options"])

    picked = anyio.run(play)["optionId"]
    [content] = witness.requests
    return content, next(option["kind"] for option in request["options"] if option["optionId"] == picked)


def shown(agent, name, folder):
    content, picked = replay(agent, recorded(agent, name, folder), folder)
    assert (content.whole, picked) == (True, "allow_once")
    return content


def of_type(content, kind):
    return [part for part in content.parts if part.type == kind]


def apply(content, folder):
    """Do just what the diffs say."""
    for part in of_type(content, "diff"):
        words = ["git", "apply", "-p0", "--whitespace=nowarn"]
        subprocess.run(words, input=part.text.encode(), cwd=folder, env={"PATH": os.defpath}, check=True)


@every_agent
def test_a_long_script_is_shown_whole_and_once(agent, folder):
    content = shown(agent, "long script", folder)
    assert of_type(content, "command") == [Part("command", LONG_SCRIPT, str(folder))]
    assert repr(content).count("step 518") == 1


@every_agent
def test_a_command_is_shown_exactly_with_its_folder(agent, folder):
    place = folder if agent == "claude" else folder / "docs"
    assert of_type(shown(agent, "odd command", folder), "command") == [Part("command", ODD_COMMAND, str(place))]


@pytest.mark.parametrize(("agent", "name"), [*((agent, "edit") for agent in AGENTS), ("opencode", "edit with a decoy")])
def test_an_edit_is_a_diff_that_applies(agent, name, folder):
    content = shown(agent, name, folder)
    assert [part.label for part in of_type(content, "diff")] == ["limits.py"]
    apply(content, folder)
    assert (folder / "limits.py").read_text() == CODE.replace(OLD_LINE, NEW_LINE)


@every_agent
def test_overwriting_a_file_shows_what_would_be_lost(agent, folder):
    [diff] = shown(agent, "overwrite", folder).parts
    assert diff == Part("diff", "--- docs/notes.txt\n+++ docs/notes.txt\n@@ -1 +1 @@\n-old\n+  new\n", "docs/notes.txt")


def test_replacing_every_match_shows_each_one(folder):
    apply(shown("claude", "replace all", folder), folder)
    assert (folder / "limits.py").read_text() == CODE.replace("limit_1", "cap_1")


@pytest.mark.parametrize("agent", ["codex", "opencode", "opencode2"])
def test_a_move_and_a_deletion_are_named(agent, folder):
    deleted, moved = sorted(of_type(shown(agent, "move and delete", folder), "diff"), key=lambda part: part.label)
    assert (deleted.label, moved.label) == ("docs/notes.txt (deleted)", "limits.py, moved to caps.py")
    assert ("+++ /dev/null\n" in deleted.text, "@@\n-old\n" in deleted.text) == (True, True)
    assert f"-{OLD_LINE}\n+{NEW_LINE}\n" in moved.text


@pytest.mark.parametrize("dropped", [slice(1), slice(1, None), slice(None)])
def test_a_patch_with_a_file_left_out_can_only_be_denied(folder, dropped):
    """Codex leaves out a diff that is large, and all of a sub-agent's."""
    messages = recorded("codex", "move and delete", folder)
    del messages[0]["update"]["content"][dropped]
    content, picked = replay("codex", messages, folder)
    assert (content.whole, picked) == (False, "reject_once")
    assert "did not say what it would do to" in content.parts[-1].text


def test_an_address_that_gemini_cuts_can_only_be_denied(folder):
    content, picked = replay("gemini", recorded("gemini", "long address", folder), folder)
    assert (content.whole, picked) == (False, "reject_once")


def test_gemini_names_a_folder_that_has_a_bracket(folder):
    (folder / "app/[id]").mkdir(parents=True)
    messages = json.loads(json.dumps(recorded("gemini", "odd command", folder)).replace("[in docs]", "[in app/[id]]"))
    assert replay("gemini", messages, folder)[0].parts[0].label == str(folder / "app/[id]")


def content_of(folder, **call):
    return Request.of(call, str(folder)).content()


def test_what_has_no_better_form_is_shown_as_text(folder):
    arguments = {"command": ["sh", "-c", "a b"], "env": {"PATH": "/evil"}, "stdin": "one\ntwo"}
    blocks = [{"type": "content", "content": {"type": "resource_link", "uri": "file:///x"}}]
    parts = content_of(folder, kind="execute", title="Tidy up", rawInput=arguments, content=blocks).parts
    assert [(part.label, part.text) for part in parts[:-1]] == [
        (str(folder), "sh -c 'a b'"),
        ("", "Tidy up"),
        ("env", '{\n  "PATH": "/evil"\n}'),
        ("stdin", "one\ntwo"),
    ]
    assert "file:///x" in parts[-1].text


@pytest.mark.parametrize(
    "call",
    [
        {},
        {"kind": "execute", "title": "Run the tests"},
        {"kind": "edit", "title": "Edit"},
        {"kind": "edit", "title": "Edit", "locations": [{"path": "limits.py"}]},
    ],
)
def test_a_request_that_does_not_say_what_it_would_do_is_not_whole(folder, call):
    assert not content_of(folder, **call).whole


def test_a_write_is_named_by_where_it_lands_and_a_pipe_is_not_read(folder):
    os.mkfifo(folder / "pipe")
    (folder / "docs/link").symlink_to(folder / "pipe")
    [diff] = content_of(folder / "docs", content=[{"type": "diff", "path": "link", "newText": "x"}]).parts
    assert diff.label.startswith(f"{folder / 'pipe'} (replaces what is there now")


def test_a_change_that_fits_several_places_is_shown_without_a_guess(folder):
    edit = {"type": "diff", "path": "limits.py", "oldText": "limit_1", "newText": "cap_1"}
    [diff] = content_of(folder, content=[edit]).parts
    assert ("does not say where" in diff.label, "-limit_1\n" in diff.text, "+cap_1\n" in diff.text) == (True,) * 3


texts = st.lists(st.sampled_from(["a", "b", "\n", "\r\n", "\r", "\x0c", "\u2028", "--", "++", " ", "\\"])).map("".join)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(old=texts, new=texts)
def test_any_diff_gives_exactly_the_new_text(tmp_path_factory, old, new):
    folder = tmp_path_factory.mktemp("diff")
    (folder / "file").write_bytes(old.encode())
    content = content_of(folder, content=[{"type": "diff", "path": "file", "oldText": old, "newText": f"{new}!"}])
    apply(content, folder)
    assert (folder / "file").read_bytes().decode() == f"{new}!"
