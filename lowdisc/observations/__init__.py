"""A function's runs: how a request states them, and the checked arrays that they become."""
