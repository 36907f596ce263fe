"""The service behind the HTTP API. Not a public interface.

Each folder imports only those listed before it.

- `store`: what Redis keeps for users, such as generators, surrogates, names and keys.
- `jobs`: job records, their queues and their life cycle, whatever they compute.
- `kinds`: what each kind of job computes, by calling the library.
- `runtime`: the processes that run all this.
"""
