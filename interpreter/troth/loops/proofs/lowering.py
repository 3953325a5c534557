"""Lowering statements, functions and a whole loop."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tree_sitter import Node as Syntax

from .. import syntax as js
from ..definitions import Definitions
from . import core
from .core import Exit, Node, Unknown
from .lower_expressions import ExpressionLowering, has_token, part
from .names import assigned_in, bound_by, declared_by, name_of, vars_in

_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
# The sandbox ends a line or a comment at these, and the parser may not.
_ODD_BREAK = re.compile("[\r\u2028\u2029]|<!--|^[ \t]*-->", re.MULTILINE)


def lower(loop: str, definitions: Definitions, excepts: frozenset[str]) -> core.Function:
    """The async function whose body the loop is, after the definitions that it needs."""
    names = [name for name in definitions.named_in(loop) if name not in excepts]
    needed = [one.node for one in definitions.needed(names, excepts)]
    for syntax in (js.syntax(loop), *[definitions.syntax] * bool(needed)):
        _require_readable(syntax)
    return _Lowering(needed, names).function(root := js.syntax(loop).root, None, root, is_async=True)


def _require_readable(syntax: js.Syntax) -> None:
    if syntax.root.has_error:
        broken = (node for node in js.descendants(syntax.root) if node.is_error or node.is_missing)
        raise Unknown(next(broken, syntax.root), "syntax that the prover cannot read")
    if breaks := len(_ODD_BREAK.findall(syntax.text)):
        texts = syntax.all("string_fragment", "regex_pattern")
        if sum(len(_ODD_BREAK.findall(js.text_of(node))) for node in texts) < breaks:
            raise Unknown(syntax.root, "an unusual line break or an HTML comment")


class _Lowering(ExpressionLowering):
    def __init__(self, definitions: list[Syntax], shown: list[str]) -> None:
        super().__init__()
        self._definitions, self._shown = definitions, shown
        self._labels: list[str] = []
        self._mentions: dict[int, dict[bytes | None, list[Syntax]]] = {}

    def lower_function(self, node: Syntax) -> Node:
        if has_token(node, "get", "set", "*", "static", "static get"):
            return core.Unsupported(node, "an accessor, a generator or a static method")
        parameters = js.field(node, "parameters") or js.field(node, "parameter")
        with self.names.within_block():
            name = js.field(node, "name") if node.type == "function_expression" else None
            itself = self.names.declare(name_of(name), constant=True) if name else None
            function = self.function(node, parameters, part(node, "body"), is_async=has_token(node, "async"))
        return core.Assign(node, core.Write(node, itself, first=True), function) if itself else function

    _arrow_function = _function_expression = lower_function

    def function(self, node: Syntax, parameters: Syntax | None, body: Syntax, *, is_async: bool) -> core.Function:
        own_name = js.field(node, "name") or js.field(node.parent, "name")
        with self.names.within_function(is_async, js.text_of(own_name)) as enclosing:
            this = None if node.type in ("arrow_function", "program") else self.names.declare("this", constant=True)
            named = list(bound_by(parameters))
            for name in named:
                self.names.declare(name)
            if parameters and parameters.type == "formal_parameters":
                pattern = self.list_pattern(parameters, first=True)
            else:
                pattern = core.ListPattern(node, [self.write(parameters, first=True)] if parameters else [], None)
            defining = self._define(node) if node.type == "program" else []
            lowered = self._body(body, named)
            lowered = core.Block(node, [*defining, lowered]) if defining else lowered
        scope, captures = enclosing.scopes[0], enclosing.captures
        return core.Function(
            node, scope, pattern, this, lowered, enclosing.returns, is_async, captures, enclosing.again
        )

    def _define(self, at: Syntax) -> list[Node]:
        """The definitions have a scope of their own, from which the loop is given the values of some names."""
        with self.names.within_block():
            hoisted = (self.names.declare(name) for one in self._definitions for name in vars_in(one))
            unset = [core.Assign(at, core.Write(at, variable, first=True), core.Undefined(at)) for variable in hoisted]
            defining = [*unset, *self._declare(self._definitions, nested=False), *self._lower_all(self._definitions)]
            values = [core.Read(at, variable) for variable in filter(None, map(self.names.resolve, self._shown))]
        return defining + self._copies(values)

    def _copies(self, values: list[core.Read]) -> list[Node]:
        """Declares a variable of the same name for each."""
        return [
            core.Assign(one.at, core.Write(one.at, self.names.declare(one.variable.name), first=True), one)
            for one in values
        ]

    def _body(self, body: Syntax, parameters: list[str]) -> Node:
        if body.type == "class_body":
            return core.Block(body, [*map(self._field, body.children_by_field_name("member")), core.Undefined(body)])
        if body.type not in ("statement_block", "program"):
            return core.Return(body, self.names.function.returns, self._returned(self.lower(body)), guarded=False)
        hoisted = dict.fromkeys(vars_in(body))
        if hoisted.keys() & parameters:
            return core.Unsupported(body, "a `var` with a parameter's name")
        with self.names.within_block():
            unset = [core.Write(body, self.names.declare(name), first=True) for name in hoisted]
            statements = js.parts(body)
            functions = self._declare(statements, nested=False)
            first = [core.Assign(body, variable, core.Undefined(body)) for variable in unset]
            return core.Block(body, [*first, *functions, *self._lower_all(statements), core.Undefined(body)])

    def _declare(self, statements: Sequence[Syntax], *, nested: bool) -> list[Node]:
        """Declares a block's names, and returns what defines its functions."""
        for one in statements:
            if one.type == "lexical_declaration":
                for name in declared_by(one):
                    self.names.declare(name, constant=has_token(one, "const"))
            elif one.type in ("function_declaration", "class_declaration", "generator_function_declaration"):
                if nested and one.type == "function_declaration":
                    self._refuse_escaping(one)
                self.names.declare(name_of(part(one, "name")))
        functions = (one for one in statements if one.type == "function_declaration")
        return [
            core.Assign(one, self.write(part(one, "name"), first=True), self.lower_function(one)) for one in functions
        ]

    def _refuse_escaping(self, function: Syntax) -> None:
        """A function that is declared in a block is also a `var` outside it, where the name must then be unused."""
        name, block = part(function, "name"), function.parent
        assert block
        mentions = self._mentions_in(js.around(block, ("program",)) or block)[name.text]
        for node in (mentions[0], mentions[-1]):
            if not block.start_byte <= node.start_byte < block.end_byte:
                raise Unknown(node, "a function that is declared in one block and named outside it")

    def _mentions_in(self, root: Syntax) -> dict[bytes | None, list[Syntax]]:
        if root.id not in self._mentions:
            found = self._mentions[root.id] = defaultdict(list)
            for node in js.descendants(root):
                if node.type in ("identifier", "shorthand_property_identifier"):
                    found[node.text].append(node)
        return self._mentions[root.id]

    def _lower_all(self, statements: Sequence[Syntax]) -> list[Node]:
        return [self.lower(one) for one in statements if one.type != "function_declaration"]

    def _statement_block(self, node: Syntax) -> Node:
        with self.names.within_block():
            return core.Block(node, [*self._declare(js.parts(node), nested=True), *self._lower_all(js.parts(node))])

    def _empty_statement(self, node: Syntax) -> Node:
        return core.Undefined(node)

    def _lexical_declaration(self, node: Syntax) -> Node:
        first, writes = node.type == "lexical_declaration", list[Node]()
        for declarator in js.parts(node):
            if (value := js.field(declarator, "value")) or first:
                target = self.target(part(declarator, "name"), first=first)
                writes.append(core.Assign(declarator, target, self.lower(value) if value else core.Undefined(node)))
        return core.Block(node, writes)

    _variable_declaration = _lexical_declaration

    def _class_declaration(self, node: Syntax) -> Node:
        body, methods = part(node, "body"), {}
        if has_token(node, "class_heritage") or any(one.type == "class_static_block" for one in js.parts(body)):
            return core.Unsupported(node, "a class with `extends` or a static block")
        for member in body.children_by_field_name("member"):
            name = js.field(member, "name") or part(member, "property")
            if name.type != "property_identifier" or has_token(member, "static", "decorator"):
                return core.Unsupported(member, "such a member of a class")
            if member.type == "method_definition":
                if not isinstance(method := self.lower_function(member), core.Function):
                    return method
                methods[name_of(name)] = method
        fields, constructor = self.function(node, None, body, is_async=False), methods.pop("constructor", None)
        value = core.Class(node, fields, constructor, list(methods.items()))
        return core.Assign(node, self.write(part(node, "name"), first=True), value)

    def _field(self, member: Syntax) -> Node:
        if member.type != "field_definition" or not (this := self.names.resolve("this")):
            return core.Undefined(member)
        place = core.Get(member, core.Read(member, this), self.key(part(member, "property")))
        value = js.field(member, "value")
        return core.Assign(member, place, self.lower(value) if value else core.Undefined(member))

    def _if_statement(self, node: Syntax) -> Node:
        test, then, otherwise = part(node, "condition"), part(node, "consequence"), js.field(node, "alternative")
        lowered = self.lower(test), self.lower(then), self.lower(otherwise) if otherwise else core.Undefined(node)
        return core.Choice(js.unwrapped(test), *lowered)

    def _return_statement(self, node: Syntax) -> Node:
        function, value = self.names.function, next(iter(js.parts(node)), None)
        if value and value.start_point[0] != node.start_point[0]:
            return core.Unsupported(node, "a `return` whose value is on another line")
        lowered = self._returned(self.lower(value)) if value else core.Undefined(node)
        return core.Return(node, function.returns, lowered, function.guarded)

    def _returned(self, value: Node) -> Node:
        """Marks the calls by which a function recurs."""
        function = self.names.function
        match value:
            case _ if function.guarded:
                pass
            case core.Choice():
                value.then, value.otherwise = self._returned(value.then), self._returned(value.otherwise)
            case core.Logical():
                value.right = self._returned(value.right)
            case core.Await():
                value.subject = self._returned(value.subject)
            case core.Call(callee=core.Read(variable=callee)) if (
                callee.name == function.name and type(value) is core.Call
            ):
                function.again = function.again or Exit()
                return core.Again(value.at, value.callee, value.arguments, function.again)
        return value

    def _throw_statement(self, node: Syntax) -> Node:
        return core.Throw(node, self.lower(js.parts(node)[0]))

    def _break_statement(self, node: Syntax) -> Node:
        label = js.field(node, "label")
        exit = self.names.function.exits.get(f"{node.children[0].type} {js.text_of(label)}".strip())
        if exit is None or (label and label.start_point[0] != node.start_point[0]):
            return core.Unsupported(node, "this jump")
        return core.Jump(node, exit)

    _continue_statement = _break_statement

    def _labeled_statement(self, node: Syntax) -> Node:
        label, body, end = name_of(part(node, "label")), part(node, "body"), Exit()
        self._labels = [*self._labels, label] if body.type in (*_LOOPS, node.type) else []
        with self.names.leaving_by({f"break {label}": end}):
            return core.Landing(node, end, self.lower(body))

    def _turn(self, loop: Syntax, end: Exit, labels: list[str]) -> Node:
        again = Exit()
        with self.names.leaving_by({"break": end, "continue": again} | {f"continue {one}": again for one in labels}):
            return core.Landing(loop, again, self.lower(part(loop, "body")))

    def _counted_turn(self, loop: Syntax, end: Exit, labels: list[str], counters: list[str]) -> Node:
        """A counter that the body leaves alone is a constant there, and so may be told to be one lane."""
        body = part(loop, "body")
        heading = (node for one in js.parts(loop) if one != body for node in js.descendants(one))
        # A function that is made in the heading could change it from within the body.
        fixed = [] if any(node.type in js.FUNCTIONS for node in heading) else sorted(set(counters) - assigned_in(body))
        values = [core.Read(loop, counter) for counter in filter(None, map(self.names.resolve, fixed))]
        with self.names.within_block():
            return core.Block(loop, [*self._copies(values), self._turn(loop, end, labels)])

    def _for_statement(self, node: Syntax) -> Node:
        labels, self._labels, end = self._labels, [], Exit()
        start, test, step = (js.field(node, name) for name in ("initializer", "condition", "increment"))
        counters = list(declared_by(start)) if start and start.type == "lexical_declaration" else []
        with self.names.within_block():
            self._declare([start] if start and counters else [], nested=True)
            for counter in filter(None, map(self.names.resolve, counters)):
                counter.per_turn = True
            first = [self.lower(start)] if start else []
            with self.names.within_turn() as scope:
                turn = [self._counted_turn(node, end, labels, counters), *([self.lower(step)] if step else [])]
                if test and test.type != "empty_statement":
                    check = core.Choice(
                        js.unwrapped(test), self.lower(test), core.Undefined(test), core.Jump(test, end)
                    )
                    turn.insert(len(turn) if node.type == "do_statement" else 0, check)
        repeat = core.Repeat(node, scope, core.Block(node, turn))
        return core.Block(node, [*first, core.Landing(node, end, repeat)])

    _while_statement = _do_statement = _for_statement

    def _for_in_statement(self, node: Syntax) -> Node:
        labels, self._labels, end = self._labels, [], Exit()
        if has_token(node, "await") or js.field(node, "value"):
            return core.Unsupported(node, "this kind of `for`")
        kind, left, subject = js.text_of(js.field(node, "kind")), part(node, "left"), part(node, "right")
        own = list(bound_by(left)) if kind in ("let", "const") else []
        with self.names.within_block():
            for name in own:  # They are in scope here already, though not yet set.
                self.names.declare(name)
            lowered = self.lower(subject)
        with self.names.within_turn() as scope:
            for name in own:
                self.names.declare(name, constant=kind == "const")
            target, turn = self.target(left, first=kind in ("let", "const")), self._turn(node, end, labels)
        each = core.ForEach(
            subject, "of" if part(node, "operator").type == "of" else "in", lowered, scope, target, turn
        )
        whole = core.Landing(node, end, each)
        return self.noting_deletes(whole, subject, left, part(node, "body")) if own and each.over == "of" else whole

    def _switch_statement(self, node: Syntax) -> Node:
        """Nested blocks, the innermost of which jumps to the end of the one before the chosen case."""
        subject, held, end = self.lower(part(node, "value")), core.Temporary(node), Exit()
        cases = {case: Exit() for case in js.parts(part(node, "body"))}
        bodies = {case: [one for one in case.children_by_field_name("body") if one.type != "comment"] for case in cases}
        if any(one.type == "function_declaration" for body in bodies.values() for one in body):
            return core.Unsupported(node, "a function that is declared in a `switch`")
        with self.names.within_block(), self.names.leaving_by({"break": end}):
            self._declare([one for body in bodies.values() for one in body], nested=True)
            tests, fallback = list[Node](), end
            for case, start in cases.items():
                if value := js.field(case, "value"):
                    test = core.Operation(value, "===", [held, self.lower(value)])
                    tests.append(core.Choice(value, test, core.Jump(value, start), core.Undefined(value)))
                else:
                    fallback = start
            block = core.Block(node, [*tests, core.Jump(node, fallback)])
            for case, start in cases.items():
                block = core.Block(case, [core.Landing(case, start, block), *self._lower_all(bodies[case])])
        return core.Holding(node, subject, held, core.Landing(node, end, block))

    def _try_statement(self, node: Syntax) -> Node:
        function, handler, finalizer = self.names.function, js.field(node, "handler"), js.field(node, "finalizer")
        guarded, function.guarded = function.guarded, True
        lowered = self.lower(part(node, "body"))
        function.guarded = guarded or finalizer is not None
        if handler:
            parameter = js.field(handler, "parameter")
            with self.names.within_block():
                for name in bound_by(parameter):
                    self.names.declare(name)
                target = self.target(parameter, first=True) if parameter else None
                lowered = core.Catch(node, lowered, target, self.lower(part(handler, "body")))
        function.guarded = guarded
        return core.Finally(node, lowered, self.lower(part(finalizer, "body"))) if finalizer else lowered
