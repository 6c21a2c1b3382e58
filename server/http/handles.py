"""Handles: the conversation of an HTTP client that names none. Only whoever created a job knows its handle."""

import os
import re
import zlib

from ...scheduler.errors import shown
from ..mcp.connection import Context, Unnamed

_FIX = (
    "CronCreate and ScheduleWakeup return a handle as `conversation`: pass it as the argument conversation, "
    "or send it, or any name of your own, in the header Wakeloop-Conversation."
)
_IN_A_TASK_ID = re.compile(r"h[0-9a-f]{32}$")


def _with_check(secret: str) -> str:
    return f"h{secret}{zlib.crc32(secret.encode()):08x}"


def handle_of(context: Context) -> str:
    """The one that the request gives, or a new one if it creates a job."""
    params = dict(context.params or {})
    arguments: dict[str, object] = params["arguments"] if isinstance(params.get("arguments"), dict) else {}
    given = arguments.get("conversation")
    if in_task := _IN_A_TASK_ID.search(str(params.get("taskId"))[-40:]):
        given = in_task[0]
    if given:
        # The check digits catch a handle that a model has made up or copied wrongly.
        if not isinstance(given, str) or given != _with_check(given[1:25]):
            raise Unnamed(f"conversation {shown(given)} is not a handle. Leave it out to create a first job. {_FIX}")
        return given
    creates = params.get("name") == "CronCreate" or (
        params.get("name") == "ScheduleWakeup" and not arguments.get("stop")
    )
    if context.method == "tools/call" and creates:
        return _with_check(os.urandom(12).hex())
    raise Unnamed(f"This request names no conversation, so it has no jobs. {_FIX}")
