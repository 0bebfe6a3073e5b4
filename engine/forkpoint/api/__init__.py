"""What the manual names: `Debugger`, `Thread`, `Snapshot` and `Run`."""
