"""`CronWait` as a task, for clients with the tasks extension: the call returns at once, and its end wakes the model.

A task's id holds all that defines it, so any node can answer for it.
"""

import os
import re
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...scheduler.errors import shown
from ...scheduler.services import Services
from ...scheduler.time.durations import DAY, SECOND
from ...scheduler.time.instants import iso
from ...tools import cron_wait
from ...tools.tool import Call, tool_result
from .connection import Connection, ConnectionOf, Context

EXTENSION = "io.modelcontextprotocol/tasks"
LONGEST_TASK = 7 * DAY
LONGEST_POLL_SECONDS = 20
RESULTS_KEPT = 20
_TASK_ID = re.compile(r"wait-([0-9]{1,15})-([0-9]{1,15})-[0-9a-f]{16}(?:-[0-9a-z]{33})?")


class TaskParams(types.RequestParams):
    task_id: str


def has_tasks(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS and EXTENSION in (
        (capabilities and capabilities.extensions) or {}
    )


def start_task(context: Context, call: Call, arguments: dict[str, Any], handle: str | None) -> dict[str, Any] | None:
    """None if this call should be answered in the usual way."""
    asked = cron_wait.TOOL.read(arguments)
    if not has_tasks(context) or asked.timeout_seconds == 0:
        return None
    # A task that ended empty would wake the model for nothing, so by default it lasts until something is due.
    lasts = min(asked.timeout_seconds * SECOND, LONGEST_TASK) if asked.model_fields_set else LONGEST_TASK
    now = call.services.clock.now()
    task_id = "-".join(filter(None, ["wait", str(now), str(round(now + lasts)), os.urandom(8).hex(), handle]))
    return {"resultType": "task"} | _task(task_id, "working", now)


def _times(task_id: str) -> tuple[int, int]:
    found = _TASK_ID.fullmatch(task_id)
    if not found or int(found[1]) > 2**47:
        raise MCPError(types.INVALID_PARAMS, f"There is no task {shown(task_id)}. Call CronWait to start one.")
    return int(found[1]), int(found[2])


def _task(task_id: str, status: str, now: int) -> dict[str, Any]:
    created_at, ends_at = _times(task_id)
    return {
        "taskId": task_id,
        "status": status,
        "createdAt": iso(created_at, "UTC"),
        "lastUpdatedAt": iso(now, "UTC"),
        "ttlMs": max(0, ends_at - created_at) + DAY,
        "pollIntervalMs": 100,  # Each poll is held until there is news, so this is only the gap between them.
    }


def _has_active_job(s: Services, call: Call) -> bool:
    return any(job.state == "active" for job in s.store.jobs.delivered_to(call.who))


def serve_tasks(server: Server[Any], connection_of: ConnectionOf) -> None:
    def keep(connection: Connection, task: dict[str, Any]) -> dict[str, Any]:
        connection.task_results = dict([*connection.task_results.items(), (task["taskId"], task)][-RESULTS_KEPT:])
        return task

    async def get(context: Context, params: TaskParams) -> dict[str, Any]:
        connection, ends_at = connection_of(context), _times(params.task_id)[1]
        if ended := connection.task_results.get(params.task_id):
            return ended
        call = await connection.begin_call(context, {}, to_receive=True)
        s = call.services
        seconds = max(0, min((ends_at - s.clock.now()) / SECOND, LONGEST_POLL_SECONDS))
        result = await connection.wait_for_runs(context, call, cron_wait.TOOL.call(call, {"timeoutSeconds": seconds}))
        if ended := connection.task_results.get(params.task_id):
            connection.cancelled(context.request_id)  # It was cancelled meanwhile, so nobody reads these runs.
            return ended
        if not result["runs"] and s.clock.now() < ends_at and await call.worker.call(_has_active_job, call):
            return _task(params.task_id, "working", s.clock.now())
        outcome = tool_result(result).model_dump(by_alias=True, exclude_none=True)
        return keep(connection, _task(params.task_id, "completed", s.clock.now()) | {"result": outcome})

    async def cancel(context: Context, params: TaskParams) -> dict[str, Any]:
        connection = connection_of(context)
        if params.task_id in connection.task_results:
            connection.task_cancelled(params.task_id)
        else:
            keep(connection, _task(params.task_id, "cancelled", connection.engine.services.clock.now()))
        return {}

    async def update(context: Context, params: TaskParams) -> dict[str, Any]:
        _times(params.task_id)  # A wait asks for no input, so there is nothing to take.
        return {}

    server.extensions[EXTENSION] = {}
    for name, handler in (("get", get), ("cancel", cancel), ("update", update)):
        server.add_request_handler(f"tasks/{name}", TaskParams, handler)
