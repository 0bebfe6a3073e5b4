"""`forkpoint mcp`: the terminal's verbs as tools for a coding agent."""
