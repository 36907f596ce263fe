"""Running the user's own program for a campaign, on the user's machine. The service never does."""
