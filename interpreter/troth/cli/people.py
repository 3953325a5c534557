"""A person's replies: from `--reply`, or typed at a terminal."""

import asyncio
import os
import sys
import termios
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import click

from ..engine.engine import Engine
from ..engine.handle import Ending, RunHandle
from ..engine.resuming import ResumeOptions, login
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.outcomes import Question
from ..ir.source import Source, Span
from ..ir.values import Json, json_fault
from ..journal.files import Journal
from ..reports.questions import is_approval, question_text, reply_to, typed_reply
from ..reports.terminal import render_diagnostics
from .output import say
from .session import watch

_VERDICTS = {"y": True, "yes": True, "n": False, "no": False}


def read_replies(options: Sequence[str]) -> dict[str, Json]:
    replies = {}
    for option in options:
        key, equals, text = option.partition("=")
        span = Span(Source("--reply", option), 1, 1, len(option))
        if not (equals and (key := key.strip())):
            raise error(Kind.USAGE, "--reply needs CALL=JSON", span, """write it like 'manager={"approved": true}'""")
        if key in replies:
            raise error(Kind.USAGE, f"`{key}` is given two replies", span, "give one")
        try:
            replies[key] = typed_reply(text)
        except ValueError as fault:
            help = "put double quotes around keys and texts, and single quotes around the whole option"
            raise error(Kind.SYNTAX, f"this reply is not JSON: {json_fault(fault)}", span, help) from None
    return replies


async def attend(engine: Engine, handle: RunHandle, journal: Path | None) -> Ending:
    """Watch a run. If it waits and there is a terminal, ask there, and go on."""
    ending = await watch(handle, engine.project.privacy)
    while ending.run.waiting and ending.prepared and sys.stdin.isatty() and sys.stderr.isatty():
        if not (replies := await _ask_all(ending.run.waiting)):
            break
        from ..batch.inbox import reopen_run

        reopened = reopen_run(journal) if journal else nullcontext(Journal(history=ending.history))
        answered = await watch(
            engine.answer(ending, reopened, ResumeOptions(replies=replies, by=login())), engine.project.privacy
        )
        if not answered.refused:
            ending = answered
            continue
        say(render_diagnostics(answered.run.diagnostics))
        if answered.run.cause is not Kind.INPUT:
            break
    return ending


async def _ask_all(questions: Sequence[Question]) -> dict[str, Json]:
    """Ctrl-D leaves the rest for later. Ctrl-C takes back what has been typed too."""
    replies = {}
    try:
        for question in questions:
            say(f"\n{question_text(question)}")
            replies[question["call"]] = await _ask(question)
    except EOFError:
        say()
    except asyncio.CancelledError:
        return {}
    return replies


async def _ask(question: Question) -> Json:
    while True:
        if is_approval(question):
            verdict, _, reason = (await _line("Approve? [y/n, and any reason] ")).partition(" ")
            if (approved := _VERDICTS.get(verdict.lower().rstrip(",.:"))) is not None:
                return {"approved": approved} | ({"reason": reason.strip()} if reason else {})
        elif text := await _line("Your reply: "):
            with suppress(ValueError):
                return reply_to(question, text)
            say("That is not JSON.")


async def _line(prompt: str) -> str:
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    click.echo(prompt, nl=False, err=True)
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    if not (line := os.read(sys.stdin.fileno(), 65_536)):
        raise EOFError
    return line.decode(errors="replace").strip()
