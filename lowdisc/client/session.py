"""What the calls are made of: request bodies, arrays in and out, jobs and lists."""

import json
from collections.abc import Iterator, Mapping
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, Self, cast

import httpx
import numpy as np
import numpy.typing as npt
import orjson
from pydantic import BaseModel

from lowdisc.client import jobs
from lowdisc.client.answers import Answer, Job
from lowdisc.client.transport import RETRY_SECONDS, TIMEOUT, Query, Transport, known_length, path
from lowdisc.client.uploads import upload_array, upload_file
from lowdisc.common.files import replacing
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.formats import npy
from lowdisc.generators import BaseGenerator
from lowdisc.generators.registry import GeneratorName
from lowdisc.model import Request
from lowdisc.observations.upload import MAX_MAGNITUDE, Upload
from lowdisc.observations.values import as_numbers
from lowdisc.points.design import Design

_COPIED = 1 << 16
_SURELY_STORED = 1 << 23
"""The service is not asked whether it has room for so few numbers."""

File = str | PathLike[str] | bytes
"""A path, or a file's content: bytes, or text of several lines."""


class Remote:
    """A stored result that has calls of its own."""

    id: str


def content(file: File) -> bytes:
    if not isinstance(file, str | PathLike | bytes):
        raise InvalidRequest(f"file: give a path or a file's content, not {type(file).__name__}")
    if isinstance(file, str) and "\n" in file:
        return file.encode()
    try:
        return file if isinstance(file, bytes) else Path(file).read_bytes()
    except OSError as error:
        raise InvalidRequest(f"cannot read {file!r}: {error.strerror}") from None


def plain(value: Any) -> Any:
    """The JSON of a request's field, in which a stored result stands for its id."""
    if isinstance(value, Answer | Remote):
        return value.id
    if isinstance(value, GeneratorName):
        return plain(value.generator)
    if isinstance(value, Design):
        return plain({name: part for name, part in value if part is not None})
    if isinstance(value, BaseGenerator):
        raise InvalidRequest("generator: the service does not have this one; store it with import_generator")
    if isinstance(value, BaseModel):
        device = {"device": value.device} if isinstance(value, Request) else {}
        return value.model_dump(mode="json", by_alias=True, exclude_none=True) | device
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(part) for part in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def encode(fields: Mapping[str, Any]) -> bytes:
    try:
        return json.dumps(plain(fields), allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        if isinstance(error, InvalidRequest):
            raise
        raise InvalidRequest(f"a request holds only text, finite numbers, lists and dicts: {error}") from None


def inline(array: npt.NDArray[np.float64]) -> bytes:
    """Finite doubles as exact JSON."""
    return orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY)


def real_numbers(given: Any) -> npt.NDArray[Any]:
    """As `as_numbers` with missing values, but a large array is checked where it lies, and not copied."""
    if type(given) in (np.ndarray, np.memmap) and given.size > _COPIED and given.dtype.kind in "fiub":
        extremes = np.array([np.fmin.reduce(given, None), np.fmax.reduce(given, None)], np.float64)
        if given.ndim <= 3 and not (abs(extremes) > MAX_MAGNITUDE).any():
            return cast(npt.NDArray[Any], given)
    return as_numbers(given, missing=True)


def id_of(resource: Answer | Remote | str) -> str:
    return str(plain(resource))


def has_room(session: "Session", count: int) -> bool:
    return count <= _SURELY_STORED or count <= session.room()


def check_upload(session: "Session", count: int) -> None:
    """Refuse to compute so many values if they could not be stored."""
    if not has_room(session, count):
        raise PastLimit(
            f"values: the service has room for {session.room():,} numbers, not {count:,}; use fewer "
            "points or outputs, or the library's lowdisc.fit and lowdisc.integrate, which have no such limit"
        )


class Session:
    """The part of `Client` that is the same for every kind of result."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = TIMEOUT,
        retry_seconds: float = RETRY_SECONDS,
        progress: bool | None = None,
        ca_file: str | PathLike[str] | None = None,
    ) -> None:
        self.transport = Transport(url, key, timeout, retry_seconds, progress, ca_file)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.transport.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. A `with` block does so at its end."""
        self.transport.close()

    def get(self, collection: str, resource: Answer | Remote | str) -> dict[str, Any]:
        """The JSON of a stored result, such as `get("integrals", id)`."""
        return dict(self.transport.json("GET", path(collection, id_of(resource))))

    def search(self, collection: str, **filters: Any) -> Iterator[dict[str, Any]]:
        """Summaries of all that match, newest first, such as `search("jobs", state="running")`."""
        return jobs.search(self.transport, collection, plain(filters))

    def delete(self, collection: str, resource: Answer | Remote | str) -> None:
        """Remove a stored result, unless another one depends on it."""
        self.transport.json("DELETE", path(collection, id_of(resource)), repeatable=False)

    def upload(self, numbers: File | npt.ArrayLike | Upload) -> str:
        """Store an array or a file of values, of any size that the store has room for, and return its id."""
        if isinstance(numbers, Upload):
            raise InvalidRequest("the service reads a file itself; give its path or its bytes")
        if not isinstance(numbers, str | PathLike | bytes):
            return str(upload_array(self.transport, real_numbers(numbers))["id"])
        is_content = isinstance(numbers, bytes) or (isinstance(numbers, str) and "\n" in numbers)
        return str(
            upload_file(self.transport, content(numbers) if is_content else Path(fsdecode(numbers)))["id"]
        )

    def room(self) -> int:
        """How many more numbers the service can store."""
        return int(self.transport.json("GET", path("store"))["free"]) // 8

    def array(self, id: str, file: str | PathLike[str] | None = None) -> npt.NDArray[np.float64]:
        """The numbers of a stored array. With `file`, they are saved there as npy, and mapped from there."""
        if file is None:
            return self._fetch(path("arrays", id), {})
        with replacing(Path(file)) as saved:
            self.transport.download(path("arrays", id), {"format": "npy"}, saved)
        return cast(npt.NDArray[np.float64], np.load(file, mmap_mode="r"))

    def _fetch(self, path: str, parameters: Query) -> npt.NDArray[Any]:
        return self.transport.call("GET", path, {**parameters, "format": "npy"}, read=self._read_npy)

    def _read_npy(self, response: httpx.Response) -> npt.NDArray[Any]:
        """The bytes go straight to their place, so an array takes no more memory than its own."""
        chunks = self.transport.chunks(response)
        if length := known_length(response):
            data, filled = np.empty(length, np.uint8).data, 0
            for chunk in chunks:
                data[filled : filled + len(chunk)] = chunk
                filled += len(chunk)
        else:
            data = memoryview(bytearray().join(chunks))
        try:
            return npy.view(data)
        except InvalidRequest:
            raise self.transport.stranger("with something that is not an array") from None

    def submit(self, call: str, /, *, recompute: bool = False, **fields: Any) -> Job:
        """Start a job and return at once. `call` is its path under /v1, such as `generators`."""
        return Job.read(self._submit(call, fields, recompute, 0))

    def run(self, call: str, /, *, recompute: bool = False, **fields: Any) -> dict[str, Any]:
        """`submit` and `wait`, in one trip if the job is short."""
        return jobs.result(self.transport, self._submit(call, fields, recompute, jobs.HOLD_SECONDS))

    def _submit(self, call: str, fields: Mapping[str, Any], recompute: bool, hold: float) -> dict[str, Any]:
        return jobs.submit(
            self.transport, path(*call.split("/")), encode(fields), recompute=recompute, hold=hold
        )

    def job(self, job: Job | str) -> Job:
        """The job as it stands."""
        return Job.read(self.get("jobs", job))

    def cancel(self, job: Job | str) -> Job:
        """Stop a job, or if others have joined it, withdraw from it."""
        return Job.read(jobs.cancel(self.transport, id_of(job)))

    def wait(self, job: Job | str, timeout: float | None = None) -> dict[str, Any]:
        """The JSON of the job's result. Neither `TimeoutError` nor Ctrl-C cancels the job."""
        return jobs.result(self.transport, self.get("jobs", job), timeout)
