"""The steps from a call's arguments to a fitted model, for the library, the client and the workers alike."""
