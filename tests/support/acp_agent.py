"""The smallest ACP agent. The prompt's last line says what it does:

WRITE <file>    writes it, asking first in mode `ask`
PLAY <json>     goes through a list of steps; see `play`
GARBLE          replies with text that cannot be stored

Anything else is repeated.
"""

import json
import sys
from pathlib import Path

mode = "go"


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(**fields):
    send(method="session/update", params={"sessionId": "s1", "update": fields})


def play(steps):
    """Each step has one key. Returns the prompt's result."""
    for [(step, value)] in (each.items() for each in steps):
        if step == "update":
            update(**value)
        elif step == "say":
            text, times = value if isinstance(value, list) else (value, 1)
            update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text * times})
        elif step == "cost":
            update(sessionUpdate="usage_update", cost={"amount": value, "currency": "USD"})
        elif step in ("ask", "ask_and_go_on"):
            options = [{"optionId": kind, "kind": kind} for kind in value.pop("offers", ["allow_once", "reject_once"])]
            send(id="ask", method="session/request_permission", params={"toolCall": value, "options": options})
            if step == "ask":
                play([{"say": json.loads(input())["result"]["outcome"].get("optionId", "cancelled")}])
        elif step == "await_cancel":
            while json.loads(input()).get("method") != "session/cancel":
                pass
            return {"stopReason": "cancelled", "usage": {"totalTokens": value}}
        elif step == "exit":
            sys.exit(value)
    return {"stopReason": "end_turn", "usage": {"totalTokens": 1000}}


def take_turn(text):
    last = text.splitlines()[-1]
    if last.startswith("PLAY "):
        return play(json.loads(last[5:]))
    if mode == "plan":
        last = f"My plan: {last}"
    elif last == "GARBLE":
        last = "half \ud83d of\0 it"
    elif last.startswith("WRITE "):
        update(sessionUpdate="tool_call", toolCallId="t1", title=f"Write {last[6:]}")
        verdict = "allow_once"
        if mode == "ask":
            options = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
            send(
                id="ask",
                method="session/request_permission",
                params={"toolCall": {"toolCallId": "t1"}, "options": options},
            )
            verdict = json.loads(input())["result"]["outcome"].get("optionId")
        if verdict == "allow_once":
            Path(last[6:]).write_text("written")
        update(sessionUpdate="tool_call_update", toolCallId="t1", status="completed")
        last = f"Write: {verdict}"
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": f"({mode}) "})
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": last})
    update(sessionUpdate="usage_update", cost={"amount": 0.25, "currency": "USD"})
    return {"stopReason": "end_turn", "usage": {"totalTokens": 1000}}


for line in sys.stdin:
    request = json.loads(line)
    method, params, result = request.get("method"), request.get("params"), {"sessionId": "s1"}
    if method == "session/set_mode":
        mode = params["modeId"]
    elif method == "session/prompt":
        result = take_turn(params["prompt"][0]["text"])
    if "id" in request and method:
        send(id=request["id"], result=result)
