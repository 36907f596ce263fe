"""The HTTP API and the command line. Not a public interface."""
