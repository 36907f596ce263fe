"""The web page: the files under lowdisc_app/web, and plotly.js from the `plotly` package."""

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from lowdisc_workers.store.callers import CALLER

_PAGE = StaticFiles(packages=[("lowdisc_app", "web")])
_PLOTLY = StaticFiles(packages=[("plotly", "package_data")])

_HEADERS = {
    # Plotly writes styles inline, and saves a plot as a picture by way of a blob.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Always revalidated, so that an upgrade cannot mix old modules with new ones.
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.api_route("/static/{path:path}", methods=["GET", "HEAD"])
async def static_file(request: Request, path: str) -> Response:
    files = _PLOTLY if path == "plotly.min.js" else _PAGE
    response = await files.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/caller")
async def caller(response: Response) -> dict[str, str]:
    """The key's name and role, so that the page offers only what it may do."""
    response.headers["Cache-Control"] = "no-store"
    return CALLER.get()._asdict()


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await static_file(request, "index.html")
