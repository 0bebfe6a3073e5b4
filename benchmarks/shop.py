"""The agents that `many_threads` opens, in a file that the command line and the page can name."""

from agents import crowd

graph = crowd.graph
slow = crowd.build(is_fixed=True, seconds=0.5)
