"""The inbox as a page. It has no script, and each of its forms can answer one question, once."""

import asyncio
import hmac
import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from msgspec import Struct

from ..batch.inbox import Inbox, Waiting, reopen_run
from ..engine.engine import open_engine
from ..engine.handle import Ending, cancelled, refused
from ..engine.resuming import ResumeOptions
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.limits import MB
from ..ir.values import Json, canonical, json_fault
from ..ir.wording import counted
from ..journal.events import RunResumed
from ..linker.project import find_project
from ..reports.html import render_page
from ..reports.inbox import from_now, heading, what_followed
from ..reports.questions import is_approval, nothing_hidden, question_parts, reply_to
from ..runtime.scheduler import PATIENCE
from .listening import LOOPBACK, listen, place_of, read_token

_SHOWN, _KEPT = 50, 1000
# For a run to end, before the page says that it is still going.
_PATIENCE = 3
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Response(NamedTuple):
    status: int
    page: str
    headers: Mapping[str, str] = {}


class _Answer(Struct):
    """It `is_taken` once its journal has it."""

    question: Waiting
    verdict: str
    by: str
    is_taken: bool = False
    ending: Ending | None = None

    @property
    def is_final(self) -> bool:
        """Closing an expired question records no reply, and may have to be done again."""
        return self.is_taken and self.verdict != "expired"


def _page(status: int, view: str, **data: object) -> _Response:
    helpers = (from_now, heading, is_approval, nothing_hidden, question_parts, what_followed)
    return _Response(status, render_page("inbox.html", view=view, **{one.__name__: one for one in helpers}, **data))


def _notice(status: int, title: str, text: str) -> _Response:
    return _page(status, "notice", title=title, text=text)


def _redirect(path: str, cookie: str, headers: Message) -> _Response:
    secure = "; Secure" * headers.get("Origin", "").startswith("https:")
    return _Response(303, "", {"Location": path, "Set-Cookie": f"{cookie}; Path=/; HttpOnly; SameSite=Lax{secure}"})


class _Site:
    def __init__(self, inbox: Inbox, host: str, token: str | None, say: Callable[[str], None]) -> None:
        self._inbox = inbox
        self._hosts = {name.strip("[]") for name in (*LOOPBACK, host)}
        self._token = token
        self._say = say
        self._secret = os.urandom(32)
        self._answers: dict[str, _Answer] = {}
        self._in_hand: dict[str, asyncio.Task[None]] = {}
        # One for each journal or batch, and one for the listing.
        self._locks = defaultdict[str | None, asyncio.Lock](asyncio.Lock)

    async def respond(self, path: str, headers: Message, form: Mapping[str, str] | None) -> _Response:
        cookies = dict(part.strip().partition("=")[::2] for part in headers.get("Cookie", "").split(";"))
        if self._is_foreign(headers, is_post=form is not None):
            return _notice(403, "Not from this page", "The request came through another site. Nothing was changed.")
        if self._token:
            token, session = self._token.encode(), hmac.new(self._token.encode(), b"inbox", "sha256").hexdigest()
            scheme, _, bearer = headers.get("Authorization", "").partition(" ")
            if form and hmac.compare_digest(form.get("token", "").strip().encode(), token):
                return _redirect("/", f"troth_inbox={session}", headers)
            is_bearer = scheme.lower() == "bearer" and hmac.compare_digest(bearer.encode(), token)
            if not (is_bearer or hmac.compare_digest(cookies.get("troth_inbox", "").encode(), session.encode())):
                return _page(401, "sign in", is_wrong=bool(form and "token" in form))
        if path == "/" and form is None:
            questions, by = await self._open_questions(), unquote(cookies.get("troth_name", ""))
            shown = sorted(questions.items(), key=lambda pair: bool(pair[1].get("for_its_command")))[:_SHOWN]
            return _page(200, "list", questions=shown, total=len(questions), by=by, faults=self._inbox.faults)
        if path.startswith("/answers/") and form is not None:
            return await self._take(path.removeprefix("/answers/"), form, headers)
        if answer := self._answers.get(path.removeprefix("/answers/")):
            return _page(200, "answer", answer=answer, is_late=False)
        return _notice(404, "No such page", "Nothing was changed.")

    def _is_foreign(self, headers: Message, *, is_post: bool) -> bool:
        """With no token, a name that merely leads to this machine is another site's."""
        host = headers.get("Host", "")
        if not self._token and urlsplit(f"//{host}").hostname not in self._hosts:
            return True
        if is_post and (site := headers.get("Sec-Fetch-Site")):  # It holds behind a proxy too.
            return site != "same-origin"
        return is_post and "Origin" in headers and urlsplit(headers["Origin"]).netloc != host

    async def _open_questions(self) -> dict[str, Waiting]:
        """Each under a key that only this page can know, and that stands for all that is asked."""
        async with self._locks[None]:
            questions = await asyncio.to_thread(self._inbox.questions)
        asked = ([one["journal"], one["call"], one["asked_at"], *question_parts(one)] for one in questions)
        keys = (hmac.new(self._secret, canonical(one).encode(errors="replace"), "sha256").hexdigest() for one in asked)
        return {key: one for key, one in zip(keys, questions, strict=True) if key not in self._in_hand}

    async def _take(self, key: str, form: Mapping[str, str], headers: Message) -> _Response:
        now, question = time.time(), (await self._open_questions()).get(key)
        verdict, by = form.get("verdict", ""), " ".join(form.get("by", "").split())[:80]
        if (first := self._answers.get(key)) and (key in self._in_hand or first.is_final):
            outcome = await self._outcome(key, by, headers)
            is_repeat = (verdict, by) == (first.verdict, first.by)
            return outcome if is_repeat else _page(409, "answer", answer=first, is_late=True)
        if question is None:
            text = "It was answered elsewhere, or this page was out of date. See whether it is still in the inbox."
            return _notice(409, "Your answer was not taken", text)
        try:
            replies = _replies(question, verdict, by, form.get("text", "").strip())
        except TrothError as fault:
            return _notice(400, "Your answer was not taken", f"{fault.cause.message}. Go back, and try again.")
        self._answers[key] = answer = _Answer(question, verdict, by)
        self._in_hand[key] = asyncio.create_task(self._resume(answer, ResumeOptions(replies=replies, by=by, at=now)))
        self._in_hand[key].add_done_callback(lambda task: self._in_hand.pop(key))
        if len(self._answers) > _KEPT and (oldest := next(iter(self._answers))) not in self._in_hand:
            del self._answers[oldest]
        return await self._outcome(key, by, headers)

    async def _outcome(self, key: str, by: str, headers: Message) -> _Response:
        if task := self._in_hand.get(key):
            await asyncio.wait([task], timeout=_PATIENCE)
        return _redirect(f"/answers/{key}", f"troth_name={quote(by)}; Max-Age=31536000", headers)

    async def _resume(self, answer: _Answer, options: ResumeOptions) -> None:
        """On an engine of its own, so that it goes by today's troth.yaml."""
        question, id = answer.question, answer.question["run"]
        try:
            async with self._locks[question.get("batch", id)], open_engine(find_project()) as engine:
                handle = engine.resume(reopen_run(question["journal"] or ""), id, options)
                async for event, _ in handle.events():
                    answer.is_taken |= isinstance(event, RunResumed)
                answer.ending = await handle
        except (TrothError, asyncio.CancelledError) as fault:
            answer.ending = Ending(refused(fault if isinstance(fault, TrothError) else cancelled()))
        run, taken = answer.ending.run, "taken" if answer.is_taken else "not taken"
        stopped = "".join(f"; {one.code} {one.message}; go on with `troth resume {id}`" for one in run.errors[:1])
        self._say(f"{id} {run.status}: the answer from {answer.by} was {taken}{stopped}")

    async def aclose(self) -> None:
        """A call that is cut off is in doubt."""
        if tasks := list(self._in_hand.values()):
            self._say(f"Waiting up to {PATIENCE} s for {counted(len(tasks), 'run')} to end.")
            for task in (await asyncio.wait(tasks, timeout=PATIENCE))[1]:
                task.cancel()
            await asyncio.wait(tasks)


def _replies(question: Waiting, verdict: str, by: str, text: str) -> dict[str, Json]:
    schema = question["schema"] or {}
    if not by:
        raise error(Kind.USAGE, "Your name is missing")
    if verdict == "expired" and question["expired"]:
        return {}
    if verdict in ("approve", "refuse") and is_approval(question):
        more = {name: one for name, one in {"reason": text, "by": by}.items() if one and name in schema["properties"]}
        return {question["call"]: {"approved": verdict == "approve", **more}}
    if verdict != "reply" or is_approval(question) or not text:
        raise error(Kind.USAGE, "There was no answer in it")
    try:
        return {question["call"]: reply_to(question, text)}
    except ValueError as fault:
        raise error(Kind.SYNTAX, f"It is not JSON: {json_fault(fault)}") from None


async def serve_inbox(inbox: Inbox, address: str, token_variable: str | None, say: Callable[[str], None]) -> None:
    token, loop = read_token(token_variable) if token_variable else None, asyncio.get_running_loop()

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self, form: Mapping[str, str] | None = None) -> None:
            responding = site.respond(urlsplit(self.path).path, self.headers, form)
            status, page, headers = asyncio.run_coroutine_threadsafe(responding, loop).result()
            self.send_response(status)
            for name, value in {**_HEADERS, **headers, "Content-Length": str(len(body := page.encode()))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self) -> None:
            if not (size := self.headers.get("Content-Length", "")).isdecimal() or int(size[:10]) > MB:
                return self.send_error(413, "An answer may take 1 MB")
            self.do_GET(dict(parse_qsl(self.rfile.read(int(size)).decode(errors="replace"))))

        def handle(self) -> None:
            with suppress(OSError, ValueError):  # The reader has gone, or sent no real address.
                super().handle()

        def log_message(self, format: str, *args: object) -> None:
            """An address has a question's key in it."""

    with listen(address, has_token=bool(token), risk="approve these calls") as listener:
        host, port = place_of(listener)
        site, server = (
            _Site(inbox, host, token, say),
            ThreadingHTTPServer((host, port), Handler, bind_and_activate=False),
        )
        server.socket.close()
        server.socket = listener
        listener.setblocking(False)
        loop.add_reader(listener, server.handle_request)
        say(f"The inbox is at http://{host}:{port}/")
        try:
            with suppress(asyncio.CancelledError):  # That is how it is closed.
                await asyncio.Future()
        finally:
            loop.remove_reader(listener)
            await site.aclose()
