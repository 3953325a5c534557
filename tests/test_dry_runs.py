"""What a dry run can tell from placeholder replies."""

import pytest
from conftest import cli, composite
from test_providers import ASK


@pytest.mark.parametrize(
    ("check", "status", "code"),
    [
        ("calls.worker.every(call => !call.reply || call.reply.score > 0)", 0, "W122"),
        ("calls.worker.length < 2", 1, "E301"),
    ],
)
def test_a_dry_run_cannot_tell_what_depends_on_a_placeholder(check, status, code):
    path = composite("await rlm('a', null, { use: worker });" + ASK, invariants=[{"text": "It holds.", "check": check}])
    done = cli("run", path, "--dry-run", "--json")
    assert done.status == status
    assert [found["code"] for found in done.json["diagnostics"]] == [code]
    assert len(done.json["dry_run"]["calls"]) == 2 - status


@pytest.mark.parametrize("bounds", [{"exclusiveMinimum": 0, "exclusiveMaximum": 1}, {"exclusiveMaximum": 0}])
def test_a_placeholder_keeps_within_open_bounds(bounds):
    path = composite(ASK, schemas={"worker": {"type": "number"} | bounds})
    assert cli("run", path, "--dry-run", "--json").json["diagnostics"] == []
