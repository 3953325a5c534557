"""Running the core language on abstract values."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from .. import syntax as js
from ..facts import STATE
from . import core, variables
from .binding import Binding
from .builtins import table, texts
from .builtins.invocation import Invocation
from .contents import overlaid
from .control import Catcher, Dead
from .core import Node, Unknown
from .heap import Object, Part, Sort
from .memory import is_single
from .operators import operate
from .properties import HOOKS, names_of
from .tasks import AWAITED, Fate, Joined, of_items
from .values import (
    ABSENT,
    BOOLEAN,
    CLEAN,
    COMPUTED,
    IS_NULLISH,
    NOTHING,
    UNDEFINED,
    Listing,
    Value,
    constant,
    join,
    marked,
    reference,
)
from .variables import Frame, open_scope

_JOINING = {"Promise.all": False, "Promise.allSettled": True}
_CHAINING = ("then", "catch", "finally")


class Interpreter(Binding):
    def run_pass(self, loop: core.Function) -> None:
        self.begin_pass()
        self._composite_state = self.first_state(loop.at)
        [self.seed] = self.allocate(loop.at, Object(Sort.SCOPE, {}), "seed").objects
        frame = Frame({}, AWAITED)
        open_scope(self, loop.at, loop.scope, frame)
        self.catching(Catcher(loop.returns, ends_run=True), lambda: self.evaluate(loop.body, frame))

    def evaluate(self, node: Node, frame: Frame, fate: Fate = None) -> Value:
        method: Callable[[Node, Frame, Fate], Value] = getattr(self, node.method)
        self.spend(node.at, 1)
        value = method(node, frame, fate)
        self.steps += (len(value.objects) + len(value.labels)) >> 3
        return value

    # Expressions.

    def _listing(self, nodes: Sequence[Node], frame: Frame, fate: Fate = None) -> Listing:
        listing = Listing()
        for node in nodes:
            self.steps += len(listing.tail.objects) >> 5 if listing.tail else 0
            if isinstance(node, core.Spread):
                listing = listing.plus(self.items(node.at, self.evaluate(node.subject, frame, fate)))
            else:
                listing = listing.plus(Listing((self.evaluate(node, frame, of_items(fate)),)))
        return listing

    def _on_unsupported(self, node: core.Unsupported, frame: Frame, fate: Fate) -> Value:
        raise Unknown(node.at, node.reason)

    def _on_constant(self, node: core.Constant, frame: Frame, fate: Fate) -> Value:
        return constant(node.value).labelled(self.mention_of(node.value))

    def _on_undefined(self, node: core.Undefined, frame: Frame, fate: Fate) -> Value:
        return UNDEFINED

    def _on_regex(self, node: core.Regex, frame: Frame, fate: Fate) -> Value:
        if "d" in node.flags:
            raise Unknown(node.at, "a pattern with the flag `d`")
        return self.allocate(node.at, Object(Sort.REGEX, {}, detail=node.flags))

    def _on_read(self, node: core.Read, frame: Frame, fate: Fate) -> Value:
        return variables.read(self, node.at, node.variable, frame)

    def _on_global(self, node: core.Global, frame: Frame, fate: Fate) -> Value:
        if node.name in STATE:
            return self._composite_state
        if node.name.startswith("Promise.") and not js.is_called(node.at):
            raise Unknown(node.at, f"`{node.name}`, except where it is called")
        if node.name in table.FUNCTIONS or node.name in table.CONSTRUCTORS:
            return self.fix(Sort.BUILT_IN, node.name)
        if node.name in texts.NUMBERS:
            return COMPUTED
        raise Unknown(node.at, "an unbound `this`" if node.name == "this" else f"`{node.name}`")

    def _on_held(self, node: core.Held, frame: Frame, fate: Fate) -> Value:
        return frame.homes[node]

    def _on_holding(self, node: core.Holding, frame: Frame, fate: Fate) -> Value:
        frame.homes[node.held] = self.evaluate(node.subject, frame)
        return self.evaluate(node.body, frame, fate)

    def _on_optional(self, node: core.Optional, frame: Frame, fate: Fate) -> Value:
        subject = self.evaluate(node.subject, frame)
        frame.homes[node.held] = given = subject.without(IS_NULLISH)
        ways = [lambda: UNDEFINED] * (given is not subject)
        ways += [lambda: self.evaluate(node.body, frame, fate)] * given.possible
        return self.branch(node.at, subject.labels, *ways, why="it decides whether this chain goes on")

    def _on_operation(self, node: core.Operation, frame: Frame, fate: Fate) -> Value:
        operands = [self.evaluate(operand, frame) for operand in node.operands]
        result = operate(self, node.at, node.operator, operands)
        # The same sum of the same values is one value, as in `lane: i + 1`.
        named = [one.name for one in operands if one.only is None]
        if node.at.type == "update_expression":  # Its value may be that from before.
            return result
        if len(named) == 1 and named[0] and all(one.objects <= self.fixed.keys() for one in operands):
            parts = (node.at.text, node.operator, *(one.only if one.only is not None else one.name for one in operands))
            return result._replace(name=(named[0][0], parts))
        return result

    def _on_choice(self, node: core.Choice, frame: Frame, fate: Fate) -> Value:
        test = self.evaluate(node.test, frame)
        sides = ((node.then, test.truthy()), (node.otherwise, test.falsy()))
        ways = (partial(self.evaluate, side, frame, fate) for side, value in sides if value.possible)
        return self.branch(node.at, self.identity(test), *ways)

    def _on_logical(self, node: core.Logical, frame: Frame, fate: Fate) -> Value:
        left = self.evaluate(node.left, frame)
        if node.operator == "??":
            kept, goes_on, labels = left.without(IS_NULLISH), bool(left.kinds & IS_NULLISH), left.labels
        else:
            kept, other = (left.truthy(), left.falsy()) if node.operator == "||" else (left.falsy(), left.truthy())
            goes_on, labels = other.possible, self.identity(left)
        ways = [lambda: kept] * kept.possible + [lambda: self.evaluate(node.right, frame, fate)] * goes_on
        return self.branch(node.at, labels, *ways, why="it decides whether the right side counts")

    def _on_get(self, node: core.Get, frame: Frame, fate: Fate) -> Value:
        subject = self.evaluate(node.subject, frame)
        if (name := core.name_in(node.key)) is not None:
            return self.get_named(self.require_something(node.at, subject), name)
        return self.get(node.at, subject, self.key(node.key, frame))

    def _on_delete(self, node: core.Delete, frame: Frame, fate: Fate) -> Value:
        subject, key = self.evaluate(node.subject, frame), self.key(node.key, frame)
        self.put(node.at, subject, key, ABSENT)
        return BOOLEAN.labelled(self.identity(subject) | self.gather(key))

    def _on_list_of(self, node: core.ListOf, frame: Frame, fate: Fate) -> Value:
        listed = fate if isinstance(fate, Joined) and fate.listed else None
        return self.new_list(node.at, self._listing(node.items, frame, listed))

    def _on_object_of(self, node: core.ObjectOf, frame: Frame, fate: Fate) -> Value:
        made = Object(Sort.PLAIN, {})
        for key, value in node.entries:
            if key is None:
                self.steps += len(made.fields) >> 2
                made = overlaid(made, self.own_fields(self.evaluate(value, frame)))
            elif (
                (name := core.name_in(key)) is None
                or name in made.fields
                or name in HOOKS
                or made.part(Part.OTHER).labels
            ):
                self.steps += len(made.fields) >> 2
                made = overlaid(made, self._entry(key, value, frame))
            else:
                made.fields[name] = self.evaluate(value, frame)
        return self.allocate(node.at, made)

    def _entry(self, key_node: Node, value_node: Node, frame: Frame) -> Object:
        key = self.key(key_node, frame)
        labels, names = self.text(key_node.at, key), names_of(key)
        value = self.evaluate(value_node, frame)
        labels |= self.gather(key)
        self.refuse_hooks(value_node.at, key, value)
        value = (value if names and len(names) == 1 else join(value, ABSENT)).labelled(labels)
        added: dict[Hashable, Value] = dict.fromkeys(names, value) if names else {Part.OTHER: value}
        return Object(Sort.PLAIN, added | {Part.SHAPE: marked(labels)})

    def _closure(self, sort: Sort, detail: object, captures: set[core.Variable], frame: Frame) -> Object:
        return Object(sort, {variable.home: frame.homes[variable.home] for variable in captures}, detail=detail)

    def _on_function(self, node: core.Function, frame: Frame, fate: Fate) -> Value:
        return self.allocate(node.at, self._closure(Sort.CLOSURE, node, node.captures, frame))

    def _on_class(self, node: core.Class, frame: Frame, fate: Fate) -> Value:
        methods: dict[Hashable, Value] = {}
        for name, function in node.methods:
            methods[name] = self.evaluate(function, frame)
            self.refuse_hooks(function.at, constant(name), methods[name])
        captures = node.fields.captures | (node.constructor.captures if node.constructor else set())
        made = self._closure(Sort.CLASS, node, captures, frame)
        made.fields[Part.PROTOTYPE] = self.allocate(node.at, Object(Sort.PLAIN, methods))
        return self.allocate(node.at, made)

    def _on_call(self, node: core.Call, frame: Frame, fate: Fate) -> Value:
        callee, at = node.callee, node.at
        if type(callee) is core.Get:
            return self._call_method(node, callee, frame, fate)
        function = self.evaluate(callee, frame)
        if not (isinstance(callee, core.Global) and callee.name in _JOINING and len(node.arguments) == 1):
            return self.apply(at, function, self._listing(node.arguments, frame), fate=fate)
        tolerant = _JOINING[callee.name]
        # If this one gives up at a rejection and what awaits it does not, the rest go on by themselves.
        strays = isinstance(fate, Joined) and fate.tolerant and not tolerant
        group = None if strays else self.open_group(at, fate, tolerant=tolerant, prompt=not js.awaits(at))
        promises = self.evaluate(node.arguments[0], frame, group and group.of_list())
        result = self.apply(at, function, Listing((promises,)), fate=fate)
        self.close_group(group, fate)
        return result

    def _on_again(self, node: core.Again, frame: Frame, fate: Fate) -> Value:
        callee, arguments = self.evaluate(node.callee, frame), self._listing(node.arguments, frame)
        if callee._replace(name=None) == reference(frame.closure) and is_single(frame.closure):
            self.jump(node.exit, self.new_list(node.at, arguments))
        return self.apply(node.at, callee, arguments, fate=fate)

    def _call_method(self, node: core.Call, callee: core.Get, frame: Frame, fate: Fate) -> Value:
        name = core.name_in(callee.key)
        group = self.open_group(node.at, fate, tolerant=True, prompt=False) if name in _CHAINING else None
        subject = self.evaluate(callee.subject, frame, group)
        if name is None:
            function = self.get(callee.at, subject, self.key(callee.key, frame))
            return self.apply(
                node.at, function, self._listing(node.arguments, frame), subject.without(IS_NULLISH), fate
            )
        subject = self.require_something(callee.at, subject)
        found = self.receivers(node.at, subject, name)
        arguments = self._listing(node.arguments, frame)
        if group and found.own is NOTHING:
            self.close_group(group, fate)
        return self.apply_method(found, Invocation(self, node.at, subject, arguments, fate))

    def _on_new(self, node: core.New, frame: Frame, fate: Fate) -> Value:
        return self.construct(node.at, self.evaluate(node.callee, frame), self._listing(node.arguments, frame))

    def _on_await(self, node: core.Await, frame: Frame, fate: Fate) -> Value:
        return self.wait(node.at, self.settlement(self.evaluate(node.subject, frame, AWAITED)))

    def _on_assign(self, node: core.Assign, frame: Frame, fate: Fate) -> Value:
        return self.assign(node.target, partial(self.evaluate, node.value, frame), frame)

    # Statements.

    def _on_block(self, node: core.Block, frame: Frame, fate: Fate) -> Value:
        value = UNDEFINED
        for part in node.body:
            value = self.evaluate(part, frame)
        return value

    def _on_landing(self, node: core.Landing, frame: Frame, fate: Fate) -> Value:
        self.landing(node.exit, partial(self.evaluate, node.body, frame))
        return UNDEFINED

    def _on_jump(self, node: core.Jump, frame: Frame, fate: Fate) -> Value:
        self.jump(node.exit, NOTHING)

    def _on_return(self, node: core.Return, frame: Frame, fate: Fate) -> Value:
        self.jump(node.exit, self.evaluate(node.value, frame, None if node.guarded else frame.fate))

    def _on_throw(self, node: core.Throw, frame: Frame, fate: Fate) -> Value:
        self.throw(self.evaluate(node.value, frame))

    def _on_repeat(self, node: core.Repeat, frame: Frame, fate: Fate) -> Value:
        def turn() -> Value:
            open_scope(self, node.at, node.scope, frame)
            return self.evaluate(node.body, frame)

        self.repeat(node.at, turn)
        raise Dead

    def _on_for_each(self, node: core.ForEach, frame: Frame, fate: Fate) -> Value:
        subject = self.evaluate(node.subject, frame)
        first = self.keys(subject, inherited=True) if node.over == "in" else None

        def items() -> Listing:
            return self.items(node.at, subject) if first is None else first.plus(self.keys(subject, inherited=True))

        def turn(item: Value, _: Value) -> Value:
            open_scope(self, node.at, node.scope, frame)
            self.assign(node.target, lambda: item, frame)
            return self.evaluate(node.body, frame)

        self.for_each(node.at, items, turn)
        return UNDEFINED

    def _on_catch(self, node: core.Catch, frame: Frame, fate: Fate) -> Value:
        def handler(error: Value) -> Value:
            if node.target:
                self.assign(node.target, lambda: error, frame)
            return self.evaluate(node.handler, frame)

        def body() -> Value:
            self.may_throw(node.at, CLEAN)  # Anything may run out of memory or stack.
            self.evaluate(node.body, frame)
            self.may_throw(node.at, CLEAN)
            return UNDEFINED

        return self.attempt(body, handler)

    def _on_finally(self, node: core.Finally, frame: Frame, fate: Fate) -> Value:
        return self.finalising(partial(self.evaluate, node.body, frame), partial(self.evaluate, node.finalizer, frame))
