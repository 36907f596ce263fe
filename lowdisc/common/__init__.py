"""Small tools that every layer uses. They know nothing of quasi-Monte Carlo."""
