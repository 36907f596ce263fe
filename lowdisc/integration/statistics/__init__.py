"""What is kept of a stream of values, and the safeguards that widen an interval for jumps and tails."""
