"""Logs: one JSON object a line, on standard error."""

import logging
from contextvars import ContextVar

from pythonjsonlogger.json import JsonFormatter

from lowdisc_workers.store.callers import CALLER
from lowdisc_workers.store.keys import SECRET

JOB: ContextVar[str | None] = ContextVar("job", default=None)
"""The job that this thread is working on. Every line that it logs has this id."""


class _Formatter(JsonFormatter):
    def format(self, record: logging.LogRecord) -> str:
        for field, value in (("job", JOB.get()), ("caller", CALLER.get().name)):
            if value:
                record.__dict__.setdefault(field, value)
        # A user may paste a key where an id belongs.
        return SECRET.sub("ld_hidden", super().format(record))


def configure_logging() -> None:
    handler = logging.StreamHandler()
    fields = ["levelname", "process", "message"]
    handler.setFormatter(_Formatter(fields, rename_fields={"levelname": "level"}, timestamp="time"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("lowdisc").setLevel(logging.INFO)
