"""The MCP methods, and the stdio transport."""
