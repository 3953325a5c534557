"""Whatever our parsers are given, they give a value or a diagnostic. TROTH_EXAMPLES sets how hard to try."""

import json
from contextlib import nullcontext, suppress
from io import BytesIO
from pathlib import Path

import pytest
from conftest import FIXTURES, ROOT, composite
from hypothesis import assume, given
from hypothesis import strategies as st

import troth
from troth.batch.rows import Rows
from troth.documents.phrases import typed_value
from troth.documents.yaml_reader import read_yaml
from troth.ir.located import Located
from troth.ir.source import Source
from troth.ir.values import audit, require_shallow
from troth.journal.lines import Codec
from troth.linker.inputs import from_text
from troth.linker.plan import CompositeTarget
from troth.reports.terminal import render_diagnostics

SAMPLES = [path for path in sorted(FIXTURES.glob("*/**/*")) if path.suffix in (".md", ".yaml", ".txt")]
SAMPLES += [ROOT / "examples/third-party/contrastive-probe.contract.yaml", ROOT / "examples/comparator/troth.yaml"]
PIECES = st.sampled_from(
    [
        *"\n\t `'\"()[]{}:,;-#&*|!\\•é0",
        "\n- ",
        "\n  - ",
        "\n### ",
        "```",
        "---",
        " -- ",
        "null",
        "1e999",
        ": []",
        ": {}",
        ": 1",
    ]
)
NOISE = st.lists(PIECES | st.text(max_size=3), max_size=12).map("".join)
TYPES = st.sampled_from(
    ["string", "integer", "number", "boolean", "object", "array", "any", "integer[]", "string | object"]
)
SCALARS = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3), max_leaves=8
)


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.randoms(use_true_random=False)).randrange(len(text) + 1)
        text = text[:at] + draw(PIECES | NOISE) + text[at + draw(st.sampled_from([0, 0, 1, 4, 15, 80])) :]
    return text


@given(st.sampled_from(SAMPLES), st.data())
def test_damaged_documents(sample, data):
    path = Path(sample.name)
    path.write_text(data.draw(damaged(sample.read_text())), errors="replace")
    try:
        found = troth.check(path)
    except troth.TrothError as fault:
        found = fault.diagnostics
    finally:
        path.unlink()
    assert render_diagnostics(found).count("[") >= len(found)
    assert all(one.line is None or (one.line >= 1 and one.column >= 1) for one in found)


@given(VALUES)
def test_json_is_read_as_yaml_too(value):
    text = json.dumps(value, indent=2)
    assume("\\ud" not in text and '"<<"' not in text)  # YAML has no surrogate pairs, and merges at `<<`.
    assert read_yaml(Source("a", text)).value == value


@given(NOISE, TYPES)
def test_types_and_defaults(text, type_):
    audit([typed_value(text, type_), from_text(text, type_)])
    assert from_text(text, "string") == text


@given(st.data())
def test_a_damaged_journal_is_refused_or_is_a_prefix_of_itself(data):
    whole = (FIXTURES / "journals/format-1.jsonl").read_text()
    with suppress(troth.TrothError):
        history = Codec().read(BytesIO(data.draw(damaged(whole)).encode(errors="replace")), "j")
        assert history.ending is None or history.ending.result == "Four, surely."


@given(damaged('code,n,note\n007,2,x\n"a,b",,y\n') | damaged('{"code": "a", "n": 1}\n{"code": "b"}\n'))
def test_damaged_rows(text):
    document = troth.load(composite("return 1", slots=(), config={"code": "string", "n": "integer"}))
    Path("rows.csv").write_text(text, errors="replace")
    with suppress(troth.TrothError):
        numbers = [row.number for row in Rows("rows.csv", CompositeTarget("a", document), Located({}))]
        assert numbers == list(range(1, len(numbers) + 1))


@given(VALUES, st.text('[]{}"\\'), st.integers(60, 68))
def test_nesting_is_counted_outside_strings_only(value, text, depth):
    def nesting(part):
        parts = part.values() if isinstance(part, dict) else part
        return 1 + max(map(nesting, parts), default=0) if isinstance(part, dict | list) else 0

    for _ in range(depth):
        value = {text: value, "text": text}
    with pytest.raises(ValueError, match="nest") if nesting(value) > 64 else nullcontext():
        require_shallow(json.dumps(value))
