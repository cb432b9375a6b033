"""Talking to a team's MCP servers. The service and the runners share it, so both behave alike."""
