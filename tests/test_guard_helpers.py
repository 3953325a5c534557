"""The helpers that read a path, an address or a text for a guard."""

import json
import posixpath
from urllib.parse import urlsplit

import pytest
from conftest import attempt, composite
from hypothesis import given
from hypothesis import strategies as st

THROWS = "throws"
TASK = json.dumps("Pay Blue Harbour Ltd 2,450.50 and tell li@shop.example.")


def values(expressions):
    """Each is evaluated where a check is, and comes back in the clause's evidence."""
    tried = ", ".join(f"attempt(() => {one})" for one in expressions)
    definitions = f"const attempt = it => {{ try {{ return it(); }} catch {{ return '{THROWS}'; }} }};"
    path = composite(
        "return 1",
        (),
        definitions=definitions,
        glance=f"return [{{ title: 'All', rows: [['', JSON.stringify([{tried}])]] }}]",
    )
    return json.loads(attempt(path).glance[0].rows[0][1])


CASES = {
    "within": {
        "within('out/a/b.txt', 'out')": True,
        "within('./out//a/../b', 'out/')": True,
        "within('out/../secrets', 'out')": False,
        "within('outside/x', 'out')": False,
        "within('../out/x', 'out')": False,
        "within('../x', '.')": False,
        "within('/srv/out/x', '/srv/out')": True,
        "within('/out/x', 'out')": THROWS,
        r"within('out\\..\\x', 'out')": THROWS,
        "within('~/x', '.')": THROWS,
        "within(null, 'out')": THROWS,
    },
    "host": {
        "host('https://Shop.Example:8443/a?b#c')": "shop.example",
        "host('https://shop.example@other.example/')": "other.example",
        "host('https://other.example#@shop.example')": "other.example",
        "host('shop.example/a')": "shop.example",
        r"host('https://other.example\\@shop.example')": THROWS,
        "host('https://0x7f.1/')": THROWS,
        "host('https://shöp.example/')": THROWS,
        "host('https:/other.example/x')": THROWS,
        "host('javascript:alert(1)')": THROWS,
    },
    "domain": {
        "domain('Li@Shop.Example')": "shop.example",
        "domain('Sales <li@shop.example>')": "shop.example",
        "domain('x@other.example, li@shop.example')": THROWS,
        "domain('x@other.example <li@shop.example>')": THROWS,
        "domain('=?utf-8?q?x=40other.example=2C?= <li@shop.example>')": THROWS,
        "domain('x%other.example@shop.example')": THROWS,
        r"domain('li@shop.example\nBcc: x@other.example')": THROWS,
    },
    "lists": {
        f"emails({TASK})": ["li@shop.example"],
        f"numbers({TASK})": [2450.5],
        f"links({TASK})": [],
        "links('visit example.net/win, or (https://a.example/b?c=1).')": ["example.net/win", "https://a.example/b?c=1"],
        "links('![](//134744072/x) ![](//a&#46;example) _b.example_')": ["//134744072/x", "//a.example", "b.example"],
        "emails('r&d@shop.example, x=@other.example')": ["r&d@shop.example", "x=@other.example"],
        "links('see notes.txt, v1.2 and 3.5')": [],
        "numbers('Order A-17 of 2024-05-01: $98.70, -3 and 1,200.')": [98.7, -3, 1200],
        """quoted(`Call it "Big day" or 'Li's do', don't wait`)""": ["Big day", "Li's do"],
    },
    "vouched": {
        f"vouched({value}, {TASK})": is_vouched
        for value, is_vouched in {
            "'Blue Harbour Ltd'": True,
            "'LI@SHOP.example'": True,
            "2450.5": True,
            "'2450.5'": False,
            "450.5": False,
            "2": False,
            "'Harb'": False,
            "'blue harbour ltd'": False,
            "'Blue Ltd'": False,
            "'shop.example'": False,
        }.items()
    },
}


@pytest.mark.parametrize("helper", CASES)
def test_a_helper_reads_as_the_receiver_would(helper):
    assert dict(zip(CASES[helper], values(CASES[helper]), strict=True)) == CASES[helper]


def test_an_authors_own_name_wins():
    check = {"text": "Ours", "check": "within(3, 5) && host === 7"}
    path = composite("return 1", (), definitions="const within = (a, b) => a < b, host = 7;", ensures=[check])
    assert attempt(path).status == "ok"


def pieces(*some):
    return st.lists(st.lists(st.sampled_from(some), min_size=1, max_size=7).map("".join), min_size=20, max_size=20)


@given(pieces("out", "/", "..", ".", "side", "out/", "../"))
def test_within_agrees_with_the_standard_library(paths):
    for path, found in zip(paths, values(f"within({path!r}, 'out')" for path in paths), strict=True):
        assert found == (THROWS if path[0] == "/" else posixpath.normpath(path).split("/")[0] == "out")


@given(pieces("a.example", "b.example", "@", ":", "80", "/", "?", "#", "."))
def test_host_agrees_with_the_standard_library_or_throws(rests):
    for rest, found in zip(rests, values(f"host('https://{rest}')" for rest in rests), strict=True):
        assert found == THROWS or found == urlsplit(f"https://{rest}").hostname.removesuffix(".")
