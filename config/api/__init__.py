"""The REST, OpenAPI and MCP adapters over the operation registry."""
