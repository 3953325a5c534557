"""What a ledger knows a row's documents and seats by. It stores this, so none of it may change."""

import json
import os
from functools import cache
from pathlib import Path

from ..engine.program import Prepared
from ..ir.source import Source
from ..ir.values import canonical, digest
from ..linker.library import in_library


def setup_of(prepared: Prepared) -> str:
    """Stands for all but the input that the outcome depends on."""
    job = prepared.job
    specs = prepared.project.seats if job.remote else prepared.replies.seats
    seats = {name: spec.fingerprint for name, spec in specs.items()}
    documents, questions = sorted(map(identity, prepared.sources)), [code.text for code in job.questions]
    questions += filter(None, [job.definitions, *(code.text for code in job.statements)])
    return digest(canonical([prepared.plan.target.name, documents, seats, job.script, questions]))


def identity(source: Source) -> str:
    """Upgrading troth does not change that of a built-in document, so finished rows stay finished."""
    if not in_library(source.path):
        return source.digest
    return _first_digests().get(os.path.basename(source.path), source.path)


@cache
def _first_digests() -> dict[str, str]:
    digests: dict[str, str] = json.loads(Path(__file__).with_name("first-release.json").read_bytes())
    return digests
