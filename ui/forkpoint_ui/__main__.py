"""Lets `python -m forkpoint_ui` stand for the `forkpoint` command."""

from forkpoint_ui.cli import main

raise SystemExit(main())
