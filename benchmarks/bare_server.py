"""The least that a server on the mcp SDK can do: one tool that answers, and one that first makes a durable write."""

import sqlite3

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server

database = sqlite3.connect("bare.db", isolation_level=None)
database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS notes (text)")


async def list_tools(context, params):
    return types.ListToolsResult(
        tools=[types.Tool(name=name, input_schema={"type": "object"}) for name in ("ok", "write")]
    )


async def call_tool(context, params):
    if params.name == "write":
        database.execute("INSERT INTO notes VALUES ('note')")
    return types.CallToolResult(content=[types.TextContent(text="{}")])


async def main():
    server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
