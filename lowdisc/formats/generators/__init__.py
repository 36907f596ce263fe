"""The readers behind `generator_files`: one for each format, and the checks that they share."""
