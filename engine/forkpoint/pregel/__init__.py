"""All that knows LangGraph's private names, checkpoint keys or versions."""
