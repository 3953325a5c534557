"""Files as people save them give the result of a clean one, or a refusal that names the cause."""

import json
from pathlib import Path

import pytest
from conftest import cli, composite, write
from test_providers import ASK

OBJECTS = [{"q": "a"}, {"q": "b"}]
JSON_FORMS = [
    json.dumps(OBJECTS),
    json.dumps(OBJECTS, indent=2),
    "\n".join(json.dumps(one, indent=1) for one in OBJECTS),
]


def batch(name, content, type_="string"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    path = composite("return q", slots=(), config={"q": {"type": type_}})
    done = cli("batch", path, name, "--out", "out.jsonl")
    lines = Path("out.jsonl").read_text().splitlines() if Path("out.jsonl").exists() else []
    return done, list(map(json.loads, lines))


@pytest.mark.parametrize(
    ("table", "type_", "says"),
    [
        ("id;q\na;25.000", "integer", "separator `.`"),
        ("id,q\na,25.000", "integer", "separator `.`"),
        ("id;q\na;25.000", "number", "separator `.`"),
        ("id;q\na;0,25", "number", "separator `,`"),
        ("id;q\na;0,25", "number[]", "separator `,`"),
        ('id,q\na,"25,000"', "integer[]", "separator `,`"),
        ("id\tq\na\t0,25", "number[]", "separator `,`"),
        ('id,q\na,"12,500"', "integer[]", "separator `,`"),
        ("id;q\na;25\xa0000", "integer", "separator space"),
        ("id,q\na,1.23457E+11", "integer", "has rounded"),
    ],
)
def test_a_number_that_may_mean_two_things_is_refused(table, type_, says):
    done, [row] = batch("rows.csv", table, type_)
    assert done.status == 2
    assert row["status"] == "invalid"
    assert says in row["diagnostics"][0]["help"]


@pytest.mark.parametrize(
    ("table", "type_", "value"),
    [("id;q\na;0.250", "number", 0.25), ("id,q\na,1.250", "number", 1.25), ("id;q\na;1,2,3", "integer[]", [1, 2, 3])],
)
def test_a_number_that_means_one_thing_is_read(table, type_, value):
    assert batch("rows.csv", table, type_)[1][0]["result"] == value


@pytest.mark.parametrize(
    "table", ['id\tq\n1\t"a\n2\tb\n3\tc"\n', 'q\n"a\nb"\n', 'n\tq\tx\n1\t"a\n2\tb"\n', 'id\tq\tr\n1\t"a\tb"\n']
)
def test_a_stray_quote_merges_nothing_in_a_tsv(table):
    done, rows = batch("rows.tsv", table)
    assert done.status == 2
    assert rows == []
    assert "opens with a quote" in done.err
    assert "rows.tsv:2" in done.err


def test_a_spreadsheets_cell_of_several_lines_is_still_one():
    assert batch("rows.tsv", 'id\tq\r\n1\t"a\n\tb"\r\n')[1][0]["result"] == "a\n\tb"


def test_one_decimal_comma_puts_the_points_in_doubt():
    assert [row["status"] for row in batch("rows.tsv", "q\tr\n25.000\n0,25\n3", "number")[1]] == [
        "invalid",
        "invalid",
        "ok",
    ]


def test_a_column_that_is_no_input_may_hold_any_number():
    _, rows = batch("rows.jsonl", '{"q":"a","other":NaN}\n{"q":"b","id":1234567890123456789}\n{"q":NaN}\n', "any")
    assert [(row["result"], row["columns"]) for row in rows[:2]] == [
        ("a", {"other": None}),
        ("b", {"id": 1234567890123456789}),
    ]
    assert "the input `q` cannot be used: nan is not a finite" in rows[2]["diagnostics"][0]["message"]


@pytest.mark.parametrize("text", JSON_FORMS)
@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl"])
def test_rows_and_lists_in_each_form_of_json(name, text):
    assert [row["result"] for row in batch(name, "\ufeff" + text.replace("\n", "\r\n"))[1]] == ["a", "b"]
    path = composite("return pool", slots=(), config={"pool": {"type": "array"}})
    assert cli("run", path, "--set", f"pool=@{write('pool.jsonl', text)}").json == OBJECTS


def test_json_is_read_as_json_wherever_it_stands():
    write("script.json", json.dumps({"worker": ["\U0001f600"]}))
    write("a.test.yaml", json.dumps({"subject": composite(ASK), "cases": [{"name": "\U0001f600"}]}))
    assert cli("run", "sample.yaml", "--script", "script.json").out == "\U0001f600\n"
    assert "invalid YAML" not in cli("test", "a.test.yaml").out


@pytest.mark.parametrize(
    ("text", "says"), [('{"q": NaN}', "nan is not a finite"), ('{"q": "a"\n "r": 1}', "in.json:2:2")]
)
def test_a_fault_in_json_is_named_as_one(text, says):
    done = cli("run", composite("return q", slots=(), config={"q": None}), "--input", write("in.json", text))
    assert done.status == 2
    assert "invalid JSON" in done.err
    assert says in done.err


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("q:\xa0a\nr: b", "1:3"),
        ("r: b\nq:\xa0a\ns: c", "2:3"),
        ("q:\n  -\xa0a\n  -\xa0b", "2:4"),
        ("q:\n\xa0 a: 1", "2:1"),
        ("q: \xa05", "1:4"),
        ("q:\n  on\xa0: true", "2:5"),
        ("q: true\xa0", "1:8"),
        ("q: {on:\xa0true}", "1:8"),
    ],
)
def test_a_no_break_space_in_yaml_is_named_with_its_place(text, place):
    done = cli("run", composite("return q", slots=(), config={"q": None}), "--input", write("in.yaml", text))
    assert done.status == 2
    assert "no-break space" in done.err
    assert f"in.yaml:{place}" in done.err


def test_a_no_break_space_in_text_stays_and_after_a_bullet_is_a_space():
    path = composite("return q", slots=(), config={"q": None})
    assert cli("run", path, "--input", write("in.yaml", "q: Note\xa0:\xa0oui")).out == "Note\xa0:\xa0oui\n"
    assert cli("run", path, "--input", write("in.yaml", "q:\n- \u3000猫")).json == ["\u3000猫"]
    cli("new", "pasted")
    [path] = Path().rglob("pasted.md")
    clean = cli("show", path).out
    path.write_text(path.read_text().replace("\n- ", "\n-\xa0").replace("# ", "#\xa0"))
    assert cli("show", path).out == clean


@pytest.mark.parametrize(
    ("content", "says"),
    [("q\nfine\ncaf\xe9".encode("cp1252"), "byte 0xE9"), ("q\nfine".encode("utf-16"), "UTF-16")],
)
def test_another_encoding_is_named_with_its_place(content, says):
    done, _ = batch("rows.csv", content)
    for err in (done.err, cli("run", "sample.yaml", "--set", "q=@rows.csv").err):
        assert says in err
        assert ("rows.csv:3:4" if "byte" in says else "rows.csv:1:1") in err


@pytest.mark.parametrize(
    "arguments",
    [
        "eval e.eval.yaml --rows t.csv --html t.csv",
        "eval e.eval.yaml --markdown link",
        "eval e.eval.yaml --out a.html --html a.html",
        "eval e.eval.yaml --junit sample.yaml",
        "eval e.eval.yaml --out troth.yaml",
        "eval e.eval.yaml --markdown doc.md",
        "eval e.eval.yaml --html t.csv/page.html",
        "eval e.eval.yaml --html .git",
        "view A.jsonl --out B.jsonl",
        "view A.jsonl --out notes.md",
        "report A.jsonl --out t.csv",
        "eval e.eval.yaml --out package.json",
        "batch sample.yaml t.csv --out B.jsonl --fresh",
        "batch sample.yaml t.csv --out sample.yaml --fresh",
        "run sample.yaml --set task_brief=@t.csv --report t.csv",
        "run sample.yaml --report t.csv/r.html",
        "test --junit sample.yaml",
    ],
)
def test_an_output_that_would_cost_something_is_refused_before_anything_is_sent(provider, arguments):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    write("t.csv", "task_brief\nx")
    write("doc.md", "---\nname: doc\nkind: service\n---\nBe brief.")
    write("e.eval.yaml", {"subject": composite(ASK), "rows": "t.csv", "metrics": {"m": "true"}})
    write("notes.md", "Mine."), write("package.json", "{}")
    Path("link").hardlink_to("t.csv")
    assert [cli("run", "sample.yaml", "--journal", f"{name}.jsonl").status for name in "AB"] == [0, 0]
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = cli(*arguments.split())
    assert done.status == 2
    assert len(provider.seen) == 2
    assert "would be overwritten" in done.err or "cannot write" in done.err
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before
