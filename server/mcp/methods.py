"""The MCP methods that wakeloop answers, in both protocol eras."""

from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import CallNext, HandlerResult, Server

from ...hosts.catalog import ADDED_ARGUMENTS
from ...scheduler.delivery import turns
from ...scheduler.delivery.turns import TurnState
from ...scheduler.errors import Refusal, StoreError, shown
from ...scheduler.worker import nothing
from ...tools import cron_wait
from ...tools.catalog import TOOLS
from ...tools.tool import tool_result
from ..version import VERSION
from . import over_http
from .connection import ConnectionOf, Context, Unnamed
from .elicitation import AnswerNeeded
from .events import serve_events
from .prompts import serve_prompts
from .tasks import serve_tasks, start_task

REPORT_SECONDS = 1


class TurnParams(types.RequestParams):
    state: TurnState
    run: str | None = None
    reason: str | None = None


def build_server(connection_of: ConnectionOf, *, remote: bool = False) -> Server[Any]:
    async def greet_first(ctx: Context, call_next: CallNext) -> HandlerResult:
        # A modern notification carries no client name, and nothing may be sent before `initialize` is answered.
        if ctx.method != "initialize" and (ctx.session.client_params or ctx.method.startswith(("server/", "tools/"))):
            with suppress(Refusal):  # The first tool call reports it.
                connection_of(ctx).greet(ctx)
        try:
            return await call_next(ctx)
        except Refusal as refusal:  # The SDK would hide its text.
            code = types.INTERNAL_ERROR if isinstance(refusal, StoreError) else types.INVALID_PARAMS
            raise MCPError(code, str(refusal)) from None

    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[over_http.definition(tool) if remote else tool.definition for tool in TOOLS.values()]
        )

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> HandlerResult:
        tool = TOOLS.get(params.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {shown(params.name)}. Use one of: {', '.join(TOOLS)}.")
        arguments = {name: value for name, value in (params.arguments or {}).items() if name not in ADDED_ARGUMENTS}
        try:
            connection = connection_of(context)
            received = over_http.take_own_arguments(tool, arguments) if remote else []
            call = await connection.begin_call(context, arguments, to_receive=tool is cron_wait.TOOL)
            if tool is not cron_wait.TOOL:
                return tool_result(over_http.with_handle(tool, await tool.call(call, arguments), connection.handle))
            if remote:
                call.worker.post(turns.acknowledge, call.who.id, received)
                call.worker.post(turns.doubt_unacknowledged, call.who.id)
            if task := start_task(context, call, arguments, connection.handle):
                return task
            return tool_result(await connection.wait_for_runs(context, call, tool.call(call, arguments)))
        except AnswerNeeded as needed:
            return needed.result
        except Refusal as refusal:
            return types.CallToolResult(content=[types.TextContent(text=str(refusal))], is_error=True)

    async def report_turn(context: Context, params: TurnParams) -> types.EmptyResult:
        call = await connection_of(context).begin_call(context, {})
        runs, reason = (
            [params.run[:100]] if params.run else [],
            params.reason and params.reason[: turns.LONGEST_SUMMARY],
        )
        call.worker.post(turns.report, call.who.id, params.state, runs, reason, ends_are_reported=True)
        with suppress(StoreError), anyio.move_on_after(REPORT_SECONDS):  # It is stored later, if not now.
            await call.worker.call(nothing)
        return types.EmptyResult()

    async def set_log_level(context: Context, params: types.SetLevelRequestParams) -> types.EmptyResult:
        connection_of(context).set_log_level(context, params.level)
        return types.EmptyResult()

    async def cancelled(context: Context, params: types.CancelledNotificationParams) -> None:
        with suppress(Unnamed):
            connection_of(context).cancelled(params.request_id)

    server: Server[Any] = Server("wakeloop", version=VERSION, on_list_tools=list_tools)
    server.middleware = [greet_first]
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    server.add_request_handler("wakeloop/turn", TurnParams, report_turn)
    server.add_request_handler("logging/setLevel", types.SetLevelRequestParams, set_log_level)
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, cancelled)
    serve_events(server, connection_of)
    serve_prompts(server, connection_of)
    serve_tasks(server, connection_of)
    return server
