"""Runs as CSV, with a header. Every number reads back exactly."""

from collections.abc import Iterable, Sequence

from lowdisc.campaigns.answers import Run, RunRecord
from lowdisc.campaigns.settings import CampaignSettings
from lowdisc.formats.array_writer import csv_header
from lowdisc.points.inputs import RUN_COLUMN


def _lines(rows: Iterable[Sequence[object]]) -> bytes:
    return "".join(
        ",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows
    ).encode()


def runs_csv(runs: Iterable[Run], settings: CampaignSettings) -> bytes:
    """The runs' numbers and inputs."""
    return csv_header([RUN_COLUMN, *settings.names]) + _lines(
        [one.run, *one.written(settings).values()] for one in runs
    )


def records_csv(runs: Iterable[RunRecord], settings: CampaignSettings) -> bytes:
    """With their outputs and states too."""
    header = csv_header([RUN_COLUMN, *settings.names, *settings.outputs, "run_state"])
    absent = dict.fromkeys(settings.outputs)
    return header + _lines(
        [one.run, *one.written(settings).values(), *(one.y or absent).values(), one.state] for one in runs
    )
