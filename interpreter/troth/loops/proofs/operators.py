"""Operators that evaluate all their operands."""

from tree_sitter import Node as Syntax

from .contents import Contents
from .heap import CALLABLE, Part
from .values import (
    BOOLEAN,
    CLEAN,
    COMPUTED,
    IS_NULLISH,
    NOTHING,
    STRING,
    UNDEFINED,
    Value,
    constant,
    join,
)

_COMPARISONS = ("<", "<=", ">", ">=")


def operate(contents: Contents, at: Syntax, operator: str, operands: list[Value]) -> Value:
    first, last = (operands[0], operands[-1]) if operands else (NOTHING, NOTHING)
    match operator:
        case "void":
            return UNDEFINED
        case "typeof":
            return STRING.labelled(first.labels)
        case "!":
            return _truth(first.falsy().possible, first.truthy().possible).labelled(contents.properties.identity(first))
        case "===" | "!==" | "==" | "!=":
            return _equality(contents, at, operator, first, last)
        case "in":
            if last.kinds or last.constants:
                contents.control.may_throw(at, last.labels)
            return BOOLEAN.labelled(contents.presence(at, last, first))
        case "instanceof":
            if not contents.properties.is_function(last) or any(
                one.detail != "Error" for _, one in contents.memory.objects(last, *CALLABLE)
            ):
                contents.control.may_throw(at, last.labels | first.labels)
            prototypes = (owner.part(Part.PROTOTYPE) for _, owner in contents.memory.objects(first))
            return BOOLEAN.labelled(first.labels | last.labels | contents.memory.gather(*prototypes))
    labels = CLEAN.union(*(contents.properties.text(at, operand) for operand in operands))
    if operator in _COMPARISONS:
        return BOOLEAN.labelled(labels)
    if operator == "text" or (operator == "+" and len(operands) == 2 and (first.is_string or last.is_string)):
        return STRING.labelled(labels)
    adds_text = operator == "+" and len(operands) == 2 and not (first.is_number and last.is_number)
    return (join(STRING, COMPUTED) if adds_text else COMPUTED).labelled(labels)


def _truth(may_be_true: bool, may_be_false: bool) -> Value:
    return join(constant(True) if may_be_true else NOTHING, constant(False) if may_be_false else NOTHING)


def _is_nullish(value: Value) -> bool:
    return not value.without(IS_NULLISH).possible


def _equality(contents: Contents, at: Syntax, operator: str, a: Value, b: Value) -> Value:
    strict, equal, unequal = len(operator) == 3, True, True
    if _is_nullish(a) or _is_nullish(b):
        labels = a.labels | b.labels
    elif strict:
        labels = contents.properties.identity(a) | contents.properties.identity(b)
    else:
        labels = contents.properties.text(at, a, b)
    if strict and a.only is not None and b.only is not None:
        equal, unequal = a.only == b.only, a.only != b.only
    return (_truth(equal, unequal) if operator[0] == "=" else _truth(unequal, equal)).labelled(labels)
