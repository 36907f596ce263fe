"""Whether the service can take a job."""

from importlib.metadata import version
from typing import Literal

from app.deps import TheService
from app.routing import new_router
from lowdisc.errors import Unavailable
from lowdisc.model import Model
from workers.roster import Member

router = new_router("service")

VERSION = version("lowdisc")


class Health(Model):
    status: Literal["ok"] = "ok"
    version: str = VERSION
    workers: list[Member]


@router.get("/health")
def health(service: TheService) -> Health:
    """200 once Redis answers and a worker for jobs of any length is warm; 503 until then."""
    workers = [member for member in service.jobs.roster.members() if member.state != "lost"]
    if not any(member.state == "ready" and not member.quick for member in workers):
        raise Unavailable(
            "no worker is ready yet; the first start compiles the kernels, so try again shortly"
        )
    return Health(workers=workers)
