"""troth as users install it. These need a package index, so `make test-servers` runs them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

pytestmark = pytest.mark.servers


def test_a_wheel_holds_the_library_and_all_that_commands_read(folder):
    source = shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    subprocess.run([sys.executable, "-m", "venv", "fresh"], check=True)
    subprocess.run(["fresh/bin/pip", "install", "--quiet", source], check=True)
    shutil.rmtree(source)
    Path("script.yaml").write_text("{proposer: [A plan.], adversary: [A flaw.]}")
    commands = ["new mine", "test", "run proposer-adversary --set task_brief=Plan --script script.yaml", "view last"]
    assert [subprocess.run(["fresh/bin/troth", *command.split()]).returncode for command in commands] == [0] * 4
