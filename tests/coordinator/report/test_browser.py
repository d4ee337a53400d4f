"""The report in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from fedrobust import write_results
from tests.coordinator.report.models import model_of

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

KINDS, WIDTHS = ("slices", "hostile"), (320, 1200)
# A window cannot be as narrow as a phone, but a frame can.
MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify(
  Object.fromEntries([...document.querySelectorAll("iframe")].map(({name, contentWindow: view}) => [name, {
    overflow: view.document.documentElement.scrollWidth - view.document.documentElement.clientWidth,
    requests: view.performance.getEntriesByType("resource").length,
    active: view.document.querySelectorAll("script, img, link, [src], [href]:not([href^='#'])").length,
    heading: view.document.querySelector("h1").textContent,
    figures: [...view.document.querySelectorAll("figure > svg")].map(svg => svg.getBoundingClientRect().width),
  }])))</script>"""


def browse(page, *options):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *flags, f"--user-data-dir={page.parent / 'profile'}", *options, page.as_uri()]
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for kind in KINDS:
        write_results(model_of(kind), folder / kind)
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    frames = (f'<iframe name="{k} {w}" width="{w}" src="{k}/report.html"></iframe>' for k in KINDS for w in WIDTHS)
    (folder / "frames.html").write_text(MEASURE + "".join(frames))
    dumped = browse(folder / "frames.html", "--allow-file-access-from-files", "--dump-dom")
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.DOTALL)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_page_fits_and_loads_nothing(folder, seen, kind, width):
    page = seen[f"{kind} {width}"]
    assert (page["overflow"], page["requests"], page["active"]) == (0, 0, 0)
    assert len(page["figures"]) == len(list((folder / kind / "figures").iterdir()))
    assert min(page["figures"]) > 260


def test_a_hostile_title_stays_text(seen):
    assert seen["hostile 320"]["heading"].startswith('<script>document.title="x"</script><img src="x.png">{{ 7*7 }}')


def test_it_prints_on_a_few_pages(folder):
    browse(folder / "slices" / "report.html", f"--print-to-pdf={folder / 'report.pdf'}")
    assert 2 <= len(re.findall(rb"/Type /Page\b", (folder / "report.pdf").read_bytes())) <= 7
