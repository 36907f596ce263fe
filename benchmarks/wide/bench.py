"""The interfaces that cases call. The service starts when the first of them needs it."""

import json
import subprocess
import tempfile
from contextlib import ExitStack, closing
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import lowdisc
from benchmarks.service import command, environment, service
from lowdisc.model import Device


class Bench(ExitStack):
    device: Device = "cpu"
    """What a case puts in its requests."""

    def __init__(self, with_peers: bool = True) -> None:
        super().__init__()
        self.with_peers = with_peers
        self.broken: list[str] = []
        """The names of the cases that have raised."""

    @cached_property
    def url(self) -> str:
        return self.enter_context(service())

    @cached_property
    def client(self) -> lowdisc.Client:
        return self.enter_context(lowdisc.Client(self.url, "", progress=False))

    @cached_property
    def folder(self) -> Path:
        """Where commands run."""
        return Path(self.enter_context(tempfile.TemporaryDirectory()))

    @cached_property
    def _connection(self) -> HTTPConnection:
        return self.enter_context(closing(HTTPConnection(self.url.removeprefix("http://"))))

    def reconnect(self) -> None:
        """Before timing HTTP: the service drops a connection that has been idle."""
        self._connection.close()
        self._connection.connect()

    def http(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> bytes:
        """GET a path under /v1/, or POST bytes or JSON to it, with the standard library's client."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        self._connection.request("GET" if body is None else "POST", f"/v1/{path}", data, headers or {})
        response = self._connection.getresponse()
        content = response.read()
        if response.status not in (200, 201):
            raise RuntimeError(content)
        return content

    def job(self, path: str, body: Any) -> dict[str, Any]:
        """The result of a job, computed afresh."""
        job = json.loads(self.http(f"{path}?wait=300&recompute=true", body))
        if job["state"] != "succeeded":
            raise RuntimeError(job["error"])
        return job["result"]

    def command(self, *arguments: object) -> None:
        """Run `lowdisc` against the service."""
        own = environment() | {"LOWDISC_URL": self.url}
        subprocess.run(command(*arguments), env=own, cwd=self.folder, stdout=subprocess.DEVNULL, check=True)
