"""Counts the tokens of the example's chat, against those of the same chat with its whole history resent each turn.

    python -m benchmarks.accuracy.rolling_context [--turns 200] [--reply-chars 1000] [--every 1]

Every call that reaches the loopback model counts, in and out, the summarizer's with its prompt and its JSON schema.
A token is three bytes of the messages as JSON, on both sides, and nothing is discounted for a provider's prompt cache.
Each turn waits for its summary, as if a person were typing: that is the dearest case, since no two updates merge.
It exits 1 when the saving is under 80%, or the context of the last quarter is over 10% larger than that of the second.
"""

import argparse
import json
import statistics
import sys
import time
from itertools import accumulate

import httpx

from backbrief import Client
from backbrief.core.token_estimates import tokens_in
from examples.chat import SYSTEM_PROMPT, chat
from examples.stand_in import answer, caught_up, is_summarizing, question, stage
from tests.support.provider import Request

LEAST_SAVING = 0.8
MOST_GROWTH = 1.1


class TimedClient(Client):
    append_seconds: list[float] = []  # noqa: RUF012 - the benchmark makes one

    def append(self, *args, **kwargs):
        began = time.perf_counter()
        appended = super().append(*args, **kwargs)
        self.append_seconds.append(time.perf_counter() - began)
        return appended


def hold_chat(turns: int, reply_chars: int, every: int) -> list[Request]:
    options = {"enable_session_summaries": True, "add_history_to_context": True, "summary_every_runs": every}
    with (
        stage(reply_chars) as scene,
        TimedClient(scene.url, scene.token, **options) as archive,
        httpx.Client(base_url=scene.model.url, trust_env=False) as model,
    ):
        for turn in range(1, turns + 1):
            chat(archive, model, "benchmark", question(turn))
            if turn % every == 0:
                caught_up(archive, "benchmark", turn)
        return scene.model.requests


def size(*values: object) -> int:
    return sum(tokens_in(json.dumps(value)) for value in values)


def report(requests: list[Request], reply_chars: int) -> bool:
    chats = [request for request in requests if not is_summarizing(request)]
    updates = [request for request in requests if is_summarizing(request)]
    asked = [size(request.body["messages"][-1]) for request in chats]
    replied = [size({"role": "assistant", "content": answer(request, reply_chars)}) for request in chats]
    history = accumulate(
        (each + reply for each, reply in zip(asked, replied, strict=True)), initial=size(SYSTEM_PROMPT)
    )
    resent = [before + each for before, each in zip(history, asked, strict=False)]
    rolled = [size(*request.body["messages"]) for request in chats]
    summarizer = sum(
        size(*request.body["messages"], request.body["response_format"]) + tokens_in(answer(request, reply_chars))
        for request in updates
    )
    turns, quarter = len(chats), len(chats) // 4
    print("Tokens sent at turn   with summaries   resending")
    for turn in sorted({1, 5, 10, quarter, 2 * quarter, 3 * quarter, turns}):
        print(f"{turn:>19} {rolled[turn - 1]:>16,} {resent[turn - 1]:>11,}")
    chatting, without = sum(rolled) + sum(replied), sum(resent) + sum(replied)
    saving = 1 - (chatting + summarizer) / without
    growth = max(rolled[-quarter:]) / max(rolled[quarter : 2 * quarter])
    print(
        f"In all: {chatting:,} for the chat and {summarizer:,} for {len(updates)} summarizer calls, against {without:,}"
    )
    print(f"{saving:.1%} fewer. The largest context of the last quarter is {growth:.2f} times that of the second")
    print(f"The median append took {statistics.median(TimedClient.append_seconds) * 1000:.0f} ms")
    return saving >= LEAST_SAVING and growth <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--turns", type=int, default=200, help="10 or more")
    parser.add_argument("--reply-chars", type=int, default=1_000, help="the length of the model's replies")
    parser.add_argument("--every", type=int, default=1, help="summary_every_runs")
    given = parser.parse_args()
    requests = hold_chat(max(given.turns, 10), given.reply_chars, given.every)
    sys.exit(0 if report(requests, given.reply_chars) else 1)


if __name__ == "__main__":
    main()
