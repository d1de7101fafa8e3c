"""Holds a 200-turn chat whose context stays the same size.

    python examples/chat.py [--turns 200]

It starts an archive in a scratch folder and a stand-in model on loopback, and removes both afterwards. It needs no key.
`chat` is all that an application of your own needs.
"""

import argparse
import sys
from pathlib import Path

import httpx

from backbrief import Client

SYSTEM_PROMPT = {"role": "system", "content": "You help a small team to plan its move to a new office."}


def chat(archive: Client, model: httpx.Client, session_id: str, text: str) -> str:
    question = {"role": "user", "content": text}
    messages = [SYSTEM_PROMPT, *archive.get_context(session_id).messages, question]
    response = model.post("/chat/completions", json={"model": "stand-in", "messages": messages})
    reply = response.raise_for_status().json()["choices"][0]["message"]
    archive.append(session_id, [question, reply])
    return reply["content"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--turns", type=int, default=200)
    turns = parser.parse_args().turns

    sys.path.insert(0, str(Path(__file__).parents[1]))
    from examples.stand_in import caught_up, question, stage

    with (
        stage() as scene,
        Client(scene.url, scene.token, enable_session_summaries=True, add_history_to_context=True) as archive,
        httpx.Client(base_url=scene.model.url, trust_env=False) as model,
    ):
        for turn in range(1, turns + 1):
            chat(archive, model, "office/move", question(turn))
            if turn % 20 == 0:
                context = archive.get_context("office/move")
                print(
                    f"Turn {turn}: {len(context.messages)} messages of context, {context.runs_covered} runs summarized"
                )
        summary = caught_up(archive, "office/move", turns)
        print(f"\nSummary of {summary.runs_covered} runs: {summary.summary}\n\nTopics:", *summary.topics, sep="\n")


if __name__ == "__main__":
    main()
