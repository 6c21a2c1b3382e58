"""Cadences, jobs, runs, policies, the store and the clock. Nothing here knows about MCP or any host."""
