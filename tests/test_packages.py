"""A team's documents, installed as a Python package."""

import os
import subprocess
import sys

import pytest
from conftest import cli, composite, spawn, write

PROJECT = """
[project]
name = "acme-patterns"
version = "1.0"

[tool.setuptools.package-data]
acme_patterns = ["**/*.md", "**/*.yaml"]
"""


def team(folder):
    write(f"{folder}/acme_patterns/__init__.py", "raise SystemExit('its code ran')")
    greet = {"name": "greet", "slots": {"worker": None}, "ensures": ["It is short"]}
    write(
        f"{folder}/acme_patterns/greet.yaml",
        greet | {"loop": "return rlm('Hi', null, { use: __compositeState.worker })"},
    )
    rule = {"subject": "greet", "clauses": [{"match": "short", "check": "result.length < 9"}]}
    write(f"{folder}/acme_patterns/greet.contract.yaml", rule)
    write(
        f"{folder}/acme_patterns/legal/strict.contract.yaml",
        rule | {"clauses": [{"match": "short", "check": "result.length < 3"}]},
    )
    write(
        f"{folder}/acme_patterns/greet.test.yaml",
        {"subject": "greet", "cases": [{"name": "a", "replies": {"worker": ["Hello"]}}]},
    )


def use(site):
    def troth(*arguments):
        return spawn(*arguments, env=os.environ | {"PYTHONPATH": os.path.abspath(site)}, cwd="project")

    write(
        "project/troth.yaml", {"paths": ["package:acme_patterns"], "seats": {"default": {"command": ["echo", "Hello"]}}}
    )
    assert troth("run", "greet").out == "Hello\n"
    assert troth("run", "greet", "--contract", "package:acme_patterns/legal/strict.contract.yaml").status == 1
    assert "1 passed" in troth("test", "package:acme_patterns").out
    assert troth("check", "--strict", "package:acme_patterns").status == 0


@pytest.mark.heavy
def test_a_package_on_the_path_is_used_without_running_its_code():
    team("site")
    use("site")


@pytest.mark.servers
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_package_installs(folder, source):
    def run(*command):
        subprocess.run(command, check=True, cwd="team")

    team("team"), write("team/pyproject.toml", PROJECT)
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--quiet", ".")
    else:
        run("git", "init", "--quiet"), run("git", "add", ".")
        run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--quiet", "-m", "Add patterns")
    wanted = next((folder / "team").glob("*.whl"), f"git+{(folder / 'team').as_uri()}")
    run(sys.executable, "-m", "pip", "install", "--quiet", "--target", folder / "site", wanted)
    use("site")


@pytest.mark.parametrize(
    ("path", "says"),
    [
        ("package:absent", "is installed"),
        ("package:acme-patterns", "not the name"),
        ("package:json/x", "does not exist"),
    ],
)
def test_a_package_that_is_not_there_is_named_at_its_line(path, says):
    write("troth.yaml", {"paths": [path]})
    done = cli("check", composite("return 1", slots=()))
    assert done.status == 2
    assert says in done.err + done.out
    assert "troth.yaml:2" in done.err + done.out
