"""What the fronts ask of the engine, and the process in which the engine answers."""
