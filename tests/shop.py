"""An agent that can pay, for the tests of tools, guards and people."""

from pathlib import Path

from conftest import Recorder, attempt, composite, write

PAY = {"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "number"}}, "required": ["amount"]}
SLOTS = {
    "agent": None,
    "look": {"tool": True, "default": "lookup"},
    "pay": {"tool": True, "fixed": True, "default": "payments", "description": "Pays out", "parameters": PAY},
    "boss": {"default": "human"},
}
LOOP = "return rlm('Settle it.', null, { use: agent, tools: [look, pay] })"
SMALL = {"text": "Large sums need the boss", "allow": "pay if call.input.amount <= 100"}
REFUSE, ASK = SMALL | {"otherwise": "refuse"}, SMALL | {"otherwise": "ask boss"}


def agent(*invariants, loop=LOOP, name="sample", slots=None, **parts):
    return composite(loop, SLOTS | (slots or {}), name, invariants=list(invariants), **parts)


def uses(*calls):
    """A turn that asks for tools. A number is a payment of that amount."""
    calls = (one if isinstance(one, tuple) else ("pay", {"amount": one}) for one in calls)
    return {"$tools": [{"name": name, "input": input} for name, input in calls]}


class Shop:
    """Seats in this process. The model gives its turns in order, and then says `done`."""

    def __init__(self, *turns, found="nothing"):
        self.model, self.lookup, self.payments = Recorder(*turns, "done"), Recorder(found), Recorder("paid")
        self.seats = {"default": self.model.answer, "lookup": self.lookup.answer, "payments": self.payments.answer}

    def run(self, path, input=None, **options):
        return attempt(path, input, seats=self.seats | options.pop("seats", {}), **options)

    @property
    def paid(self):
        return [request.input["amount"] for request in self.payments.requests]

    @property
    def told(self):
        """What the model had heard from its tools by its last turn."""
        return [one.get("error", one.get("result")) for one in self.model.requests[-1].results or ()]


def project(**seats):
    """The same for the command. The model pays each of the `amounts` in its records at once."""
    write(
        "seats.py",
        """
        import json, os, pathlib, signal

        def model(request):
            if request.results:
                return [one.get("result", "refused") for one in request.results]
            return {"$tools": [{"name": "pay", "input": {"amount": one}} for one in request.records]}

        def pay(request):
            with open("paid.log", "a") as log:
                print(request.input["amount"], file=log)
            if pathlib.Path("die").exists():
                os.unlink("die")
                os.kill(os.getpid(), signal.SIGKILL)
            if pathlib.Path("lose").exists():
                raise TimeoutError("the bank did not answer")
            return "paid"
        """,
    )
    ours = {"default": {"function": "seats:model"}, "payments": {"function": "seats:pay"}, "lookup": "payments"}
    write("troth.yaml", {"seats": ours | seats})


def payer(*invariants, **parts):
    loop = "return rlm('Settle it.', amounts, { use: agent, tools: [pay] })"
    return agent(*invariants, **{"loop": loop, "config": {"amounts": "number[]"}} | parts)


def paid():
    return sorted(map(int, Path("paid.log").read_text().split())) if Path("paid.log").exists() else []
