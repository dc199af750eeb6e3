"""Rendering the pages. Their addresses are all relative, so that a proxy may put them under any path."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader
from pydantic import ValidationError
from starlette.types import Scope

from crowdwise.report.page import templates as report_templates
from crowdwise.web.controls import control_of
from crowdwise.web.search import edition, is_searched


@cache
def templates() -> Environment:
    loaders = [PackageLoader("crowdwise.web"), PackageLoader("crowdwise.report")]
    environment = report_templates().overlay(loader=ChoiceLoader(loaders), auto_reload=False)
    environment.filters = environment.filters | {"control": control_of, "edition": edition}
    environment.tests = environment.tests | {"searched": is_searched}
    return environment


def compile_templates() -> None:
    """Or everyone would wait while the first to open a page has it compiled."""
    for name in templates().list_templates():
        templates().get_template(name)


def page(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    html = templates().get_template(template).render(values)
    return HTMLResponse(html.encode(errors="replace"), status)


def message(status: int, title: str, text: str) -> HTMLResponse:
    return page("message.html", status, title=title, text=text)


def no_such_link() -> HTMLResponse:
    return message(
        404,
        "This link does not work",
        "It may be incomplete, or have been replaced or ended. Ask whoever sent it for a new one.",
    )


def refusal(scope: Scope, status: int, text: str, headers: Mapping[str, str] | None = None) -> Response:
    """JSON for a program, and a page for a person. The annotator's script would take a page for an item."""
    if scope["path"].startswith("/api/"):
        return JSONResponse({"detail": text}, status, headers)
    if scope["method"] != "GET" and not scope["path"].startswith("/owner/"):
        return PlainTextResponse(text, status, headers)
    response = message(status, "That did not work", text)
    response.headers.update(headers or {})
    return response


def malformed(error: ValidationError) -> RequestValidationError:
    """For a route that reads its own body."""
    return RequestValidationError([{**one, "loc": ("body", *one["loc"])} for one in error.errors()])


def see(address: str) -> Response:
    return Response(status_code=303, headers={"Location": address})


def script(name: str) -> Response:
    source = files("crowdwise.web").joinpath("static", name).read_bytes()
    return Response(source, media_type="text/javascript", headers={"Cache-Control": "no-cache"})
