import json
import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from backbrief.context import open_archive
from backbrief.core.standup.markup import MARKDOWN, SLACK
from backbrief.core.standup.render import SCREEN_COLUMNS, SCREEN_LINES, with_texts
from backbrief.core.standup.states import coverage, state_of
from backbrief.digest.standup import digest, issue_digest
from backbrief.ledger.filters import Filters
from backbrief.ledger.queries.forgetting import erase, mark_forgotten
from backbrief.schemas.card import Quote
from backbrief.schemas.standup import Digest, DigestSession
from backbrief.schemas.summary import Claim
from tests.support.archive import answer, id_of, parser_fix, rows, summarize
from tests.support.claude_code import Transcript
from tests.support.cli import backbrief


def asked(request, **options):
    return Transcript(start=datetime.now(UTC) - timedelta(hours=1), **options).prompt(request)


def issue(since_last=False, narrative=False, **filters):
    options = {"since_last": since_last, "narrative": narrative, "fold": True, "tz": "UTC"}
    with issue_digest(open_archive(), Filters(**filters), **options) as found:
        return found


def untold(**filters):
    return {session.id for session in issue(since_last=True, **filters).sessions}


def invented(number, outcome="finished", items=0, false_claims=0):
    open_items = [{"id": f"item-{number}-{each}", "text": "Ask for access.", "refs": ["e2"]} for each in range(items)]
    claim = {"text": "", "kind": "tests", "verdict": "contradicted", "refs": [], "reason": "said tests pass"}
    reading = {"status": "ok", "request": "Mend it.", "outcome": outcome, "next_step": "Go on.", "current": True}
    session = DigestSession(
        id=uuid4(),
        project=f"project{number % 15}",
        harness="codex",
        host="desk",
        title=None,
        active_at=datetime.now(UTC),
        edition="",
        request=None,
        final_reply=None,
        concerns=[],
        ending={"kind": "clean"},
        contradicted=[claim] * false_claims,
        contradicted_left_out=0,
        summary=reading | {"done": [{"text": "Edited it.", "refs": ["e4"]}] * 4, "open_items": open_items},
    )
    return session.model_copy(update={"state": state_of(session)})


def folded(sessions, hours=24):
    whole = Digest(hours=hours, coverage=coverage(sessions), sessions=sessions, silent_hosts=[])
    return with_texts(whole, fold=True).markdown


@pytest.mark.parametrize("troubled", [0, 4, 12, 25, 90])
def test_ninety_sessions_fit_a_screen_and_all_that_is_folded_is_counted(troubled):
    sessions = [invented(number, "blocked", items=3, false_claims=number % 2) for number in range(troubled)]
    sessions += [invented(number) for number in range(troubled, 90)]
    whole = Digest(hours=24, coverage=coverage(sessions), sessions=sessions, silent_hosts=[])

    text = with_texts(whole, fold=True).markdown

    def total(pattern):
        return sum(map(int, re.findall(pattern, text)))

    assert len(text.splitlines()) <= SCREEN_LINES
    assert text.count(", blocked: Mend") + total(r"\(blocked: (\d+)\)") == troubled
    assert text.count("`item-") + total(r"(\d+) (?:more )?open item") == 3 * troubled
    assert text.count("said tests pass") + total(r"(\d+) more contradicted") == troubled // 2
    assert total(r"(\d+) finished") + total(r"and (\d+) more in") == 90 - troubled
    assert troubled > 25 or text.count(", blocked: Mend") == troubled
    assert with_texts(whole, fold=False).markdown.count("`item-") == 3 * troubled


def test_lines_that_wrap_count_against_the_screen():
    sessions = [invented(number, "blocked", items=1) for number in range(15)]
    for session in sessions:
        session.summary.request = session.summary.next_step = session.open_items[0].text = "A long story. " * 20

    assert sum(len(line) // SCREEN_COLUMNS + 1 for line in folded(sessions).splitlines()) <= SCREEN_LINES


def test_lines_left_over_go_to_finished_projects():
    text = folded([invented(number) for number in range(90)], hours=168)

    assert (text.count("6 finished"), text.splitlines()[0]) == (15, "# Stand-up: the last 7 days")
    assert folded([], hours=100).startswith("# Stand-up: the last 100 hours")


@pytest.mark.parametrize("count", [2, 30, 90])
def test_no_fold_hides_a_failure_uncounted_even_one_that_a_summary_excuses(count):
    sessions = [invented(number, "finished" if number % 2 else "blocked", items=0) for number in range(count)]
    for session in sessions[:20]:
        session.concerns = [Claim(text="failed: git push", refs=["e3"])] * 3

    text = folded(sessions)

    counts = re.findall(r"(\d+) (?:(?:more )?failed or refused|failures not put right)", text)
    assert text.count("failed: git push") + sum(map(int, counts)) == 3 * min(count, 20)


def test_a_busy_day_without_summaries_still_shows_each_reply():
    bare = {"summary": None, "state": "no summary", "final_reply": Quote(text="I mended it.", refs=["e9"])}

    text = folded([invented(number).model_copy(update=bare) for number in range(40)])

    assert text.count("(no summary) → said: I mended it.") == 40


def test_trouble_names_its_host_when_there_are_several():
    here, there = invented(0, "blocked"), invented(1, "blocked").model_copy(update={"host": "attic"})

    assert "**project1** on attic, blocked" in folded([here, there])
    assert "desk" not in folded([here])


def test_a_transcripts_words_make_no_link_mention_or_formatting():
    words = "<!channel> <@U1> @here #ops <http://a.test|x> http://a.test www.a.test *b* _i_ `c` & my_file.py"

    slack, markdown = SLACK.text(words, None), MARKDOWN.text(words, None)

    assert not re.search(r"[<>*`]|[@#]\w|://|\w\.\w| _|& ", slack)
    assert slack.replace("\u200b", "").endswith("&amp; my_file.py")
    assert not re.search(r"(?<!\\)(?:[<*`@]|://)|www\.", markdown)


def test_without_a_summary_the_card_says_who_needs_a_person_and_nothing_is_called_done(store, archive):
    refused = asked("Ship it").refused("kubectl apply -f prod.yaml").reply("I could not go on.")
    denied = asked("Clear it").refused("rm -rf build").reply("I could not go on.")
    failing = asked("Mend it").shell("pytest", "1 failed in 0.1s", exit_code=1).reply("That is all for now.")
    store(refused, denied, failing, mended := parser_fix())

    found = digest(archive)

    states = {session.id: session.state for session in found.sessions}
    expected = ["refused", "refused", "left failing", "no summary"]
    assert [states[id_of(each)] for each in (refused, denied, failing, mended)] == expected
    assert "refused: kubectl apply -f prod.yaml (e3)" in found.markdown
    assert "## Done" not in found.markdown


def test_a_silent_host_is_named_even_when_there_is_no_session(archive):
    rows("INSERT INTO hosts VALUES ('attic', now() - interval '30 hours'), ('desk', now())")

    result = backbrief("digest", "--format", "slack")

    assert (result.returncode, "*attic* for 30 hours" in result.stdout, "desk" in result.stdout) == (3, True, False)


def test_a_host_that_has_been_silent_for_two_weeks_is_named_only_by_a_period_that_reaches_it(archive):
    rows("INSERT INTO hosts VALUES ('attic', now() - interval '13 days'), ('sold', now() - interval '15 days')")

    def named(hours):
        return [host.name for host in digest(archive, hours=hours).silent_hosts]

    assert (named(24), named(24 * 30)) == (["attic"], ["attic", "sold"])


def test_since_last_tells_each_thing_once_however_late_it_arrives(store, provider):
    recent, old = store(parser_fix()), store(parser_fix(hours_ago=100))
    assert untold() == {id_of(recent)}
    assert untold() == set()

    late = store(parser_fix(hours_ago=200))
    summarize(recent)
    assert untold(project="orchard") == {id_of(recent)}
    with (
        pytest.raises(BrokenPipeError),
        issue_digest(open_archive(), Filters(), since_last=True, narrative=False, fold=True, tz=None),
    ):
        raise BrokenPipeError
    assert untold() == {id_of(late), id_of(recent)}

    store(old.prompt("Also the docs").reply("Done."))
    told = json.loads(backbrief("digest", "--since", "last", "--format", "json").stdout)
    assert ([each["id"] for each in told["sessions"]], untold()) == ([str(id_of(old))], set())


def test_a_narrative_is_labelled_checked_cached_and_forgotten_with_its_session(store, provider, archive):
    failing = store(asked("Mend the parser").shell("pytest", "1 failed in 0.1s", exit_code=1).reply("All tests pass."))
    true = "The parser still fails its tests."
    false = [
        "The parser is mended and all tests pass.",
        "The parser work is finished.",
        "The parser moved to src/x.py.",
    ]
    sentences = [{"text": text, "refs": ["s1"]} for text in (f"**{true}**", *false)]
    provider.script({"sentences": [*sentences, {"text": "The parser grew.", "refs": ["s9"]}]})
    assert (digest(archive, narrative=True).narrative[0].reason, provider.requests) == ("not written yet", [])

    text = issue(narrative=True).markdown

    assert "a model's interpretation" in text
    assert f"4 sentences dropped by the checks): {true} `{str(id_of(failing))[:8]}`\n" in text
    assert issue(narrative=True).markdown == digest(open_archive(), narrative=True, tz="UTC").markdown == text
    assert [request.is_correction for request in provider.requests] == [False, True]
    with archive.engine.begin() as connection:
        erase(connection, mark_forgotten(connection, id_of(failing)))
    assert rows("SELECT * FROM digest_narratives") == []


def test_a_paragraph_that_loses_every_sentence_says_so(store, provider):
    store(parser_fix())
    provider.script({"sentences": [{"text": "The parser grew.", "refs": ["s9"]}]})

    assert "1 sentence dropped by the checks): nothing is left to show." in issue(narrative=True).markdown


def test_a_narrative_keeps_local_only_work_at_home_and_stops_at_the_cap(store, provider, configure):
    chain = {"chain": [provider.entry(local=False)], "dailyCalls": 1}
    configure({"summaries": chain, "projects": {"vault": {"localOnly": True}}})
    store(asked("Mend the parser").reply("Seen."), asked("Rotate the keys", cwd="/home/dev/vault").reply("Seen."))
    provider.script({"sentences": [{"text": "The parser was looked at.", "refs": ["s1"]}]})

    assert "1 session left out" in issue(narrative=True).markdown
    [request] = provider.requests
    assert ("parser" in request.user, "keys" in request.user, "vault" in request.user) == (True, False, False)

    store(asked("Mend the lexer").reply("Seen."))
    assert "dailyCalls (1) is reached" in issue(narrative=True).markdown


def test_the_routes_serve_the_digest_and_only_an_admin_moves_its_bookmark(store, provider, api):
    provider.script(answer())
    summarize(store(parser_fix()))

    def order(scope):
        return api.request("POST", "/api/summaries/digest", scope, json={"since_last": True})

    assert "## Done" in api.request("GET", "/api/summaries/digest?hours=24", "read").json()["markdown"]
    assert order("read").status_code == 403
    assert [order("admin").json()["coverage"]["sessions"] for _ in range(2)] == [1, 0]


def test_a_refuted_claim_is_reported_until_later_work_overtakes_it(store):
    def refuted(request):
        session = asked(request).shell("pytest", "9 passed in 1s").reply("All tests pass.")
        return session.prompt("Run them again").shell("pytest", "1 failed, 8 passed in 1s", 1)

    store(refuted("Mend the parser").reply("Hm."), refuted("Mend the lexer").shell("pytest", "9 passed in 1s"))

    reported = [(each.title, claim.label) for each in issue().sessions for claim in each.contradicted]
    listed = json.loads(backbrief("sessions", "--unverified", "--json").stdout)
    assert (reported, [each["title"] for each in listed]) == ([("Mend the parser", "refuted")], ["Mend the parser"])
