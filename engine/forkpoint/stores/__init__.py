"""Sources, the workspace, and the views that read through both."""
