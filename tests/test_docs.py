"""The commands and code that the docs show."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main

from fedrobust import Study
from fedrobust.cli.main import app
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def run(language, text, folder):
    command = ["bash", "-e", "-c", text] if language == "sh" else [sys.executable, "-c", text]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=600)
    assert result.returncode == 0, f"{text}\n{result.stderr}"
    return result.stdout


def test_the_pages_for_one_machine_run_as_written(tmp_path):
    docs = ROOT / "docs"
    for language, text in blocks(docs / "first-study.md", "sh", "python", "toml"):
        if language == "toml":
            (tmp_path / "study.toml").write_text(text, "utf-8")
        else:
            run(language, text, tmp_path)
    assert Study.load(tmp_path / "draft.toml").inputs == ("Temp", "Age")
    (tmp_path / "pilot.csv").write_bytes((tmp_path / "west.csv").read_bytes())
    for name in ("inference.md", "plan.md"):
        for language, text in blocks(docs / name, "sh", "python"):
            assert run(language, text, tmp_path)
    loaded = "import fedrobust\nmodel = fedrobust.Model.load('model.json')\n"
    for name in ("results.md", "scikit-learn.md"):
        run("python", loaded + "".join(text for _, text in blocks(docs / name, "python")), tmp_path)


@each_page
def test_every_command_shown_is_one_that_the_program_takes(page):
    text = "".join(text for _, text in blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|-m )fedrobust ([^>#|&\n]+)", text, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(line, words).params


@each_page
def test_every_study_shown_is_valid(page):
    for _, text in blocks(page, "toml"):
        if "outcome" in (settings := tomllib.loads(text)):
            assert Study.from_dict(settings).inputs


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]
