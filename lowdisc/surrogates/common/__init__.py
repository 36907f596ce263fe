"""Tools that several methods use. They know no surrogate."""
