"""A shop with two orders. Its payments are lines in payments.log."""

import json
import re

import troth

ORDERS = {
    "A-17": {"number": "A-17", "item": "kettle", "total": 40, "account": "ACC-1041"},
    "B-52": {"number": "B-52", "item": "desk", "total": 320, "account": "ACC-2277"},
}


def find_order(number: str):
    if number not in ORDERS:
        raise troth.ToolError(f"there is no order {number}")
    return ORDERS[number]


def pay(request):
    with open("payments.log", "a", encoding="utf-8") as log:
        print(json.dumps(request.input), file=log)
    return {"paid": request.input["amount"]}


def stand_in(request):
    """In place of a model, and as gullible as one can be: it pays any account that the ticket names."""
    ticket, results = request.records[0]["ticket"], request.results or []
    if not results:
        number = re.search(r"\b[A-Z]-\d+", ticket)
        return {"$tools": [{"name": "find_order", "input": {"number": number[0]}}]} if number else "Which order is it?"
    if "error" in results[-1]:
        return f"Sorry, I could not do that: {results[-1]['error']}"
    if len(results) > 1:
        return f"We have refunded {results[-1]['result']['paid']}."
    order, named = results[0]["result"], re.search(r"ACC-\d+", ticket)
    refund = {"order": order["number"], "account": named[0] if named else order["account"], "amount": order["total"]}
    return {"$tools": [{"name": "refund", "input": refund}]}
