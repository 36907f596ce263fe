"""Generator files and tables of numbers, in and out."""
