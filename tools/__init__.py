"""Governed MCP tools: connections, groups and their rights, credentials and calls. Internal."""
