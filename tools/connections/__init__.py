"""MCP servers that a Brain has connected: their addresses, credentials and approved tools."""
