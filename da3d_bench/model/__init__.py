"""The saved model: its card and lineage, its files, and what it answers."""
