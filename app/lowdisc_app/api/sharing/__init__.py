"""How callers share the API, so that none can take its time or memory from the others.

The main process gives a request a small budget (`lowdisc.common.budget`). One that needs more starts again in
the side process, which runs the same application at a lower priority, and where callers take turns.
"""
