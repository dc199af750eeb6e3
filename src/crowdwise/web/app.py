"""The application: its routes, its guards, and what becomes of errors."""

import gc
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from crowdwise.campaign.answers import AlreadyClosed, NotYours
from crowdwise.campaign.journal import Location
from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.web import api, dashboard, labelling, prolific
from crowdwise.web.guards import Guards
from crowdwise.web.owner import audit, finish, items, people, setup, visit
from crowdwise.web.pages import compile_templates, no_such_link, refusal, see
from crowdwise.web.site import Options, Server, Site

log = logging.getLogger(__name__)

YOUNG_OBJECTS = 700


def create_app(location: Location, options: Options, owner_secret: str) -> FastAPI:
    """Opens the campaign at once, and closes it when the application's lifespan ends."""
    site = Site(location, options, owner_secret)
    app = _guarded(site, site.close)
    app.state.site = site
    app.include_router(api.answering)  # Routes are tried in turn, so the busiest come first.
    app.include_router(labelling.answering)
    for part in (api, labelling, prolific, visit, dashboard, people, items, audit, finish):
        app.include_router(part.router)
    return app


def create_setup(location: Location, options: Options, owner_secret: str) -> FastAPI:
    """For a campaign that does not exist. Once the owner has started it, this is `create_app`."""
    draft = setup.Setup(location, options, owner_secret, lambda: create_app(location, options, owner_secret))
    app = _guarded(draft, draft.close)
    app.state.site, app.state.setup = None, draft
    app.include_router(labelling.answering)
    for part in (labelling, visit, setup):
        app.include_router(part.router)

    def until_started(before: ASGIApp) -> ASGIApp:
        async def forward(scope: Scope, receive: Receive, send: Send) -> None:
            await (draft.started if draft.started and scope["type"] == "http" else before)(
                scope, receive, send
            )

        return forward

    app.add_middleware(until_started)
    return app


def _guarded(server: Server, close: Callable[[], None]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        compile_templates()
        # A full collection stops every request for as long as it takes to visit all that was imported.
        gc.freeze()
        # Many short collections are felt less than the few long ones that suit a command.
        usual = gc.get_threshold()
        gc.set_threshold(YOUNG_OBJECTS)
        try:
            yield
        finally:
            gc.unfreeze()
            gc.set_threshold(*usual)
            close()

    app = FastAPI(
        title="crowdwise",
        version="1",
        summary="Ask for items and answer them, or read the campaign's status and predictions.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # These two pages load their scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers={
            CrowdwiseError: _refused,
            RequestValidationError: _malformed,
            HTTPException: _declined,
            404: _lost,
        },
    )
    app.add_middleware(Guards, server=server)
    return app


async def _refused(request: Request, error: CrowdwiseError) -> Response:
    if isinstance(error, InputError):
        return refusal(request.scope, {NotYours: 404, AlreadyClosed: 409}.get(type(error), 422), str(error))
    log.error("A request failed. %s", error)  # It may name the database, which is for the owner alone.
    return refusal(request.scope, 503, "The server cannot do this now. Try again.", {"Retry-After": "1"})


async def _declined(request: Request, error: HTTPException) -> Response:
    return refusal(request.scope, error.status_code, error.detail, error.headers)


async def _lost(request: Request, _: Exception) -> Response:
    path, query = request.scope["path"], request.url.query
    if path.startswith("/api/"):
        return refusal(request.scope, 404, "There is no such route. /api/openapi.json lists them.")
    if request.method == "GET" and path.endswith("/") and (last := path[:-1].rpartition("/")[2]):
        return see(f"../{quote(last, safe='')}{'?' * bool(query)}{query}")
    return no_such_link()


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    """One sentence, which does not quote what was sent."""
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"][:4])).encode(errors="replace").decode()
    problem = f"{place}: {first['msg']}."
    if place.startswith("body.label."):  # There is one error for each type that a label may have.
        problem = "The label must be a finite number, true or false, or text that is not blank."
    return refusal(request.scope, 422, problem)
