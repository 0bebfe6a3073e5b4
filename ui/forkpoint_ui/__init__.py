"""Forkpoint's page and command line. Importing this package imports neither Streamlit nor LangGraph."""

from forkpoint_ui.notebook import show

__all__ = ["show"]
