"""Runs every `python` and `sh` block of the manual, in order, beside a copy of the examples."""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BLOCKS = {page: BLOCK.findall(page.read_text(encoding="utf-8")) for page in PAGES}


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCKS[page]], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    if os.name != "posix" and any(kind == "sh" for kind, _ in BLOCKS[page]):
        pytest.skip("the page's commands are written for bash")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    steps = [
        "".join(code for _, code in blocks)
        if kind == "python"
        else f"_shell({''.join(code for _, code in blocks)!r})\n"
        for kind, blocks in groupby(BLOCKS[page], key=lambda block: block[0])
    ]
    start = "import subprocess\n_shell = lambda s: subprocess.run(['bash', '-ec', s], check=True)\n"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", start + "".join(steps)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


def test_every_link_within_the_manual_leads_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
