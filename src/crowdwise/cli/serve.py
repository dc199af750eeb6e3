"""`serve`: the labelling page, the owner's dashboard and the API."""

import os
import re
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdwise.cli.inputs import text_of
from crowdwise.cli.options import Location, Media
from crowdwise.cli.terminal import say
from crowdwise.errors import InputError

if TYPE_CHECKING:
    from crowdwise.integrations.prolific.study import Study

HOST, PORT = "127.0.0.1", 8000
ITEMS_CHECKED = 100
OWNER_SECRET = "CROWDWISE_OWNER_SECRET"
Url = Annotated[
    str | None,
    Option(
        "--url", metavar="URL", envvar="CROWDWISE_URL", help="The address at which people reach the server."
    ),
]


def serve(
    location: Location,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = HOST,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = PORT,
    url: Url = None,
    instructions: Annotated[
        Path | None, Option(metavar="FILE", help="Text to show, in place of the stored one.")
    ] = None,
    media: Media = None,
    prolific_code: Annotated[str | None, Option(metavar="CODE", help="The study's completion code.")] = None,
    prolific_items: Annotated[
        int | None, Option(metavar="N", min=1, help="Answers wanted of each participant.")
    ] = None,
    prolific_places: Annotated[
        int | None, Option(metavar="N", min=1, help="The most participants who may join.")
    ] = None,
) -> None:
    """Serve the labelling page, the owner's dashboard and the JSON API. A new name opens a set-up page."""
    import uvicorn

    from crowdwise.campaign.links import new_secret
    from crowdwise.data.item_parts import unfound_file
    from crowdwise.web.app import create_app, create_setup
    from crowdwise.web.protocol import LimitedHttp
    from crowdwise.web.site import Options
    from crowdwise.workflows.drafts import is_vacant

    given, text = _given_secret(), text_of(instructions) or ""
    prolific = _prolific(prolific_code, prolific_items, prolific_places)
    if media is not None and not media.is_dir():
        raise InputError(f"--media: {media} is not a folder. Name the one that holds the items' files.")
    with _listening(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        name = socket.gethostname() if bound in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = public_url(url or f"http://{name}:{port}")
        secret = given or new_secret()
        create = create_setup if is_vacant(location) else create_app
        app = create(location, Options(text, media and media.resolve(), address, prolific), secret)
        say(
            f"Serving on port {port}. Press Ctrl-C to stop.",
            f"Your dashboard, to keep to yourself: {address}/owner/{f'${OWNER_SECRET}' if given else secret}",
        )
        del given, secret
        if (site := app.state.site) is None:
            say("There is no campaign of this name yet. Open the dashboard to set one up.")
        else:
            first = site.campaign.items()[list(site.columns.shown)].head(ITEMS_CHECKED)
            if file := unfound_file(first.to_numpy(object).ravel(), media):
                say(
                    f"Warning: Annotators cannot be shown {file!r}. "
                    "Name the folder that holds it with --media."
                )
        if not (bound.startswith("127.") or bound == "::1" or address.startswith("https:")):
            say("Warning: Without TLS, anyone on the network can read the links. Use a proxy and --url.")
        # An access log would hold every link, and so would the log of refused WebSockets.
        config = uvicorn.Config(
            app,
            access_log=False,
            http=LimitedHttp,
            ws="none",
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        uvicorn.Server(config).run([listener])


def public_url(url: str) -> str:
    if not (found := re.fullmatch(r"(https?://[^/?#@\s]+)((?:/[\w~-][\w.~-]*)*)/?", url, re.ASCII)):
        raise InputError(
            "--url must be a site's address and perhaps a path, such as https://labels.example.org/birds."
        )
    return found[1].lower() + found[2]


def _given_secret() -> str | None:
    """It leaves the environment, so that no other process inherits it."""
    secret = os.environ.pop(OWNER_SECRET, None)
    if secret is not None and not re.fullmatch(r"[A-Za-z0-9_-]{20,}", secret):
        raise InputError(
            f"{OWNER_SECRET} must be 20 or more letters, digits, - or _. Make one with "
            "`openssl rand -hex 24`, or unset it to get a new one at each start."
        )
    return secret


def _prolific(code: str | None, items: int | None, places: int | None) -> "Study | None":
    from crowdwise.integrations.prolific.study import Study

    if code and items and places:
        return Study(code, items, places)
    if (code, items, places) != (None, None, None):
        raise InputError("A study needs all of --prolific-code, --prolific-items and --prolific-places.")
    return None


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"Cannot listen on {host}:{port} ({cause}). Try another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms for an ACK.
    return listener
