"""How the engine answers each request. There is a module here for each one in `requests`."""
