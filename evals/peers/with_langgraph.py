"""A fan-out with `Send` inside a parent graph, on aiohttp, with no checkpointer."""

import operator
from typing import Annotated, TypedDict

import harness as h

# isort: split
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send
from openai import DefaultAioHttpClient

llm = ChatOpenAI(model="mock", base_url=h.URL, cache=False, http_async_client=DefaultAioHttpClient())
with_tools = llm.bind_tools([h.look_up, h.refund])


class Profile(TypedDict):
    material: str
    samples: int
    responses: Annotated[list, operator.add]
    analysis: str


class Contrast(TypedDict):
    samples: int
    profiles: Annotated[list, operator.add]
    verdict: str


async def ask(*lines):
    return (await llm.ainvoke("\n".join(lines))).content


async def sample(state):
    return {"responses": [await ask(state["material"], h.BRIEF)]}


async def analyst(state):
    return {"analysis": await ask("What varies?", *state["responses"])}


async def measurement(state):
    return {"profiles": [(await profile.ainvoke(state))["analysis"]]}


async def ranker(state):
    return {"verdict": await ask("Which is better?", *state["profiles"])}


async def model(state):
    return {"messages": [await with_tools.ainvoke(state["messages"])]}


inner = StateGraph(Profile).add_sequence([sample, analyst])
profile = inner.add_conditional_edges(START, lambda state: [Send("sample", state)] * state["samples"]).compile()
outer = StateGraph(Contrast).add_sequence([measurement, ranker])
contrast = outer.add_conditional_edges(
    START, lambda state: [Send("measurement", {"material": one, "samples": state["samples"]}) for one in h.CANDIDATES]
).compile()
turns = StateGraph(MessagesState).add_node(model).add_node(ToolNode([h.look_up, h.refund]))
support = (
    turns.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition).compile()
)

h.measure(lambda samples: contrast.ainvoke({"samples": samples}), lambda: support.ainvoke({"messages": [h.TICKET]}))
