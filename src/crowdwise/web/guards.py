"""What stands before every route: limits on size and rate, a check of origin, and protective headers."""

import asyncio
import logging
import re
import time
import traceback
from collections import OrderedDict
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crowdwise.campaign.links import digest
from crowdwise.integrations.prolific.study import SITE
from crowdwise.web.pages import refusal
from crowdwise.web.site import Server

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: http: https:; media-src 'self' data: http: https:; "
        f"form-action 'self' {SITE}; base-uri 'none'; frame-ancestors 'none'"
    ),
    # It sends no path, and so no secret. Under "no-referrer", our own forms would post with Origin: null.
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex",
}
_ENCODED = [(name.lower().encode(), value.encode()) for name, value in HEADERS.items()]
SECONDS_FOR_BODY = 30
"""For each 4 MiB that a body may have."""
LARGEST_UPLOAD = 64 * 1024 * 1024
MOST_CALLERS = 10_000
SHORTEST_SECRET = 8
"""Anything shorter is not hidden in the log, where it would match ordinary words."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Allowance:
    """Requests a second, requests at once, and the bytes of one body."""

    rate: float
    burst: int
    body: int = 64 * 1024


ALLOWANCES = {
    "owner": Allowance(20, 200, 4 * 1024 * 1024),
    "upload": Allowance(1, 20, LARGEST_UPLOAD),
    "annotator": Allowance(20, 200),
    "static": Allowance(200, 1000),
    "prolific": Allowance(20, 200),
    "stranger": Allowance(5, 50),
}
"""The first three are counted by secret and the others by address, each apart from the rest."""


class Buckets:
    """A token bucket for each caller. Those not seen for longest are forgotten."""

    def __init__(self) -> None:
        self._left: OrderedDict[tuple[str, str], tuple[float, float]] = OrderedDict()

    def admit(self, kind: str, caller: str, now: float) -> bool:
        allowance = ALLOWANCES[kind]
        tokens, then = self._left.pop((kind, caller), (allowance.burst, now))
        tokens = min(tokens + (now - then) * allowance.rate, allowance.burst)
        self._left[kind, caller] = tokens - (tokens >= 1), now
        if len(self._left) > MOST_CALLERS:
            self._left.popitem(last=False)
        return tokens >= 1


class Guards:
    """A refusal costs no thread, no lock and no query."""

    def __init__(self, app: ASGIApp, server: Server) -> None:
        self._app, self._server, self._buckets = app, server, Buckets()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, started = Headers(scope=scope), False
        secret = _secret(scope["path"], headers)

        async def guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, own = True, {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(one for one in _ENCODED if one[0] not in own)]
            await send(message)

        try:
            kind, caller = self._caller(scope, secret)
            if not self._buckets.admit(kind, caller, time.monotonic()):
                raise HTTPException(429, "Too many requests. Wait a moment.", {"Retry-After": "1"})
            if scope["method"] not in ("GET", "HEAD") and self._from_elsewhere(headers):
                raise HTTPException(403, "This was sent from another site, so it was refused.")
            await self._app(scope, await _buffered(receive, headers, ALLOWANCES[kind].body), guarded)
        except HTTPException as error:
            await refusal(scope, error.status_code, error.detail, error.headers)(scope, receive, guarded)
        except Exception:
            log.error("A request failed.\n%s", _without_secrets(traceback.format_exc(), secret))
            if not started:
                failure = refusal(scope, 500, "Something went wrong on the server. Try again.")
                await failure(scope, receive, guarded)

    def _caller(self, scope: Scope, secret: str) -> tuple[str, str]:
        if secret and self._server.is_owner(secret):
            return "upload" if scope["path"] == f"/owner/{secret}/upload" else "owner", ""
        if secret and self._server.recognises(secret):
            return "annotator", digest(secret)
        part, address = scope["path"].lstrip("/").partition("/")[0], (scope.get("client") or [""])[0]
        return part if part in ("static", "prolific") else "stranger", address

    def _from_elsewhere(self, headers: Headers) -> bool:
        """Browsers send Sec-Fetch-Site over TLS and to loopback, and Origin always. Scripts send neither."""
        if (relation := headers.get("sec-fetch-site")) is not None:
            return relation not in ("same-origin", "none")
        if (origin := headers.get("origin")) is None:
            return False
        ours = headers.get("host"), urlsplit(self._server.options.public_url or "").netloc
        host = origin.partition("://")[2]
        return not host or host not in ours


def _secret(path: str, headers: Headers) -> str:
    if found := re.match(r"/(?:a|owner)/([^/]+)", path):
        return found[1]
    return bearer_secret(headers)


def bearer_secret(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


async def _buffered(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Reads the whole body before any route does, since a chunked one does not declare its size."""
    close = {"Connection": "close"}
    too_large = HTTPException(
        413, f"The request is too large. The limit is {limit:,} bytes, so nothing of it was kept.", close
    )
    declared, body = headers.get("content-length", ""), bytearray()
    if declared.isdecimal() and (len(declared) > 18 or int(declared) > limit):
        raise too_large
    try:
        async with asyncio.timeout(SECONDS_FOR_BODY * max(limit >> 22, 1)):
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise HTTPException(400, "The request was cut short.", close)
                body += message.get("body", b"")
                if len(body) > limit:
                    raise too_large
                if not message.get("more_body"):
                    break
    except TimeoutError:
        raise HTTPException(408, "The request took too long to arrive.", close) from None
    waiting = [{"type": "http.request", "body": bytes(body)}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again


def _without_secrets(text: str, secret: str) -> str:
    """Removes the request's own secret, and anything of the shape of one that was made here."""
    text = text.replace(secret, "***") if len(secret) >= SHORTEST_SECRET else text
    return re.sub(r"(?<![\w-])[\w-]{32}(?![\w-])", "***", text)
