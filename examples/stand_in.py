"""What chat.py runs against: a scratch archive, a person's invented questions, and a loopback model that answers them.

The model's summaries are cut from what it is shown, to nearly the greatest length that the archive keeps. So they cost
what a wordy model's would, and say nothing about how good a real one's are.
"""

import json
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from textwrap import shorten

from backbrief import Client, SessionSummary
from backbrief.schemas.summary import CONVERSATION, LISTS
from benchmarks.scratch_archive import scratch_archive
from tests.support.provider import FakeProvider, Request

_THINGS = ("the lease", "the desks", "the network", "the movers", "the kitchen", "the door badges", "the plants")
_WORRIES = (
    "the budget is tight",
    "half of us are away that week",
    "the lift is small",
    "the landlord is slow to reply",
)
_ADVICE = (
    "Ask for two quotes on {thing} before you commit to either.",
    "One person should own {thing}, so that nothing falls between two.",
    "Since {worry}, leave a spare day after {thing}.",
    "Write down what was agreed about {thing}, and send it round.",
    "It is cheaper to settle {thing} early, even though {worry}.",
)
_CITED_LINE = re.compile(r"^\[(e\d+)\] [^:]*: (.*)", re.MULTILINE)
_ITEMS_A_LIST, _ITEM_CHARS, _PROSE_CHARS = 3, 115, 590
_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Scene:
    url: str
    token: str
    model: FakeProvider


def question(turn: int) -> str:
    chance = random.Random(turn)
    first, second = chance.sample(_THINGS, 2)
    return (
        f"For day {turn} of the plan, how should we handle {first} and {second}, given that {chance.choice(_WORRIES)}?"
    )


def answer(request: Request, reply_chars: int) -> str:
    return json.dumps(_summary(request.user)) if is_summarizing(request) else _reply(request, reply_chars)


def is_summarizing(request: Request) -> bool:
    return "response_format" in request.body


def _reply(request: Request, chars: int) -> str:
    chance, text = random.Random(request.body["messages"][-1]["content"]), ""
    while len(text) < chars:
        text += chance.choice(_ADVICE).format(thing=chance.choice(_THINGS), worry=chance.choice(_WORRIES)) + " "
    return shorten(text, chars, placeholder=".")


def _summary(shown: str) -> dict[str, object]:
    said = sorted(_CITED_LINE.findall(shown), key=lambda line: -int(line[0][1:]))
    items = [{"text": shorten(text, _ITEM_CHARS, placeholder="."), "refs": [ref]} for ref, text in said]
    names = LISTS[CONVERSATION]
    lists = {name: items[place :: len(names)][:_ITEMS_A_LIST] for place, name in enumerate(names)}
    prose = shorten(" ".join(text for _, text in said), _PROSE_CHARS, placeholder=".")
    return {"summary": prose, **lists, "facts": []}


@contextmanager
def stage(reply_chars: int = 1_000) -> Iterator[Scene]:
    with (
        FakeProvider(lambda request: answer(request, reply_chars)) as model,
        scratch_archive({"summaries": {"chain": [model.entry(model="stand-in")]}}) as archive,
    ):
        port = json.loads((archive.home / "backbrief.json").read_text())["web"]["port"]
        token = archive.run("token", "create", "chat", "--scope", "app").stdout.strip()
        yield Scene(f"http://127.0.0.1:{port}", token, model)


def caught_up(archive: Client, session_id: str, runs: int) -> SessionSummary:
    """Waits until the summary covers that many runs. An application never has to."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while (summary := archive.get_session_summary(session_id)) is None or summary.runs_covered < runs:
        if time.monotonic() > give_up:
            raise TimeoutError(f"No summary of {runs} runs came within {_PATIENCE_SECONDS} s.")
        time.sleep(0.03)
    return summary
