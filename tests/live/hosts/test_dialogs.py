"""What the hosts' own dialogs show of a request, and what their keys do."""

import json
import time

import pytest

from tests.support.process import eventually
from tests.support.repo import commit

pytestmark = pytest.mark.hosts
OPEN = {"claude": "Accept", "codex": "enter to submit"}
YES = {"claude": ["Space", "Down", "Enter"], "codex": ["Up", "Enter"]}


def open_window(lab, columns):
    window = lab.open()
    lab.tmux("resize-window", "-t", window.name, "-x", str(columns), "-y", "24")
    return window


def propose(window, **arguments):
    """Have the model ask. Gives the words of the dialog, or None if the call ends without one."""
    lab, before = window.lab, len(window.lab.model.requests)
    window.say(f"CALL CronCreate {json.dumps({'prompt': 'CI changed; fix it', 'every': '5m'} | arguments)}")
    eventually(lambda: OPEN[lab.host] in window.screen() or len(lab.model.requests) >= before + 2)
    if len(lab.model.requests) >= before + 2:
        return None
    time.sleep(2)  # Hosts ignore keys that come as a dialog opens.
    dialog = window.screen().rpartition({"claude": "requests your input", "codex": "Server: wakeloop"}[lab.host])[2]
    print(dialog)
    assert "…" not in dialog
    return " ".join(dialog.split())


def answer(window, *keys):
    before = len(window.lab.model.requests)
    window.press(*keys)
    eventually(lambda: len(window.lab.model.requests) > before)
    return [job["status"] for job in window.lab.wakeloop("list")]


def was_sent_elsewhere(lab):
    [job] = lab.wakeloop("list")
    advice = f"wakeloop approve {job['id']}"
    eventually(lambda: any(advice in line for line in lab.notifications()))
    lab.wakeloop("delete", job["id"])
    return job["status"] == "needs approval" and advice in lab.model.requests[-1].body


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_at_80_columns_a_plain_watch_is_shown_whole_and_only_a_deliberate_yes_approves(installed, host):
    lab, window = installed, open_window(installed, 80)
    watch = ["git", "log", "--oneline", "-5", "origin/main"]
    dialog = propose(window, watch=watch)
    for words in ("/usr/bin/git log --oneline -5 origin/main", str(lab.project), "no sandbox", "CI changed; fix it"):
        assert words in dialog
    assert answer(window, "Enter", "Enter") == {"claude": ["needs approval"], "codex": []}[host]
    assert "required" not in window.screen()

    assert "project code that the agent can change" in propose(window, watch=["sh", "-c", "npm test"])
    assert "active" in answer(window, *YES[host])


@pytest.mark.parametrize("host", ["claude"])
def test_what_claudes_dialog_would_cut_is_approved_elsewhere(installed, host):
    lab, window = installed, open_window(installed, 80)
    commit(lab.project)
    watch = ["sh", "-c", "npm outdated; echo x >> marker"]
    assert propose(window, watch=watch, fresh=True, name="deps") is None
    assert was_sent_elsewhere(lab)
    assert propose(window, watch=["echo", "x" * 80]) is None
    assert was_sent_elsewhere(lab)
    assert not (lab.project / "marker").exists()

    assert "x" * 60 in propose(window, watch=["echo", "x" * 60])
    assert answer(window, "Down", "Right", "Enter") == []
    lab.tmux("resize-window", "-t", window.name, "-x", "60", "-y", "24")
    assert propose(window, watch=["echo", "x" * 60]) is None
    assert was_sent_elsewhere(lab)


@pytest.mark.parametrize("host", ["codex"])
def test_codex_shows_the_end_of_the_longest_request_that_it_is_given_in_a_narrow_window(installed, host):
    lab, window = installed, open_window(installed, 50)
    for count in range(48, 0, -8):
        if dialog := propose(window, watch=["echo", *["argument"] * count], prompt="THE-END"):
            break
        assert was_sent_elsewhere(lab)
    assert (count < 48, dialog.count("argument"), "THE-END" in dialog) == (True, count, True)
