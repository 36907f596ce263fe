"""The store, the jobs, the workers that run them and the supervisor. Not a public interface."""
