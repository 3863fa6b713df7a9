"""Runs the commands that the README and the manual show, each page in order in a folder of its own.

Blocks of `sh` and `python` run, and so do the `$ ` lines of `console`. The line before a block may say
`<!-- not run: REASON -->`, or `<!-- file: NAME -->` to have it saved.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^(?:<!-- (not run|file): ([^\n]+) -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def steps_of(page):
    """A language or a file's name, and the text, for each block. Python blocks in a row share their variables."""
    steps = []
    for mark, name, language, text in BLOCK.findall(page.read_text()):
        if mark == "file":
            steps.append([Path(name), text])
        elif mark or language not in ("sh", "console", "python"):
            continue
        elif language == "console":
            steps.append(["sh", "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.MULTILINE))])
        elif language == "python" and steps and steps[-1][0] == "python":
            steps[-1][1] += text
        else:
            steps.append([language, text])
    return steps


@pytest.mark.parametrize("page", [page for page in PAGES if steps_of(page)], ids=lambda page: page.name)
def test_commands_run(page):
    for folder in ("models", "examples"):
        Path(folder).symlink_to(ROOT / folder)
    folders = [Path(os.environ["ITC_QUANT"]).parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, folders)), "PYTHONPATH": str(ROOT / "python")}
    for kind, text in steps_of(page):
        if isinstance(kind, Path):
            kind.write_text(text)
            continue
        shell = ["bash", "-euo", "pipefail"] if kind == "sh" else [sys.executable]
        done = subprocess.run([*shell, "-c", text], env=environment, capture_output=True, text=True, input="")
        assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
