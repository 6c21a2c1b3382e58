"""Claude Code and Codex, with nothing but the server registered."""

import time

import pytest

from tests.support.process import eventually

pytestmark = [pytest.mark.hosts, pytest.mark.parametrize("host", ["claude", "codex"])]


def test_a_prompt_and_a_sentinel_each_start_one_turn_on_time(registered):
    lab, window = registered, registered.open()
    window.call("CronCreate", "WAKE-UP", at="4s")
    eventually(lambda: lab.heard("WAKE-UP"))
    eventually(lambda: lab.states() == ["done"])
    window.call("ScheduleWakeup", "<<autonomous-loop-dynamic>>", delaySeconds=4, reason="test")
    eventually(lambda: lab.heard("maintenance pass"))
    eventually(lambda: lab.states() == ["done", "done"])
    time.sleep(2)  # A second turn would have started by now.
    lateness = list(map(lab.lateness, ("WAKE-UP", "maintenance pass"), lab.runs()))
    print("seconds from due to the model:", lateness)
    assert all(0 <= seconds < 1 for seconds in lateness)


def test_slots_during_a_turn_merge_even_with_no_hooks(registered):
    lab, window = registered, registered.open()
    window.call("CronCreate", "TICK", every="4s")
    window.say("SLOW 13")
    [tick, *_] = eventually(lambda: lab.heard("TICK"))
    assert tick.at > lab.heard("SLOW")[0].at + 13
    assert tick.text.count("TICK") == 1
    assert "2 more merged" in tick.text


def test_a_new_conversation_in_the_same_process_hears_nothing(registered, host):
    lab, window = registered, registered.open()
    window.call("CronCreate", "FIRST-ONLY", at="9s")
    window.say("/clear")
    time.sleep(2)
    assert "FIRST-ONLY" not in window.call("CronList")
    window.call("CronCreate", "SECOND-ONLY", at="7s")
    [request] = eventually(lambda: lab.heard("SECOND-ONLY"))
    assert "FIRST-ONLY" not in request.body
