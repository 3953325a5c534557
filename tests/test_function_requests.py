"""What a function seat is given, and what becomes of its exception."""

import pytest
from conftest import Recorder, composite
from test_providers import ASK

import troth


@pytest.mark.parametrize("loop", [ASK, "return rlm('Go', null, { use: 'child' })"])
def test_a_functions_exception_is_the_cause(loop):
    composite(ASK, name="child")
    with pytest.raises(troth.TrothError) as raised:
        troth.run(composite(loop), seats=Recorder(fault := KeyError("absent")).seats)
    assert raised.value.__cause__ == fault
    assert "conftest.py:" in raised.value.cause.help


def test_a_part_that_a_request_lacks_is_none():
    seats = {"default": lambda request: [request["tools"], request["input"]]}
    assert troth.run(composite(ASK), seats=seats).result == [None, None]
