"""An ACP agent that asks for each tool call in the JSON file that its prompt's last line names."""

import json
import sys
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def take_turn(path):
    options = [{"optionId": kind, "kind": kind, "name": kind} for kind in ("allow_once", "reject_once")]
    for number, call in enumerate(json.loads(path.read_text())):
        params = {"sessionId": "s1", "toolCall": {"toolCallId": f"t{number}", **call}, "options": options}
        send(id=f"ask{number}", method="session/request_permission", params=params)
        with path.with_suffix(".answers").open("a") as answers:
            print(json.loads(input())["result"]["outcome"].get("optionId"), file=answers)
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Done."}}
    send(method="session/update", params={"sessionId": "s1", "update": update})
    return {"stopReason": "end_turn"}


for line in sys.stdin:
    request, result = json.loads(line), {"sessionId": "s1", "protocolVersion": 1}
    if request.get("method") == "session/prompt":
        result = take_turn(Path(request["params"]["prompt"][0]["text"].splitlines()[-1]))
    if "id" in request and "method" in request:
        send(id=request["id"], result=result)
