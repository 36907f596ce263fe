"""What Redis keeps: immutable resources, their names and owners, API keys and limits."""
