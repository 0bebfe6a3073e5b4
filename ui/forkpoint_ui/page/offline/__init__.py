"""A thread as one HTML file, drawn by the page's own panes, styles and scripts."""
