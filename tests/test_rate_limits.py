"""Seats that slow down, and evals that do not score an outage."""

import pytest
from conftest import attempt, cli, composite, write
from loopback import Raw

from troth.seats import rates

FAN = "return Promise.all(Array.from({ length: n }, (_, at) => rlm(`call ${at}`, null, { use: worker })))"


ASK = "return rlm(task_brief, null, { use: worker })"


LIMITED = Raw({"error": {"message": "slow down"}}, 429)


def fan(provider, n, limits, /, **seat):
    path = composite(FAN, config={"n": "integer"})
    return attempt(path, {"n": n}, seats={"default": provider.seat(**seat)}, limits=limits)


@pytest.mark.heavy
def test_no_call_fails_under_a_rate_limit(provider):
    allowed = []

    def answer(seen):
        with provider.lock:
            if sum(at > seen.time - 0.1 for at in allowed) >= 4:
                return LIMITED
            allowed.append(seen.time)
        return "fine"

    provider.answer = answer
    assert fan(provider, 60, {}, retries=1).status == "ok"
    assert len(provider.seen) < 110


def test_a_seat_speeds_up_again_and_never_passes_the_rate_that_it_was_given(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(rates, "monotonic", lambda: now[0])
    free, bound = rates.Rate(None), rates.Rate(600)
    for rate in (free, bound):
        for _ in range(6):
            now[0] += 1
            assert rate.refused(now[0] - 0.5, None, is_alone=False)
        assert rate.interval == 4
        for _ in range(200):
            rate.answered()
    assert free.interval == 0
    assert bound.interval == 0.1
    for goes_on in (True, True, False):
        now[0] += 40
        assert free.refused(now[0], None, is_alone=True) is goes_on


@pytest.mark.parametrize(
    "trouble",
    [LIMITED, Raw({}, 503), Raw({"error": "API key not valid"}, 400), Raw({"error": {"code": "server_error"}})],
)
@pytest.mark.parametrize(
    ("loop", "metric"),
    [
        (ASK, "result === 'fine'"),
        (f"{ASK}.catch(() => 'unsure')", "result === 'fine'"),
        ("return task_brief", {"judge": "So"}),
    ],
)
def test_an_outage_is_not_scored_and_repeating_the_eval_goes_on(provider, trouble, loop, metric):
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0)}})
    usual = provider.answer
    provider.answer = lambda seen: trouble if "row-b" in seen.prompt else usual(seen)
    spec = {
        "subject": composite(loop, config={"task_brief": "string"}),
        "metrics": {"m": metric},
        "thresholds": {"m": 1},
    }
    path = write("a.eval.yaml", spec | {"rows": write("rows.csv", "task_brief\nrow-a\nrow-b\nrow-c\n")})
    done = cli("eval", path, "--json")
    assert done.status == 3
    assert done.json["complete"] is False
    assert done.json["metrics"]["m"]["rate"] == 1
    provider.answer, provider.seen = usual, []
    assert cli("eval", path).status == 0
    assert len(provider.seen) == 1


def test_an_eval_that_goes_on_does_not_try_its_wrong_answers_again(provider):
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0)}})
    provider.answer = lambda seen: Raw({}, 503) if seen.prompt == "a" else "prose"
    subject = composite(
        "return JSON.parse(await rlm(task_brief, null, { use: worker }))", config={"task_brief": "string"}
    )
    path = write("a.eval.yaml", {"subject": subject, "rows": write("rows.csv", "task_brief\na\nb\n")})
    cli("eval", path)
    provider.will("1")
    assert cli("eval", path, "--json").json["metrics"]["ok"]["rate"] == 0.5


def test_an_outage_that_a_fallback_makes_good_is_scored(provider):
    write("troth.yaml", {"seats": {name: provider.seat(model=name, retries=0) for name in ("down", "up")}})
    provider.answer = lambda seen: Raw({}, 503) if seen.model == "down" else "fine"
    spec = {"subject": "fallback-chain", "set": {"chain": ["down", "up"]}, "rows": write("rows.csv", "task_brief\na\n")}
    assert cli("eval", write("a.eval.yaml", spec)).status == 0
