"""Finding threads: the filter language, and a cache of facts about each thread that answers it."""
