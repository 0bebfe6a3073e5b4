"""What a `Debugger` has open: its graph, source and workspace, and each thread's share of them."""
