"""The processes: the supervisor, the embedded Redis, and each worker with its computing child."""
