"""The bundled agents. Each module holds one ordinary LangGraph graph, as `graph`."""
