"""Every built-in that the prover knows, troth's own included. Any other is unknown."""

from ..control import Dead
from ..heap import Sort
from ..values import STRING, UNDEFINED, Value
from . import collections, lists, objects, promises, texts
from .invocation import Invocation, Table


def _render(call: Invocation) -> Value:
    labels = call.machine.memory.gather(call[0], call[1])
    call.may_throw(labels)
    return STRING.labelled(labels)


def _warn(call: Invocation) -> Value:
    call.text()
    return UNDEFINED


def _refuse(call: Invocation) -> Value:
    """Catching a refusal changes nothing: the run ends, and sends no more."""
    call.text()
    call.machine.control.may_end_run()
    raise Dead


FUNCTIONS: Table = {
    "rlm": lambda call: call.machine.requests.request(call.at, call.arguments, call.waiter),
    "render": _render,
    "digest": _render,
    "warn": _warn,
    "refuse": _refuse,
    **lists.FUNCTIONS,
    **texts.FUNCTIONS,
    **objects.FUNCTIONS,
    **promises.FUNCTIONS,
}
CONSTRUCTORS: Table = {
    **lists.CONSTRUCTORS,
    **texts.CONSTRUCTORS,
    **collections.CONSTRUCTORS,
    **objects.CONSTRUCTORS,
    **promises.CONSTRUCTORS,
}
METHODS: dict[Sort, Table] = {
    Sort.PLAIN: objects.METHODS,
    Sort.LIST: objects.METHODS | lists.METHODS,
    Sort.MAP: collections.MAP_METHODS,
    Sort.SET: collections.SET_METHODS,
    Sort.REGEX: texts.REGEX_METHODS,
    Sort.PROMISE: promises.METHODS,
}
