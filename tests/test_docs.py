"""The manual's examples are run, page by page, in an empty project that has a copy of examples/.

A fence with `file=PATH` after its language is written there. A `python` fence is run. In a `console` fence each
`$ ` line is run, and the lines under it must be found in its output, in order; `...` stands for anything,
and so do times and run ids. A command must succeed unless it ends with a comment such as `# exits 1`.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner
from conftest import ROOT
from markdown_it import MarkdownIt

from troth.cli import troth

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OTHERS = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"] + [
    page for folder in ("examples", "evals", "interpreter") for page in sorted((ROOT / folder).rglob("README.md"))
]
VARYING = re.compile(r"\d{8}-\d{6}-\w{6}|\d[\d.]* m?s\b")


def fences(page):
    return [token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"]


def shell(command):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        command, shell=True, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120
    )


def run_command(command):
    """The status and the output. A command that needs no shell runs in this process."""
    words = shlex.split(re.sub(r"\s+# .*$", "", command.replace("\\\n", "")))
    if words[0] != "troth" or re.search(r"[|&;<>$*]", re.sub(r"'[^']*'", "", command)):
        done = shell(command)
        return done.returncode, done.stdout
    done = CliRunner().invoke(troth, words[1:], catch_exceptions=False, prog_name="troth")
    return done.exit_code, done.output


def tidy(text):
    return " ".join(VARYING.sub("*", text).split())


def run_console(text):
    for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, shown = re.fullmatch(r"((?:.*\\\n)*.*)\n((?s:.*))", entry).groups()
        (status, output), wanted = run_command(command), re.search(r"# exits (\d+)$", command)
        assert status == (int(wanted[1]) if wanted else 0), f"{command}\n{output}"
        rest = tidy(output)
        for piece in filter(None, (tidy(piece) for line in shown.split("\n") for piece in line.split("..."))):
            assert piece in rest, f"{command}\ndid not print: {piece}\n{output}"
            rest = rest.partition(piece)[2]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(console|python)", page.read_text())], ids=lambda page: page.name
)
def test_examples_run_as_shown(page):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns(".troth"))
    for fence in fences(page):
        if target := re.search(r"\bfile=(\S+)", fence.info):
            Path(target[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(target[1]).write_text(fence.content)
        elif fence.info == "console":
            run_console(fence.content)
        elif fence.info == "python":
            Path("example.py").write_text(fence.content)
            done = shell("python example.py")
            assert done.returncode == 0, done.stdout


def test_generated_pages_are_current():
    pages = runpy.run_path(ROOT / "docs/generate.py")["pages"]()
    assert [name for name, text in pages.items() if (ROOT / "docs" / name).read_text() != text] == [], "run `make docs`"


def anchors(page):
    tokens = MarkdownIt().parse(page.read_text())
    titles = (text.content for opening, text in pairwise(tokens) if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, *OTHERS], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    inline = (child for token in MarkdownIt().enable("table").parse(page.read_text()) for child in token.children or ())
    links = [link for token in inline if (link := token.attrGet("href") or token.attrGet("src")) and "://" not in link]
    for link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
