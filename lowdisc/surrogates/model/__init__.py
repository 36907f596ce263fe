"""What every method shares: its options, the base class of its models, their results and stored form."""
