"""Running the core language on abstract values."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from tree_sitter import Node as Syntax

from ...ir.clauses import RESULT
from .. import syntax as js
from ..facts import STATE
from . import core, variables
from .binding import Binding
from .builtins import table, texts
from .builtins.invocation import Invocation, Machine
from .calling import Calling
from .contents import Contents, overlaid
from .control import Catcher, Dead
from .core import Node, Unknown
from .heap import CALLABLE, Object, Part, Sort
from .memory import is_single
from .properties import HOOKS, names_of
from .secrets import Lane
from .subject import Subject
from .tasks import AWAITED, Joined, Waiter, of_items
from .values import (
    ABSENT,
    BOOLEAN,
    CLEAN,
    COMPUTED,
    IS_NULLISH,
    NOTHING,
    STRING,
    UNDEFINED,
    Listing,
    Value,
    constant,
    join,
    marked,
    reference,
    secrets_in,
)
from .variables import Frame, open_scope

_COMPARISONS = ("<", "<=", ">", ">=")

_JOINING = {"Promise.all": False, "Promise.allSettled": True}
_CHAINING = ("then", "catch", "finally")


def _operate(contents: Contents, at: Syntax, operator: str, operands: list[Value]) -> Value:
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


class Interpreter(Machine):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.binding = Binding(self, self.evaluate)
        self.calling = Calling(self, self.binding.run)
        self._watches_result = any(rule.sink.name == RESULT for rule in subject.rules)
        self._begin_pass()

    def _begin_pass(self) -> None:
        for part in (self.memory, self.control, self.secrets):
            part.begin_pass()

    def apply(
        self, at: Syntax, callee: Value, arguments: Listing, this: Value = UNDEFINED, waiter: Waiter = None
    ) -> Value:
        return self.calling.apply(at, callee, arguments, this, waiter)

    def run_pass(self, loop: core.Function) -> None:
        self._begin_pass()
        self._composite_state = self.secrets.first_state(loop.at)
        [self.seed] = self.memory.allocate(loop.at, Object(Sort.SCOPE, {}), "seed").objects
        frame = Frame({}, AWAITED)
        open_scope(self.control, loop.at, loop.scope, frame)
        ending = Catcher(loop.returns, ends_run=True, on_end=self._give_result if self._watches_result else None)
        self._returning = loop.at
        self.control.catching(ending, lambda: self.control.jump(loop.returns, self.evaluate(loop.body, frame)))
        if self.properties.opens_own_function and (at := self.properties.write_to_inherited):
            raise Unknown(at, "a write to what a computed key may have found on a prototype")

    def _give_result(self, value: Value) -> None:
        settled = self.tasks.settlement(value)
        self.control.delay(settled.timing)
        self.secrets.send(self._returning, RESULT, Lane(), secrets_in(self.memory.gather(settled.value)))

    def evaluate(self, node: Node, frame: Frame, waiter: Waiter = None) -> Value:
        method: Callable[[Node, Frame, Waiter], Value] = getattr(self, node.method)
        self.memory.spend(node.at, 1)
        value = method(node, frame, waiter)
        self.memory.steps += (len(value.objects) + len(value.labels)) >> 3
        return value

    # Expressions.

    def _listing(self, nodes: Sequence[Node], frame: Frame, waiter: Waiter = None) -> Listing:
        listing = Listing()
        for node in nodes:
            self.memory.steps += len(listing.tail.objects) >> 5 if listing.tail else 0
            if isinstance(node, core.Spread):
                listing = listing.plus(self.contents.items(node.at, self.evaluate(node.subject, frame, waiter)))
            else:
                listing = listing.plus(Listing((self.evaluate(node, frame, of_items(waiter)),)))
        return listing

    def _on_unsupported(self, node: core.Unsupported, frame: Frame, waiter: Waiter) -> Value:
        raise Unknown(node.at, node.reason)

    def _on_constant(self, node: core.Constant, frame: Frame, waiter: Waiter) -> Value:
        return constant(node.value).labelled(self.secrets.mention_of(node.value))

    def _on_undefined(self, node: core.Undefined, frame: Frame, waiter: Waiter) -> Value:
        return UNDEFINED

    def _on_regex(self, node: core.Regex, frame: Frame, waiter: Waiter) -> Value:
        if "d" in node.flags:
            raise Unknown(node.at, "a pattern with the flag `d`")
        return self.memory.allocate(node.at, Object(Sort.REGEX, {}, detail=node.flags))

    def _on_read(self, node: core.Read, frame: Frame, waiter: Waiter) -> Value:
        return variables.read(self.control, node.at, node.variable, frame)

    def _on_global(self, node: core.Global, frame: Frame, waiter: Waiter) -> Value:
        if node.name in STATE:
            return self._composite_state
        if node.name.startswith("Promise.") and not js.is_called(node.at):
            raise Unknown(node.at, f"`{node.name}`, except where it is called")
        if any(node.name in names for names in (table.FUNCTIONS, table.CONSTRUCTORS, self.secrets.subject.excepts)):
            return self.memory.fix(Sort.BUILT_IN, node.name)
        if node.name in texts.NUMBERS:
            return COMPUTED
        raise Unknown(node.at, "an unbound `this`" if node.name == "this" else f"`{node.name}`")

    def _on_temporary(self, node: core.Temporary, frame: Frame, waiter: Waiter) -> Value:
        return frame.homes[node]

    def _on_holding(self, node: core.Holding, frame: Frame, waiter: Waiter) -> Value:
        frame.homes[node.held] = self.evaluate(node.subject, frame)
        return self.evaluate(node.body, frame, waiter)

    def _on_optional(self, node: core.Optional, frame: Frame, waiter: Waiter) -> Value:
        subject = self.evaluate(node.subject, frame)
        frame.homes[node.held] = given = subject.without(IS_NULLISH)
        ways = [lambda: UNDEFINED] * (given is not subject)
        ways += [lambda: self.evaluate(node.body, frame, waiter)] * given.possible
        return self.control.branch(node.at, subject.labels, *ways, why="it decides whether this chain goes on")

    def _on_operation(self, node: core.Operation, frame: Frame, waiter: Waiter) -> Value:
        operands = [self.evaluate(operand, frame) for operand in node.operands]
        result = _operate(self.contents, node.at, node.operator, operands)
        # The same sum of the same values is one value, as in `lane: i + 1`.
        named = [one.name for one in operands if one.only is None] or [one.name for one in operands if one.name][:1]
        if node.at.type == "update_expression":  # Its value may be that from before.
            return result
        if len(named) == 1 and named[0] and all(one.objects <= self.memory.fixed.keys() for one in operands):
            parts = (node.at.text, node.operator, *(one.only if one.only is not None else one.name for one in operands))
            return result._replace(name=(named[0][0], parts))
        return result

    def _on_choice(self, node: core.Choice, frame: Frame, waiter: Waiter) -> Value:
        test = self.evaluate(node.test, frame)
        sides = ((node.then, test.truthy()), (node.otherwise, test.falsy()))
        ways = (partial(self.evaluate, side, frame, waiter) for side, value in sides if value.possible)
        return self.control.branch(node.at, self.properties.identity(test), *ways)

    def _on_logical(self, node: core.Logical, frame: Frame, waiter: Waiter) -> Value:
        left = self.evaluate(node.left, frame)
        if node.operator == "??":
            kept, goes_on, labels = left.without(IS_NULLISH), bool(left.kinds & IS_NULLISH), left.labels
        else:
            kept, other = (left.truthy(), left.falsy()) if node.operator == "||" else (left.falsy(), left.truthy())
            goes_on, labels = other.possible, self.properties.identity(left)
        ways = [lambda: kept] * kept.possible + [lambda: self.evaluate(node.right, frame, waiter)] * goes_on
        return self.control.branch(node.at, labels, *ways, why="it decides whether the right side counts")

    def _on_get(self, node: core.Get, frame: Frame, waiter: Waiter) -> Value:
        subject = self.evaluate(node.subject, frame)
        if (name := core.name_in(node.key)) is not None:
            return self.properties.get_named(self.properties.require_something(node.at, subject), name)
        return self.properties.get(node.at, subject, self.binding.key(node.key, frame))

    def _on_delete(self, node: core.Delete, frame: Frame, waiter: Waiter) -> Value:
        subject, key = self.evaluate(node.subject, frame), self.binding.key(node.key, frame)
        self.properties.put(node.at, subject, key, ABSENT)
        return BOOLEAN.labelled(self.properties.identity(subject) | self.memory.gather(key))

    def _on_list_of(self, node: core.ListOf, frame: Frame, waiter: Waiter) -> Value:
        listed = waiter if isinstance(waiter, Joined) and waiter.listed else None
        return self.memory.new_list(node.at, self._listing(node.items, frame, listed))

    def _on_object_of(self, node: core.ObjectOf, frame: Frame, waiter: Waiter) -> Value:
        made = Object(Sort.PLAIN, {})
        for key, value in node.entries:
            if key is None:
                self.memory.steps += len(made.fields) >> 2
                made = overlaid(made, self.contents.own_fields(self.evaluate(value, frame)))
            elif (
                (name := core.name_in(key)) is None
                or name in made.fields
                or name in HOOKS
                or made.part(Part.OTHER).labels
            ):
                self.memory.steps += len(made.fields) >> 2
                made = overlaid(made, self._entry(key, value, frame))
            else:
                made.fields[name] = self.evaluate(value, frame)
        return self.memory.allocate(node.at, made)

    def _entry(self, key_node: Node, value_node: Node, frame: Frame) -> Object:
        key = self.binding.key(key_node, frame)
        labels, names = self.properties.text(key_node.at, key), names_of(key)
        value = self.evaluate(value_node, frame)
        labels |= self.memory.gather(key)
        self.properties.refuse_hooks(value_node.at, key, value)
        value = (value if names and len(names) == 1 else join(value, ABSENT)).labelled(labels)
        added: dict[Hashable, Value] = dict.fromkeys(names, value) if names else {Part.OTHER: value}
        return Object(Sort.PLAIN, added | {Part.SHAPE: marked(labels)})

    def _closure(self, sort: Sort, detail: object, captures: set[core.Variable], frame: Frame) -> Object:
        return Object(sort, {variable.home: frame.homes[variable.home] for variable in captures}, detail=detail)

    def _on_function(self, node: core.Function, frame: Frame, waiter: Waiter) -> Value:
        return self.memory.allocate(node.at, self._closure(Sort.CLOSURE, node, node.captures, frame))

    def _on_class(self, node: core.Class, frame: Frame, waiter: Waiter) -> Value:
        methods: dict[Hashable, Value] = {}
        self.properties.opens_own_function = True
        for name, function in node.methods:
            methods[name] = self.evaluate(function, frame)
            self.properties.refuse_hooks(function.at, constant(name), methods[name])
        captures = node.fields.captures | (node.constructor.captures if node.constructor else set())
        made = self._closure(Sort.CLASS, node, captures, frame)
        made.fields[Part.PROTOTYPE] = self.memory.allocate(node.at, Object(Sort.PLAIN, methods))
        return self.memory.allocate(node.at, made)

    def _on_call(self, node: core.Call, frame: Frame, waiter: Waiter) -> Value:
        callee, at = node.callee, node.at
        if type(callee) is core.Get:
            return self._call_method(node, callee, frame, waiter)
        function = self.evaluate(callee, frame)
        if not (isinstance(callee, core.Global) and callee.name in _JOINING and len(node.arguments) == 1):
            return self.apply(at, function, self._listing(node.arguments, frame), waiter=waiter)
        tolerant = _JOINING[callee.name]
        # If this one gives up at a rejection and what awaits it does not, the rest go on by themselves.
        strays = isinstance(waiter, Joined) and waiter.tolerant and not tolerant
        group = None if strays else self.tasks.open_group(at, waiter, tolerant=tolerant, prompt=not js.awaits(at))
        promises = self.evaluate(node.arguments[0], frame, group and group.of_list())
        result = self.apply(at, function, Listing((promises,)), waiter=waiter)
        self.tasks.close_group(group, waiter)
        return result

    def _on_again(self, node: core.Again, frame: Frame, waiter: Waiter) -> Value:
        callee, arguments = self.evaluate(node.callee, frame), self._listing(node.arguments, frame)
        if callee._replace(name=None) == reference(frame.closure) and is_single(frame.closure):
            self.control.jump(node.exit, self.memory.new_list(node.at, arguments))
        return self.apply(node.at, callee, arguments, waiter=waiter)

    def _call_method(self, node: core.Call, callee: core.Get, frame: Frame, waiter: Waiter) -> Value:
        name = core.name_in(callee.key)
        group = self.tasks.open_group(node.at, waiter, tolerant=True, prompt=False) if name in _CHAINING else None
        subject = self.evaluate(callee.subject, frame, group)
        if name is None:
            function = self.properties.get(callee.at, subject, self.binding.key(callee.key, frame))
            return self.apply(
                node.at, function, self._listing(node.arguments, frame), subject.without(IS_NULLISH), waiter
            )
        subject = self.properties.require_something(callee.at, subject)
        found = self.calling.receivers(node.at, subject, name)
        arguments = self._listing(node.arguments, frame)
        if group and found.own is NOTHING:
            self.tasks.close_group(group, waiter)
        return self.calling.apply_method(found, Invocation(self, node.at, subject, arguments, waiter))

    def _on_new(self, node: core.New, frame: Frame, waiter: Waiter) -> Value:
        return self.calling.construct(node.at, self.evaluate(node.callee, frame), self._listing(node.arguments, frame))

    def _on_await(self, node: core.Await, frame: Frame, waiter: Waiter) -> Value:
        return self.tasks.wait(node.at, self.tasks.settlement(self.evaluate(node.subject, frame, AWAITED)))

    def _on_assign(self, node: core.Assign, frame: Frame, waiter: Waiter) -> Value:
        return self.binding.assign(node.target, partial(self.evaluate, node.value, frame), frame)

    # Statements.

    def _on_block(self, node: core.Block, frame: Frame, waiter: Waiter) -> Value:
        value = UNDEFINED
        for part in node.body:
            value = self.evaluate(part, frame)
        return value

    def _on_landing(self, node: core.Landing, frame: Frame, waiter: Waiter) -> Value:
        self.control.landing(node.exit, partial(self.evaluate, node.body, frame))
        return UNDEFINED

    def _on_jump(self, node: core.Jump, frame: Frame, waiter: Waiter) -> Value:
        self.control.jump(node.exit, NOTHING)

    def _on_return(self, node: core.Return, frame: Frame, waiter: Waiter) -> Value:
        value = self.evaluate(node.value, frame, None if node.guarded else frame.waiter)
        self._returning = node.at
        self.control.jump(node.exit, value)

    def _on_throw(self, node: core.Throw, frame: Frame, waiter: Waiter) -> Value:
        self.control.throw(self.evaluate(node.value, frame))

    def _on_repeat(self, node: core.Repeat, frame: Frame, waiter: Waiter) -> Value:
        def turn() -> Value:
            open_scope(self.control, node.at, node.scope, frame)
            return self.evaluate(node.body, frame)

        self.control.repeat(node.at, turn)
        raise Dead

    def _on_for_each(self, node: core.ForEach, frame: Frame, waiter: Waiter) -> Value:
        subject = self.evaluate(node.subject, frame)
        first = self.contents.keys(subject, inherited=True) if node.over == "in" else None

        def items() -> Listing:
            if first is None:
                return self.contents.items(node.at, subject)
            return first if (now := self.contents.keys(subject, inherited=True)) == first else first.plus(now)

        def turn(item: Value, _: Value) -> Value:
            open_scope(self.control, node.at, node.scope, frame)
            self.binding.assign(node.target, lambda: item, frame)
            return self.evaluate(node.body, frame)

        self.control.for_each(node.at, items, turn)
        return UNDEFINED

    def _on_deleted_from_each(self, node: core.DeletedFromEach, frame: Frame, waiter: Waiter) -> Value:
        self.contents.delete_from_each(self.evaluate(node.items, frame), node.names)
        return UNDEFINED

    def _on_catch(self, node: core.Catch, frame: Frame, waiter: Waiter) -> Value:
        def handler(error: Value) -> Value:
            if node.target:
                self.binding.assign(node.target, lambda: error, frame)
            return self.evaluate(node.handler, frame)

        def body() -> Value:
            self.control.may_throw(node.at, CLEAN)  # Anything may run out of memory or stack.
            self.evaluate(node.body, frame)
            self.control.may_throw(node.at, CLEAN)
            return UNDEFINED

        return self.control.attempt(body, handler)

    def _on_finally(self, node: core.Finally, frame: Frame, waiter: Waiter) -> Value:
        return self.control.finalising(
            partial(self.evaluate, node.body, frame), partial(self.evaluate, node.finalizer, frame)
        )
