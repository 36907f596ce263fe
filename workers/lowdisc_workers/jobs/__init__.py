"""Jobs: their records, the queues that carry them, their checkpoints, and backups of all that."""
