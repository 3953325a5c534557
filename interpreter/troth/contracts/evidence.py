"""Why a check is false: the part of it that failed, and the values in that part."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tree_sitter import Node

from ..documents import javascript as js
from ..ir.diagnostics import excerpt
from ..sandbox.checks import CheckContext, Evaluation

_SELF_EVIDENT = ("string", "number", "true", "false", "null", "undefined", "regex", *js.FUNCTIONS)
_HELPERS = ("identical", "receives", "concurrent", "before", "same", "exactlyOnce")
# Wraps an expression so that the parameters of the callbacks around it are bound.
_Scope = Callable[[str], str]


@dataclass
class Evidence:
    context: CheckContext
    notes: list[str] = field(default_factory=list)
    call: str | None = None

    async def gather(self, expression: str) -> "Evidence":
        await self._explain(js.syntax(f"({expression}\n)").root, lambda text: text)
        return self

    async def _explain(self, node: Node, scope: _Scope) -> None:
        node = js.unwrapped(node)
        operator = js.text_of(js.field(node, "operator"))
        method = js.member(js.field(node, "function"))
        if operator in ("&&", "||"):
            for side in js.parts(node):
                if not await self._holds(side, scope):
                    await self._explain(side, scope)
                    if operator == "&&":
                        return
        elif node.type == "ternary_expression":
            test, consequence, alternative = js.parts(node)
            await self._explain(consequence if await self._holds(test, scope) else alternative, scope)
        elif method and method[1] == "every" and js.arguments(node):
            await self._explain_every(js.text_of(method[0]), js.arguments(node)[0], scope)
        elif (called := js.field(node, "function")) and js.unwrapped(called).type == "arrow_function":
            await self._explain_body(js.unwrapped(called), js.text_of(js.field(node, "arguments")), scope)
        elif js.text_of(js.field(node, "function")) in _HELPERS:
            found = await self._evaluate(js.text_of(node), scope)
            self.notes += filter(None, [found.reason])
        else:
            for operand in _operands(js.unwrapped(js.parts(node)[0]) if operator == "!" else node):
                await self._show(js.text_of(operand), scope)

    async def _explain_every(self, items: str, test: Node, scope: _Scope) -> None:
        search = f"{items}.findIndex((...item) => !({js.text_of(test)})(...item))"
        index = (await self.context.evaluate([scope(search)], values=True))[0].value
        if not isinstance(index, int) or index < 0:
            return
        await self._show(f"{items}[{index}]", scope)
        await self._explain_body(test, f"({items}[{index}], {index}, {items})", scope)

    async def _explain_body(self, function: Node, arguments: str, scope: _Scope) -> None:
        body = js.field(function, "body")
        parameters = js.text_of(js.field(function, "parameters") or js.field(function, "parameter"))
        if body and body.type != "statement_block":
            await self._explain(body, lambda text: scope(f"({parameters} => ({text})){arguments}"))

    async def _holds(self, node: Node, scope: _Scope) -> bool:
        return (await self.context.evaluate([scope(f"Boolean({js.text_of(node)})")]))[0].value is True

    async def _show(self, text: str, scope: _Scope) -> None:
        if (found := await self._evaluate(text, scope)).error is None:
            self.notes.append(f"`{excerpt(' '.join(text.split()), 80)}` is {found.shown}")

    async def _evaluate(self, text: str, scope: _Scope) -> Evaluation:
        [found] = await self.context.evaluate([scope(text)])
        self.call = self.call or found.call
        return found


def _operands(node: Node) -> list[Node]:
    if node.type == "binary_expression":
        operands = js.parts(node)
    elif js.text_of(js.field(node, "function")) in _HELPERS:
        operands = js.arguments(node)[1:]
    elif node.type == "call_expression":
        method = js.member(js.field(node, "function"))
        operands = [*([method[0]] if method and not js.text_of(method[0])[0].isupper() else []), *js.arguments(node)]
    else:
        operands = [node]
    return [operand for operand in operands if operand.type not in _SELF_EVIDENT]
