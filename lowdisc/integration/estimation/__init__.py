"""From a function's values, batch by batch, to an estimate with its interval."""
