"""What answers a request: models, commands, functions and MCP servers."""
