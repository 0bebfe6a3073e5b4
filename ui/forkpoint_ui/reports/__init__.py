"""Reports as lines to read. The terminal commands and the MCP server both give these."""
