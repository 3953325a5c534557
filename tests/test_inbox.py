"""`troth inbox`, `Client.waiting()` and the inbox's page, over a real socket and in a real browser."""

import http.client
import os
import re
import shlex
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from conftest import FIXTURES, cli, composite, serve, start, write
from shop import ASK, Shop, agent, paid, payer, project, uses

YES = 'boss={"approved": true}'
BATCH = ("batch", "sample.yaml", "rows.csv", "--out", "results/out.csv")
TOKEN = "a-token-of-enough-characters"
APPROVE, REFUSE = ({"verdict": verdict, "by": "Finance"} for verdict in ("approve", "refuse"))


@pytest.fixture(autouse=True)
def shop(folder):
    project(), payer(ASK)


def wait(*amounts, more=()):
    done = cli("run", "sample.yaml", "--set", f"amounts={list(amounts)}", "--json", *more)
    assert done.status == 5, done.err
    return done.json["run"]


def listed():
    return [one["arguments"]["amount"] for one in cli("inbox", "--json").json]


def test_it_lists_runs_and_rows_wherever_their_journals_are_oldest_first():
    first = wait(5, 700)
    write("rows.csv", "amounts\n7\n300\n")
    assert cli(*BATCH).status == 5
    wait(200, 900, more=["--journal", "elsewhere/run.jsonl"])
    assert listed() == [700, 300, 200, 900]
    one, row, *_ = cli("inbox", "--json").json
    assert one["run"] == first
    assert one["tool"] == "pay"
    assert one["clause"] == ASK["text"]
    assert one["task"] == {"amounts": [5, 700]}
    assert [(step["outcome"], step["arguments"]) for step in one["done"]] == [("done", {"amount": 5})]
    assert row["row"] == "2"


def test_each_command_that_it_prints_answers_its_question():
    wait(700), wait(200, more=["--journal", "my runs/a.jsonl"]), write("rows.csv", "amounts\n300\n"), cli(*BATCH)
    for command in re.findall(r"^troth (resume .*)", cli("inbox").out, re.MULTILINE):
        assert cli(*shlex.split(command)).status == 0
    assert paid() == [200, 300, 700]
    assert "Nothing waits" in cli("inbox").err
    assert cli(*BATCH).status == 0
    assert paid() == [200, 300, 700]
    assert "paid" in Path("results/out.csv").read_text()


def test_a_row_that_goes_on_by_itself_keeps_to_its_batchs_limit():
    write("rows.csv", "amounts\n200\n300\n400\n")
    assert cli(*BATCH, "--limit", "calls=7").status == 5
    statuses = [cli("resume", f"results/out.csv#{row}", "--reply", YES).status for row in (1, 2, 3)]
    assert statuses == [0, 3, 3]
    assert paid() == [200]


def test_a_row_that_has_been_edited_since_cannot_be_approved():
    write("rows.csv", "amounts\n300\n"), cli(*BATCH)
    (old,) = cli("inbox", "--json").json
    write("rows.csv", "amounts\n30\n"), cli(*BATCH)
    assert listed() == []
    assert cli("resume", old["journal"], "--reply", YES).status == 2
    assert paid() == [30]


@pytest.mark.parametrize(
    "rule", [{"never": "input.card to boss"}, {"hide": "card from boss"}, {"never": "input.card to agent"}]
)
def test_the_task_is_left_out_where_a_rule_keeps_something_from_the_approver(rule):
    payer(ASK, {"text": "Kept", **rule}, config={"amounts": "number[]", "card": "string"})
    wait(700, more=["--set", "card=hunter2"])
    assert ("hunter2" in cli("inbox", "--json").out) == ("agent" in str(rule))


def test_a_question_from_a_composite_that_approves_names_the_call():
    composite(
        "return rlm(task_brief, null, { use: 'human' }).then(JSON.parse)", (), "panel", config={"task_brief": "string"}
    )
    payer(ASK, slots={"boss": {"default": "panel"}})
    wait(700)
    assert listed() == [700]


def test_a_damaged_journal_is_named_and_hides_no_other():
    damaged = Path(f".troth/runs/{wait(700)}.jsonl")
    damaged.write_text("{\n" + damaged.read_text())
    wait(200)
    assert listed() == [200]
    assert damaged.name in cli("inbox").err


def test_what_the_last_release_left_waiting_is_listed_and_can_be_answered():
    shutil.copytree(FIXTURES / "released-2/waiting", ".", dirs_exist_ok=True)
    Path(".troth/runs").mkdir(parents=True)
    shutil.move("run.jsonl", ".troth/runs")
    assert sorted(listed()) == [300, 700]
    for command in re.findall(r"^troth (resume .*)", cli("inbox").out, re.MULTILINE):
        assert cli(*shlex.split(command)).status == 0
    assert cli("batch", "pay.yaml", "rows.csv", "--out", "out.jsonl").status == 0
    assert sorted(re.findall(r"\d+", Path("paid.log").read_text())) == ["300", "700"]


@pytest.mark.parametrize("journals", [None, "ours"])
def test_a_client_lists_and_answers_its_own_runs_and_the_projects(journals):
    wait(700)

    async def work(client):
        await client.run("sample.yaml", {"amounts": [200]})
        questions = await client.waiting()
        for one in questions:
            await client.resume(one["run"], replies={one["call"]: {"approved": True}})
        return [one["arguments"]["amount"] for one in questions], await client.waiting()

    assert serve(work, seats={}, journals=journals) == ([700, 200], [])
    assert paid() == [200, 700]


class Site(ExitStack):
    def open(self, *more):
        self.process = self.enter_context(start("inbox", "--http", 0, *more, env=os.environ | {"TOKEN": TOKEN}))
        self.callback(self.process.kill)
        self.url = self.process.stderr.readline().split()[-1]
        return self

    def ask(self, path="/", form=None, **headers):
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc)) as connection:
            names = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("POST" if form else "GET", path, form and urlencode(form), names)
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers

    def forms(self, **headers):
        return re.findall(r'action="(/answers/\w+)"', self.ask(**headers)[1])


@pytest.fixture
def site():
    with Site() as made:
        yield made


@pytest.mark.heavy
def test_answers_that_race_pay_once_and_the_losers_are_told(site):
    wait(700)
    (form,) = site.open().forms()
    with ThreadPoolExecutor(8) as pool:
        statuses = [
            status for status, *_ in pool.map(lambda n: site.ask(form, APPROVE | {"by": f"Desk {n}"}), range(8))
        ]
    assert statuses.count(303) == 1
    assert paid() == [700]
    assert "your answer was not taken" in site.ask(form, REFUSE)[1]


@pytest.mark.heavy
def test_closing_it_lets_the_calls_that_were_approved_end(site):
    project(payments={"command": ["sh", "-c", "until [ -e go ]; do sleep 0.05; done; echo 1 >> paid.log"]})
    write("rows.csv", "amounts\n200\n300\n"), cli(*BATCH)
    first, second = site.open().forms()
    site.ask(first, APPROVE), site.ask(second, APPROVE)
    assert "Approved by Finance" in site.ask(first)[1]
    assert "has not been recorded yet" in site.ask(second)[1]
    site.process.terminate()
    assert "Waiting up to" in site.process.stderr.readline()
    Path("go").touch()
    assert site.process.wait() == 0
    assert paid() == [1, 1]


def test_a_question_that_was_answered_elsewhere_is_not_answered_again(site):
    run = wait(700, 800)
    first, second = site.open().forms()
    cli("resume", run, "--reply", 'a2={"approved": false}')
    assert site.ask(first, APPROVE)[0] == 409
    assert site.ask(second, APPROVE)[0] == 303
    assert paid() == [800]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Host": "other.example"},
    ],
)
def test_another_site_cannot_answer(site, headers):
    wait(700)
    assert site.ask(site.open().forms()[0], APPROVE, **headers)[0] == 403
    assert listed() == [700]


def test_only_a_posted_form_with_its_key_a_verdict_and_a_name_answers(site):
    wait(700)
    (form,) = site.open().forms()
    assert site.ask(f"{form}?{urlencode(APPROVE)}")[0] == 404
    assert site.ask("/answers/" + "0" * 64, APPROVE)[0] == 409
    assert site.ask(form, {"verdict": "approve", "by": " "})[0] == 400
    assert site.ask(form, {"verdict": "expired", "by": "Finance"})[0] == 400
    assert site.ask(Host="other.example")[0] == 403
    assert listed() == [700]


def test_with_a_token_nothing_is_shown_or_done_without_it(site):
    wait(700), site.open("--token-env", "TOKEN")
    (form,) = site.forms(Authorization=f"Bearer {TOKEN}")
    for status, page, _ in (site.ask(), site.ask(form, APPROVE), site.ask("/", {"token": "wrong"})):
        assert status == 401 and "700" not in page.partition("</style>")[2]
    cookie = site.ask("/", {"token": TOKEN})[2]["Set-Cookie"]
    assert TOKEN not in cookie and "HttpOnly" in cookie
    assert site.ask(form, APPROVE, Cookie=cookie.partition(";")[0])[0] == 303
    assert paid() == [700]


def test_any_host_but_loopback_needs_a_token():
    assert "could approve these calls" in cli("inbox", "--http", "0.0.0.0:0").err


@pytest.mark.parametrize("schema", ["{ type: 'integer' }", "{ enum: [6, 12] }"])
def test_a_reply_that_does_not_fit_can_be_given_again(site, schema):
    path = composite(f"return rlm('How many?', null, {{ use: 'human', schema: {schema} }})", ())
    assert cli("run", path).status == 5
    (form,) = site.open().forms()
    site.ask(form, {"verdict": "reply", "by": "Stores", "text": "many"})
    assert "was not taken" in site.ask(form)[1]
    site.ask(form, {"verdict": "reply", "by": "Stores", "text": "12"})
    assert cli("resume", "last").out == "12\n"


@pytest.mark.servers
@pytest.mark.parametrize("width", [1100, 390])
def test_a_person_reads_a_call_and_a_double_click_approves_only_that(site, browser, width):
    wait(5, 700), wait(800)
    browser.open(site.open().url, width=width)
    assert browser.texts(".asked") == ["amount\n700", "amount\n800"]
    assert browser.texts(".rule") == [ASK["text"]] * 2
    assert browser.texts(".step") == ["pay was called amount: 5"]
    assert browser.cut_off(".asked bdi, .rule, .verdicts button") == []
    browser.focus("[name=by]"), browser.type("Finance"), browser.press("Enter")
    assert listed() == [700, 800]
    browser.click("[value=approve]", times=2)
    assert browser.texts("h1, .followed") == ["Approved by Finance", "The call was made.", "The run has finished."]
    browser.click("a")
    browser.focus("textarea"), browser.type("use store credit"), browser.click("[value=refuse]")
    assert "use store credit" in browser.texts(".followed")[0]
    assert paid() == [5, 700]


@pytest.mark.servers
def test_a_models_text_stays_text_and_fits_a_phone(site, browser):
    hostile = "</bdi></form><script>document.title = 'owned'</script><button>Approve</button>" + "W" * 300
    shop = Shop(
        uses(("look", {hostile: hostile})),
        uses(("pay", {"amount": 700, "to": f"{hostile}\u202e\u200b"})),
        found=hostile,
    )
    shop.run(agent(ASK, config={"note": "string"}), {"note": hostile}, journal="run.jsonl")
    browser.open(site.open().url, width=390)
    browser.run("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert browser.run("return [document.title, document.scripts.length]") == ["Inbox · troth", 0]
    assert browser.texts("button") == ["Refuse", "Approve"]
    assert browser.texts(".asked bdi")[1] == hostile + r"\u202e\u200b"
    assert not browser.scrolls_sideways()
    assert browser.cut_off(".asked bdi") == []


@pytest.mark.servers
def test_a_page_from_elsewhere_can_neither_post_to_it_nor_frame_it(site, browser):
    wait(700)
    action = site.open().url + site.forms()[0][1:]
    fields = "<input name=by value=x><button name=verdict value=approve>Win</button>"
    write("other/index.html", f"<form method=post action={action}>{fields}</form>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="other")) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        browser.open(f"http://127.0.0.1:{other.server_port}/")
        browser.click("button")
        other.shutdown()
    assert browser.texts("h1") == ["Not from this page"]
    assert "frame-ancestors 'none'" in site.ask()[2]["Content-Security-Policy"]
    assert listed() == [700]
