"""Agents built by other people's packages, on a scripted model. `catalog.AGENTS` lists them."""
