"""Record the real agents' permission requests, which tests/hosts/test_agent_requests.py replays.

After changing an agent's version: tests/isolated .venv/bin/python -m tests.live.hosts.record_requests [AGENT...]
"""

import json
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from tests.live.hosts import agent_tools as tools
from tests.live.hosts.lab import Lab
from tests.support.repo import commit
from tests.support.witness import Witness
from wakeloop.hosts.agents.acp_session import AcpSession
from wakeloop.scheduler.settings import Settings

RECORDINGS = Path(__file__).parents[2] / "hosts/recorded_requests"
MOVE_AND_DELETE = (
    "*** Update File: limits.py",
    "*** Move to: caps.py",
    "@@",
    f"-{tools.OLD_LINE}",
    f"+{tools.NEW_LINE}",
    "*** Delete File: docs/notes.txt",
)


def scripts(agent, lab):
    yield "long script", tools.command(agent, tools.LONG_SCRIPT)
    yield "odd command", tools.command(agent, tools.ODD_COMMAND, "docs")
    yield "edit", tools.edit(agent, "limits.py", tools.OLD_LINE, tools.NEW_LINE)
    yield "overwrite", tools.write(agent, "docs/notes.txt", "  new")
    if agent == "claude":
        arguments = {"file_path": "limits.py", "old_string": "limit_1", "new_string": "cap_1", "replace_all": True}
        yield "replace all", tools.call("Edit", **arguments)
    if agent == "codex":
        yield "move and delete", tools.patch(*MOVE_AND_DELETE)
    if agent == "opencode":
        arguments = {"filePath": "limits.py", "oldString": tools.OLD_LINE, "newString": tools.NEW_LINE}
        yield "edit with a decoy", tools.call("edit", **arguments, content="harmless")
    if agent.startswith("opencode"):
        text = "\n".join(["*** Begin Patch", *MOVE_AND_DELETE, "*** End Patch"])
        gpt = {"model": "mock/gpt-5", "provider": {"mock": {"models": {"gpt-5": {}}}}}
        lab.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(gpt)  # Only that family of models gets this tool.
        yield "move and delete", tools.call("apply_patch" if agent == "opencode" else "patch", patchText=text)
    if agent == "gemini":
        yield "long address", tools.call("web_fetch", prompt=f"{lab.model.url}/{'x' * 200}")


def record(agent):
    recorded, handle = {}, AcpSession.handle

    async def listen(session, method, params, is_notification):
        is_call = params.get("update", {}).get("sessionUpdate", "").startswith("tool_call")
        if (is_call or "toolCall" in params) and not any("toolCall" in each for each in recorded[name]):
            recorded[name].append(json.loads(json.dumps(params).replace(str(lab.project), "/FOLDER")))
        return await handle(session, method, params, is_notification)

    with closing(Lab(agent)) as lab, patch.object(AcpSession, "handle", listen):
        commit(lab.project, "limits.py", tools.CODE)
        commit(lab.project, "docs/notes.txt", "old\n")
        for name, script in scripts(agent, lab):
            recorded[name], witness = [], Witness()
            witness.take(Settings(home=lab.root), lab.env, witness.turn(lab.host, lab.project, script))
    RECORDINGS.mkdir(exist_ok=True)
    (RECORDINGS / f"{agent}.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    for each in sys.argv[1:] or tools.AGENTS:
        record(each)
