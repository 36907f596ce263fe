"""The commands, by subject. Each imports what it needs, so that all start quickly."""
