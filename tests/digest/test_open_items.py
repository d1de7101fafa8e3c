import json
import shlex
from uuid import uuid4

import pytest

from backbrief import Client
from backbrief.context import open_archive
from backbrief.core.standup.items import Closure, items_of, still_open
from backbrief.digest.open_items import close_item, open_items
from backbrief.digest.standup import digest
from backbrief.harnesses.resuming import resume_command
from backbrief.ledger.queries.forgetting import erase, mark_forgotten
from tests.conversations import talk
from tests.support.archive import answer, id_of, parser_fix, rows, summarize
from tests.support.cli import backbrief

ZONE, DOCS = ("The ledger stores no zone.", "e8"), ("The parser docs are out of date.", "e8")


def claims(*items):
    return [{"text": text, "refs": refs} for text, *refs in items]


def texts():
    found = open_items(open_archive())
    assert found.total == len(found.items)
    return [item.text for item in found.items]


@pytest.mark.parametrize(
    ("before", "after", "left"),
    [
        ([ZONE], [("Offsets remain unrecorded.", "e8")], []),
        ([ZONE], [("No zone is stored in the ledger yet.", "e4")], []),
        ([ZONE], [("Offsets remain unrecorded.", "e8"), ("The release needs approval.", "e20")], [1]),
        ([ZONE], [ZONE, DOCS], [1]),
        ([ZONE], [("The cache stores no zone.", "e40")], [0]),
        ([ZONE, DOCS], [("Update the parser docs.", "e8"), ("Offsets remain unrecorded.", "e8")], [0]),
        ([ZONE, DOCS], [DOCS], [0]),
        ([ZONE, DOCS], [("The manual lags.", "e8"), ("Offsets remain unrecorded.", "e8")], [0, 1]),
    ],
)
def test_the_first_item_stays_closed_in_new_words_and_takes_no_other_with_it(before, after, left):
    session_id = uuid4()
    (closed, *siblings), today = items_of(session_id, claims(*before)), items_of(session_id, claims(*after))

    assert still_open(today, [Closure(closed, siblings)]) == [today[at] for at in left]


def test_a_closed_item_outlives_its_summary_and_goes_with_its_session(store, provider, archive, configure):
    provider.script(answer(outcome="partial", open_items=claims(ZONE, DOCS)))
    summarize(transcript := store(parser_fix(hours_ago=100)))
    zone, _ = json.loads(backbrief("open", "--json").stdout)
    assert (zone["age_s"] // 3600, zone["host"]) == (99, archive.settings.host)
    assert zone["resume"] == f"cd /home/dev/orchard && claude --resume {transcript.session_id}"

    assert backbrief("open", "done", zone["id"].upper()).returncode == 0
    rows("DELETE FROM agent_summaries")
    assert close_item(archive, zone["id"]).text == ZONE[0]
    provider.script(answer(outcome="partial", open_items=claims(("No zone is kept by the ledger.", "e8"), DOCS)))
    summarize(transcript, force=True)

    assert texts() == [DOCS[0]]
    assert "zone" not in digest(archive, hours=200).markdown
    configure({"summaries": {"promptVersion": "v2"}})
    assert texts() == [DOCS[0]]
    with archive.engine.begin() as connection:
        erase(connection, mark_forgotten(connection, id_of(transcript)))
    assert rows("SELECT * FROM closed_items") == []


def test_closing_over_http_needs_an_admin_and_an_id_that_fits_one_item(store, provider, api):
    provider.script(answer(outcome="partial", open_items=claims(ZONE, DOCS)))
    summarize(store(parser_fix()))
    [item] = api.request("GET", "/api/open-items?limit=1&offset=1", "read").json()["items"]

    def close(name, scope="admin"):
        return api.request("POST", f"/api/open-items/{name}/done", scope).status_code

    assert [close(item["id"], "read"), close(item["id"][:8]), close("%00"), close(item["id"])] == [403, 400, 404, 200]
    assert texts() == [ZONE[0]]


def test_an_item_that_a_summary_gives_twice_can_be_closed(provider, api):
    twice, other = ("Ask which tulips to order.", "e1"), ("Water the tulips in the garden.", "e1")
    provider.script(talk.answer(action_items=claims(twice, other), open_questions=claims(twice)))
    with Client(api.url, api.token("app"), enable_session_summaries=True) as client:
        client.append("chat", talk.turn("tulips"))
    talk.work()
    assert texts() == [twice[0], other[0], twice[0]]

    close_item(open_archive(), open_items(open_archive()).items[0].id)

    assert texts() == [other[0]]


def test_a_conversations_action_items_and_questions_are_open_items(provider, api):
    action, question = ("Order the tulips.", "e1"), ("Which tulips suit the garden?", "e1")
    provider.script(talk.answer(action_items=claims(action), open_questions=claims(question)))
    with Client(api.url, api.token("app"), enable_session_summaries=True) as client:
        client.append("chat", talk.turn("tulips"))
    talk.work()

    assert texts() == [action[0], question[0]]
    assert action[0] in digest(open_archive()).markdown


def test_a_resume_command_holds_a_transcripts_words_as_single_arguments():
    folder, native_id = "/srv/it's $(here); `now`", "a b; c"

    words = shlex.split(resume_command("codex", native_id, folder))

    assert words == ["cd", folder, "&&", "codex", "resume", native_id]
    assert resume_command("codex", "abc", "/srv/a\nb") == "codex resume abc"
    assert [resume_command("codex", "--yolo", None), resume_command("atif", "abc", None)] == [None, None]
