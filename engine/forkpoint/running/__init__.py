"""Running the user's graph: execution, breakpoints, the rule for tools, repeat and check."""
