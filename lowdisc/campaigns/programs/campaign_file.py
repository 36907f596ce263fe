"""A campaign's TOML file: its settings, its program, and what its report is to show."""

from pathlib import Path

from pydantic import Field

from lowdisc.campaigns.programs.program import ProgramSettings
from lowdisc.campaigns.settings import MAX_RUNS, CampaignSettings, ReportRequest
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.formats.input_files import read_settings

MAX_JOBS = 1024


class CampaignFile(CampaignSettings):
    """The file's fields. Those beyond `CampaignSettings` may change between one command and the next."""

    runs: int | None = Field(None, ge=1, le=MAX_RUNS)
    """How many runs `lowdisc run` makes in all, or with a goal at most."""
    jobs: int = Field(1, ge=1, le=MAX_JOBS)
    """How many it makes at a time."""
    program: ProgramSettings | None = None
    report: ReportRequest = ReportRequest()

    @property
    def settings(self) -> CampaignSettings:
        return CampaignSettings.model_construct(
            **{name: getattr(self, name) for name in CampaignSettings.model_fields}
        )

    @property
    def planned_runs(self) -> int:
        """`runs`. By default 10 for each input and at least 32, or with a goal 200 more than the pilot."""
        return self.runs or (self.pilot + 200 if self.goal else max(32, 10 * len(self.inputs)))


def read_campaign_file(file: Path) -> CampaignFile:
    """The checked content. Every complaint names the file."""
    fields = {"name": file.stem[:100].strip() or "campaign"} | read_settings(file)
    try:
        found = parse(CampaignFile, fields)
        found.report.summary_options(found)
    except InvalidRequest as error:
        # In TOML a key belongs to the table above it, wherever its writer meant it to be.
        misplaced = any(f"{name}: unknown field" in str(error) for name in CampaignFile.model_fields)
        hint = (
            "; `outputs`, `seed`, `runs` and the like must stand above the first [table]" if misplaced else ""
        )
        raise type(error)(f"{file}: {error}{hint}") from None
    return found
