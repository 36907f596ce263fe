"""HTTP: where the service is, which calls may be repeated, and how an answer becomes an error."""

import os
import random
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from itertools import count
from typing import IO, Any, TypeVar

import httpx
import orjson

from lowdisc.client.bars import bar
from lowdisc.client.errors import BY_STATUS
from lowdisc.errors import InvalidRequest, LowdiscError, NotFound, Unavailable, error_class

DEFAULT_URL = "http://127.0.0.1:8000"
TIMEOUT, RETRY_SECONDS = 60, 30
MAX_BODY = 64 << 20
"""The most bytes that the service takes in a request, unless they are an npy file."""

_LARGE = 1 << 22
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_SEGMENT = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TLS_REMEDIES = {
    "CERTIFICATE_VERIFY_FAILED": "give the certificate of the lab's authority as `ca_file` or "
    "LOWDISC_CA_FILE, and use a host name that the certificate lists",
    **dict.fromkeys(("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"), "it does not speak TLS; try http://"),
}
"""By OpenSSL's name for the fault."""

Result = TypeVar("Result")
Query = Mapping[str, Any]


@dataclass(frozen=True)
class Stream:
    """A body that is made piece by piece, anew for each try."""

    size: int
    pieces: Callable[[], Iterable[bytes | memoryview]]

    def __len__(self) -> int:
        return self.size


def path(*segments: str) -> str:
    """A path under /v1. No id or name can lead it to another call."""
    for segment in segments:
        if not _SEGMENT.fullmatch(segment):
            raise InvalidRequest(
                f"{segment[:100]!r} is no id or name: those have ASCII letters, digits, '.', '_' and '-', "
                "and begin with a letter or digit"
            )
    return "/".join(("/v1", *segments))


def _query(parameters: Query | None) -> dict[str, Any]:
    return {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        for name, value in (parameters or {}).items()
        if value is not None
    }


def _retry_after(response: httpx.Response) -> float:
    text = response.headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    date = parsedate_tz(text)
    return mktime_tz(date) - time.time() if date else 0


def known_length(response: httpx.Response) -> int | None:
    length = response.headers.get("content-length")
    return None if length is None or "content-encoding" in response.headers else int(length)


def _from_socket(response: httpx.Response, length: int) -> Iterator[bytes | memoryview]:
    """A body past httpx's parser, whose copies halve the rate. The connection cannot be used again."""
    parsed = response.iter_raw()  # Dropping it would close the socket.
    yield (first := next(parsed))  # This is all that the parser has read ahead.
    socket = response.extensions["network_stream"].get_extra_info("socket")
    left, buffer = length - len(first), memoryview(bytearray(1 << 19))
    while left:
        try:
            size = socket.recv_into(buffer[:left])
        except OSError as error:
            raise httpx.ReadError(str(error)) from None
        if not size:
            raise httpx.ReadError("the connection closed before the answer's end")
        yield buffer[:size]
        left -= size


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url)
        if address.scheme in ("http", "https") and address.host:
            return address
    raise InvalidRequest(f"url: give the service's address in full, such as {DEFAULT_URL}")


def _trusted(address: httpx.URL, ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext | bool:
    """httpx's `verify`."""
    if address.scheme == "http":  # It needs no certificates, and loading them takes longer than a call.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else True
    except OSError as error:
        raise InvalidRequest(f"ca_file: cannot read a PEM certificate from {ca_file}: {error}") from None


def _tls_remedy(fault: httpx.RequestError) -> str | None:
    return next((remedy for words, remedy in _TLS_REMEDIES.items() if words in str(fault)), None)


class Transport:
    """Calls one service. The arguments are those of `Client`."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        timeout: float = TIMEOUT,
        retry_seconds: float = RETRY_SECONDS,
        progress: bool | None = None,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        address = _address(url or os.environ.get("LOWDISC_URL") or DEFAULT_URL)
        self.url = str(address.copy_with(username=None, password=None)).rstrip("/")
        self.timeout, self.retry_seconds, self.progress = timeout, retry_seconds, progress
        self._reached = False
        headers = {"Accept-Encoding": "identity"}
        if key := (os.environ.get("LOWDISC_KEY", "") if key is None else key).strip():
            if not (key.isascii() and key.isprintable()):
                raise InvalidRequest("key: give only the one line that `lowdisc keys create` printed")
            headers["Authorization"] = f"Bearer {key}"
        # A proxy cannot reach this machine's loopback, and must not see the key.
        local = address.host in ("localhost", "127.0.0.1", "::1")
        verify = _trusted(address, ca_file or os.environ.get("LOWDISC_CA_FILE"))
        self._http = httpx.Client(
            base_url=address, headers=headers, timeout=timeout, verify=verify, trust_env=not local
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        parameters: Query | None = None,
        body: bytes | Stream | None = None,
        *,
        read: Callable[[httpx.Response], Result],
        repeatable: bool = True,
    ) -> Result:
        """What `read` makes of a successful answer.

        A call that is not `repeatable` is sent again only if the service cannot have acted on it.
        """
        query = _query(parameters)
        timeout = self.timeout + query.get("wait", 0)
        deadline = None
        for attempt in count():
            asked = 0.0
            try:
                with self._http.stream(
                    method, path, params=query, timeout=timeout, **self._sent(body)
                ) as response:
                    self._reached = True
                    if response.is_success:
                        return read(response)
                    error, asked = self._refusal(response), _retry_after(response)
                    again = response.status_code == 429 or (repeatable and isinstance(error, Unavailable))
            except httpx.InvalidURL:
                raise InvalidRequest("the URL is too long; give a seed in place of a shift") from None
            except httpx.RequestError as fault:
                unsent = isinstance(fault, _NEVER_SENT)
                error = self._outage(fault, unsent)
                # A service that has never answered is more likely absent than restarting.
                again = (self._reached and not _tls_remedy(fault)) if unsent else repeatable
            pause = max(
                asked, min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE) * random.uniform(0.5, 1)
            )
            deadline = deadline or time.monotonic() + self.retry_seconds
            left = deadline - time.monotonic() - pause
            if not again or left <= 0:
                break
            time.sleep(pause)
            timeout = min(self.timeout, max(left, 1)) + query.get("wait", 0)
        raise error

    def _sent(self, body: bytes | Stream | None) -> dict[str, Any]:
        """httpx's arguments for a body. A large stream has a bar."""

        def pieces(stream: Stream) -> Iterator[bytes | memoryview]:
            done = 0
            with bar("uploading", self.progress if stream.size >= _LARGE else False) as progress:
                for piece in stream.pieces():
                    if (done := done + len(piece)) > stream.size:
                        break
                    yield piece
                    progress(done / stream.size)
            if done != stream.size:
                raise InvalidRequest("the file changed while it was being sent; send it once it is whole")

        if isinstance(body, Stream):
            return {"content": pieces(body), "headers": {"Content-Length": str(body.size)}}
        return {"content": body}

    def json(
        self,
        method: str,
        path: str,
        parameters: Query | None = None,
        body: bytes | Stream | None = None,
        *,
        repeatable: bool = True,
    ) -> Any:
        content = self.call(method, path, parameters, body, read=httpx.Response.read, repeatable=repeatable)
        try:
            return orjson.loads(content or b"null")
        except ValueError:
            raise self.stranger("with something that is not JSON") from None

    def get(self, path: str, parameters: Query | None = None) -> bytes:
        return self.call("GET", path, parameters, read=httpx.Response.read)

    def chunks(self, response: httpx.Response) -> Iterator[bytes | memoryview]:
        """An answer's body, with a bar if it is large. A chunk is valid until the next is asked for."""
        length, done = known_length(response) or 0, 0
        if length < _LARGE:
            yield from response.iter_bytes()
            return
        with bar("downloading", self.progress) as progress:
            for chunk in (
                _from_socket(response, length) if response.url.scheme == "http" else response.iter_raw()
            ):
                yield chunk
                done += len(chunk)
                progress(done / length)

    def download(self, path: str, parameters: Query, file: IO[bytes], body: bytes | None = None) -> None:
        """Write an answer as it comes. What was written cannot be taken back, so a break is an error."""

        def write(response: httpx.Response) -> None:
            try:
                file.writelines(self.chunks(response))
            except httpx.RequestError as fault:
                raise self._outage(fault, False) from None

        self.call("POST" if body else "GET", path, parameters, body, read=write)

    def _refusal(self, response: httpx.Response) -> LowdiscError:
        status, content = response.status_code, response.read()
        kind = BY_STATUS.get(status, LowdiscError)
        if response.headers.get("content-type") == "application/problem+json":
            with suppress(ValueError, LookupError, TypeError):
                remedy = "; a client takes it from `key` or LOWDISC_KEY" if status == 401 else ""
                problem = orjson.loads(content)
                detail = problem["detail"] + remedy
                return (error_class(problem.get("type")) or kind)(detail)
        said = f"{status} {response.reason_phrase}"
        if response.has_redirect_location:
            said += f", pointing to {response.headers['location']}"
        # A proxy answers for the service when that is down, or when a request is past the proxy's limits.
        if status < 400 or kind is NotFound:
            return self.stranger(said)
        return kind(f"{self.url} answered {said}")

    def stranger(self, how: str) -> LowdiscError:
        return LowdiscError(f"{self.url} answered {how}; check that this is the address of a Lowdisc service")

    def _outage(self, fault: httpx.RequestError, unsent: bool) -> Unavailable:
        reason = str(fault) or type(fault).__name__
        if unsent:
            remedy = _tls_remedy(fault) or "start it with `lowdisc serve`, or set LOWDISC_URL"
            return Unavailable(f"cannot reach {self.url}: {reason}; {remedy}")
        plain = not self._reached and self.url.startswith("http:")
        remedy = "; if it serves TLS, use https://" if plain else ""
        return Unavailable(f"the call to {self.url} broke off: {reason}{remedy}")
