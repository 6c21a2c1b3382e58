"""`wakeloop serve`: the dashboard, the REST API and MCP over HTTP."""
