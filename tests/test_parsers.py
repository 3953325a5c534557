"""Whatever our parsers are given, they give a value or a diagnostic. TROTH_EXAMPLES sets how hard to try."""

import json
import re
from contextlib import nullcontext, suppress
from io import BytesIO
from pathlib import Path

import pytest
from conftest import FIXTURES, ROOT, cli, composite
from hypothesis import assume, given
from hypothesis import strategies as st

import troth
from troth.batch.rows import Rows
from troth.documents.files import json_items
from troth.documents.phrases import typed_value
from troth.documents.yaml_reader import read_yaml
from troth.ir.source import Located, Source
from troth.ir.values import audit, require_shallow
from troth.journal.lines import Codec
from troth.linker.inputs import from_text
from troth.linker.lists import read_json_lines
from troth.linker.plan import CompositeTarget
from troth.reports.terminal import render_diagnostics
from troth.seats import openai_chat
from troth.seats.failures import status_failure
from troth.seats.http import Stream
from troth.seats.protocol import SeatError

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


LOOPS = [path for path in sorted((ROOT / "composites").glob("*.md")) if "  - hide:" in path.read_text()]
AGENTS = [ROOT / "examples/refund/refund.md", ROOT / "composites/agent.md", ROOT / "composites/pool-comparator.md"]
TOKEN = re.compile(r"[\w$]+|=>|[=!]==|\.\.\.|\S")


@given(st.sampled_from(LOOPS), st.randoms(use_true_random=False))
def test_the_prover_has_a_verdict_on_any_loop(path, chance):
    """Words and lines change places, so that most of the loops still parse."""
    head, _, rest = path.read_text().partition("### Delegation Loop\n\n```javascript\n")
    loop, _, tail = rest.partition("\n```\n")
    for _ in range(chance.randint(1, 3)):
        tokens, lines = list(TOKEN.finditer(loop)), loop.split("\n")
        old = chance.choice(tokens)
        new = chance.choice([one[0] for one in tokens if one[0].isidentifier() == old[0].isidentifier()])
        lines.insert(chance.randrange(len(lines)), chance.choice(lines))
        loop = chance.choice([loop[: old.start()] + new + loop[old.end() :], "\n".join(lines)])
    Path("loop.md").write_text(f"{head}### Delegation Loop\n\n```javascript\n{loop}\n```\n{tail}")
    done = cli("check", "--prove", "loop.md")
    assert done.status in (0, 1)
    assert "fault in troth" not in done.out + done.err


@given(st.sampled_from(AGENTS), st.data())
def test_damaged_guards_tools_and_reports(path, data):
    head, mark, rest = path.read_text().partition("### Delegation Loop")
    Path("damaged.md").write_text(data.draw(damaged(head)) + mark + rest)
    assert all(found.line is None or found.line >= 1 for found in troth.check("damaged.md"))


@given(st.lists(st.dictionaries(st.text(), VALUES, max_size=2), min_size=1, max_size=3), st.data())
def test_json_items_are_those_that_were_written(items, data):
    forms = [json.dumps(items), json.dumps(items, indent=1), "\n".join(json.dumps(one, indent=1) for one in items)]
    text = data.draw(st.sampled_from(forms))
    assert [json.loads(one) for _, one in json_items(Source("a", text))] == items
    with suppress(troth.TrothError):
        audit(read_json_lines(Source("a", data.draw(damaged(text))), {}).value)


@given(st.text(min_size=1), st.data())
def test_a_stream_reads_alike_however_it_is_cut_and_damage_is_a_failure(text, data):
    deltas = [{"delta": {"content": letter}} for letter in text] + [{"finish_reason": "stop"}]
    whole = "".join(f": ping\r\ndata: {json.dumps({'choices': [one]})}\r\n\r\n" for one in deltas)

    def read(sent):
        stream, size = Stream(openai_chat, None), data.draw(st.integers(1, 50))
        for at in range(0, len(sent), size):
            stream.take(sent[at : at + size].encode())
        return stream.body(None)["choices"][0]["message"]["content"]

    assert read(whole) == text
    with suppress(SeatError):
        assert isinstance(read(data.draw(damaged(whole))), str | None)


@given(VALUES | st.dictionaries(st.sampled_from(["message", "details", "metadata", "code", "raw"]), VALUES), NOISE)
def test_any_error_body_is_a_failure_with_a_way_out(fault, header):
    assert status_failure(429, {"retry-after": header}, json.dumps({"error": fault}).encode(), "").help
