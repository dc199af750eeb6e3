"""Serves a campaign with a simulated crowd on loopback, and takes the manual's screenshots in Chromium.

python docs/scripts/screenshots.py
"""

import io
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from outputs import cleaning_up
from PIL import Image
from playwright.sync_api import sync_playwright
from tickets import TOPICS, answer, tickets

import crowdwise as cw

FOLDER = Path(__file__).parents[1] / "images"
INSTRUCTIONS = "Choose the team that should answer. If the buyer wants to **exchange** it, that is a return."


def start_campaign(path, items, truth, rng):
    """Returns the secret of an annotator's link."""
    with cw.Campaign.create(
        path,
        items=items,
        task="class",
        classes=TOPICS,
        goal="labels",
        annotators=["ana", "ben", "cy", "dee", "eli"],
        budget=100,
        price="0.10",
        bonus="0.05",
        title="Support tickets (simulated)",
        currency="EUR",
        instructions=INSTRUCTIONS,
    ) as job:
        for _ in range(8):
            for request in job.ask(50):
                job.tell(
                    request.id, answer(request.annotator, truth[request.item], rng), seconds=rng.uniform(3, 8)
                )
        return job.invite("ana")


@contextmanager
def serving(path, owner):
    """Yields the server's address."""
    command = [sys.executable, "-m", "crowdwise", "serve", path, "--port", "0"]
    settings = os.environ | {"CROWDWISE_OWNER_SECRET": owner}
    with subprocess.Popen(command, env=settings, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line))
            )
            with httpx.Client(transport=httpx.HTTPTransport(retries=8), timeout=60) as client:
                client.get(f"{address}/api/openapi.json")
            yield address
        finally:
            server.terminate()


def shoot(page, name, address, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.goto(address)
    page.wait_for_timeout(1000)  # The labelling page takes no answer for a moment.
    while page.get_by_text("being fitted").count():
        page.wait_for_timeout(1000)
        page.reload()
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, dither=Image.Dither.NONE).save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    rng, owner = np.random.default_rng(0), secrets.token_hex(16)
    items, truth = tickets()
    program = os.environ.get("CROWDWISE_CHROMIUM") or shutil.which("chromium")
    with TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        with chdir(folder):
            list(cleaning_up(truth, np.random.default_rng(1)))  # The run whose output the manual quotes.
        secret = start_campaign(folder / "job.db", items, truth, rng)
        page = playwright.chromium.launch(executable_path=program).new_page()
        shoot(page, "report", (folder / "results" / "report.html").as_uri(), 900, 1120)
        with serving(folder / "job.db", owner) as address:
            shoot(page, "labelling", f"{address}/a/{secret}", 760, 570)
            shoot(page, "dashboard", f"{address}/owner/{owner}", 900, 930)
            shoot(page, "people", f"{address}/owner/{owner}/people", 1100, 700)
