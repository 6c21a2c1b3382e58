"""The arguments that tools take only over HTTP, so that no other client pays for them in tokens."""

from typing import Any

import mcp_types as types
from pydantic import TypeAdapter, ValidationError

from ...scheduler.errors import Refusal, shown
from ...tools import cron_create, cron_wait, schedule_wakeup
from ...tools.tool import Tool, View

_CONVERSATION = {"type": "string", "description": "The handle in an earlier result's conversation, if there was one."}
_RECEIVED = {
    "type": "array",
    "items": {"type": "string"},
    "description": "The run ids in your last CronWait result. Any that you leave out come once more.",
}
_RUN_IDS = TypeAdapter(list[str])


def definition(tool: Tool[Any]) -> types.Tool:
    schema = tool.definition.input_schema
    added = {"conversation": _CONVERSATION} | ({"received": _RECEIVED} if tool is cron_wait.TOOL else {})
    return tool.definition.model_copy(update={"input_schema": schema | {"properties": schema["properties"] | added}})


def take_own_arguments(tool: Tool[Any], arguments: dict[str, Any]) -> list[str]:
    """Leave only the tool's usual arguments, and return the runs that the client says it has."""
    arguments.pop("conversation", None)
    received = arguments.pop("received", None) if tool is cron_wait.TOOL else None
    try:
        return _RUN_IDS.validate_python(received or [])
    except ValidationError:
        raise Refusal(f"received is {shown(received)}, but it should be a list of run ids.") from None


def with_handle(tool: Tool[Any], result: View, handle: str | None) -> View:
    if handle is None or tool not in (cron_create.TOOL, schedule_wakeup.TOOL):
        return result
    note = f'Pass conversation: "{handle}" in every later call to these tools. Without it, this job cannot be reached.'
    return result | {"conversation": handle, "notes": [*result["notes"], note]}
