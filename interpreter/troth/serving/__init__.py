"""`troth serve`: composites as the tools of an MCP server. Its callers are strangers."""
