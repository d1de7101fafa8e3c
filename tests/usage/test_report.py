import csv
import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from backbrief.context import open_archive
from backbrief.core.periods import moment_of, period_edges
from backbrief.ingest.scan import Ingester, survey
from backbrief.ledger.queries.copies import settle_copies
from backbrief.ledger.queries.forgetting import erase, mark_forgotten
from backbrief.ledger.queries.usage import roll_up
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.job import JobKind
from backbrief.usage.outcomes import overview
from backbrief.usage.report import usage
from tests.support.archive import answer, column, id_of, parser_fix, rows, run_owed, summarize
from tests.support.claude_code import Transcript
from tests.support.cli import backbrief
from tests.support.corpus import CORPUS, expected_sessions, needs_corpus

TOKENS = ("input", "output", "cache_read", "cache_write")


def one_call(at, **options):
    return Transcript(start=datetime.fromisoformat(at), step=timedelta(), **options).prompt("Hello").reply("Hello.")


def calls_by_period(**query):
    periods = usage(open_archive(), **query).periods
    return {each.start and each.start.isoformat(): each.total.calls for each in periods if each.total.calls}


def rewrite_calls(archive, change):
    rows(f"UPDATE usage_calls SET {change}")
    with archive.engine.begin() as connection:
        roll_up(connection, column("SELECT id FROM archive_sessions"))


@needs_corpus
def test_totals_equal_those_expected_of_the_corpus_under_every_split(archive):
    expected, ingester = expected_sessions(), Ingester(archive)
    folders = sorted({CORPUS / record["harness"] for record in expected})
    for path in survey(archive, folders, retry_now=True)[0]:
        ingester.ingest(path)
    with archive.engine.begin() as connection:
        for session_id in column("SELECT id FROM archive_sessions"):
            settle_copies(connection, session_id)

    def tokens_of(harness=None):
        records = [each["tokens"] for each in expected if each["tokens"] and harness in (None, each["harness"])]
        return [sum(each[name] or 0 for each in records) for name in TOKENS]

    for share in usage(archive, split="runtime").shares:
        assert [getattr(share, name) for name in TOKENS] == tokens_of(share.key), share.key
    assert [share.key for share in usage(archive, split="provider", harness="gemini-cli").shares] == ["google"]
    for split in ("model", "provider", "host", "project", "outcome"):
        shares = [share for period in usage(archive, split=split, tz="Asia/Kolkata").periods for share in period.shares]
        assert [sum(getattr(share, name) for share in shares) for name in TOKENS] == tokens_of()


def test_days_and_hours_are_those_of_the_zone(store):
    store(*map(one_call, ("2026-03-02T18:10Z", "2026-03-02T18:20Z", "2026-03-02T18:40Z")))

    assert calls_by_period(tz="UTC") == {"2026-03-02T00:00:00+00:00": 3}
    assert calls_by_period(tz="asia/kolkata") == {"2026-03-02T00:00:00+05:30": 2, "2026-03-03T00:00:00+05:30": 1}
    nepal = {"2026-03-02T23:00:00+05:45": 1, "2026-03-03T00:00:00+05:45": 2}
    assert calls_by_period(tz="Asia/Kathmandu", by="hour") == nepal
    assert calls_by_period(tz="Asia/Kolkata", since="2026/3/1", until="2026-03-02") == {"2026-03-02T00:00:00+05:30": 2}


def test_the_hour_that_repeats_in_autumn_is_two_hours(store):
    store(*map(one_call, ("2025-11-02T05:30Z", "2025-11-02T06:30Z", "2025-11-03T04:30Z")))

    hours = calls_by_period(tz="America/New_York", by="hour")

    assert list(hours)[:2] == ["2025-11-02T01:00:00-04:00", "2025-11-02T01:00:00-05:00"]
    assert calls_by_period(tz="America/New_York") == {"2025-11-02T00:00:00-04:00": 3}


@pytest.mark.parametrize("name", ["Australia/Lord_Howe", "America/Santiago", "Europe/London", "Pacific/Chatham"])
@pytest.mark.parametrize("by", ["hour", "day"])
def test_periods_of_a_whole_year_follow_one_another_on_the_local_hour(name, by):
    zone, first = ZoneInfo(name), datetime(2026, 1, 1, tzinfo=UTC)

    edges = period_edges(first, first + timedelta(days=365), by, zone)

    assert edges == sorted(set(edges))
    assert {edge.astimezone(zone).minute for edge in edges} == {0}
    assert len({edge.astimezone(zone).date() for edge in edges}) in (366, 367)


@pytest.mark.parametrize("text", ["03/04/2026", "2026-02-30", "-3", "nan", "soon", "9999-12-31"])
def test_a_time_that_cannot_be_read_is_refused_with_advice(text):
    with pytest.raises(BackbriefError, match="year first"):
        moment_of(text, UTC, datetime.now(UTC), is_end=True)


def test_a_forks_copied_calls_count_once_and_pass_to_it_when_the_original_is_forgotten(store, archive):
    original = one_call("2026-03-02T09:00Z").wait(minutes=1)
    store(original.fork().prompt("More").reply("More."))
    store(original)
    assert usage(archive).totals.calls == 2

    with archive.engine.begin() as connection:
        erase(connection, mark_forgotten(connection, id_of(original)))

    assert usage(archive).totals.calls == 2


def test_a_subagents_usage_goes_under_its_parents_outcome_and_backbriefs_own_stays_apart(store, provider):
    parent = parser_fix()
    child = parent.subagent("Look around").reply("Seen.")
    store(parent.reply("Done."), child, one_call("2026-03-02T09:00Z"))
    provider.script(answer(outcome="blocked"))
    summarize(parent)

    report, counts = usage(open_archive(), split="outcome"), overview(open_archive())

    assert {share.key: share.calls for share in report.shares} == {"blocked": 7, "unsummarized": 1}
    assert [(own.purpose, own.calls, own.output) for own in report.backbrief] == [("summary", 1, 20)]
    assert (counts.sessions, counts.outcomes["blocked"], counts.statuses["pending"]) == (2, 1, 1)
    assert sum(sum(period.outcomes.values()) for period in counts.periods) == 2


def test_a_subagents_subagent_follows_the_outcome_of_the_first_session_as_it_changes(store, provider, archive):
    root, child, grandchild = parser_fix(), one_call("2026-03-02T09:00Z"), one_call("2026-03-02T10:00Z")
    store(root, child, grandchild)
    for each, parent in ((child, root), (grandchild, child)):
        adopt = "UPDATE archive_sessions SET subagent = true, parent_id = :parent WHERE id = :id"
        rows(adopt, id=id_of(each), parent=id_of(parent))

    for outcome in ("blocked", "finished"):
        provider.script(answer(outcome=outcome))
        summarize(root, force=True)
        assert {share.key: share.calls for share in usage(archive, split="outcome").shares} == {outcome: 6}


def test_a_session_that_grows_adds_only_its_new_calls(store, archive):
    transcript = store(one_call("2026-03-02T09:00Z"))

    store(transcript.wait(hours=24).prompt("More").reply("More."))

    assert calls_by_period(tz="UTC") == {"2026-03-02T00:00:00+00:00": 1, "2026-03-03T00:00:00+00:00": 1}


def test_a_provider_that_is_called_unknown_is_one_with_none(store, archive):
    store(one_call("2026-03-02T09:00Z"), one_call("2026-03-02T10:00Z"))
    rewrite_calls(archive, "provider = CASE WHEN at < '2026-03-02T09:30Z' THEN 'unknown' END")

    assert [(share.key, share.calls) for share in usage(archive, split="provider").shares] == [("(unknown)", 2)]


def test_reprice_prices_the_calls_that_the_list_has_since_learned(store, archive, run):
    known = store(one_call("2026-03-02T09:00Z"), one_call("2026-03-02T10:00Z", model="home-made"))
    rewrite_calls(archive, "cost_usd = NULL")
    rows("UPDATE session_cards SET metrics = metrics - 'cost_usd'")

    code, _, notes = run("usage", "--reprice")
    run_owed(JobKind.CARD)

    totals = usage(archive).totals
    assert (code, "Changed the price of 1 call." in notes) == (0, True)
    assert (totals.cost_usd, totals.unpriced_calls) == (pytest.approx(0.0010875), 1)
    assert column("SELECT session_id FROM session_cards WHERE metrics ->> 'cost_usd' IS NOT NULL") == [id_of(known)]


def test_untimed_calls_go_under_the_sessions_end_or_under_no_date_and_auxiliary_ones_apart(store, archive):
    store(one_call("2026-03-02T09:00Z"))
    rewrite_calls(archive, "at = NULL")
    assert calls_by_period(tz="UTC", since="2026-03-02") == {"2026-03-02T00:00:00+00:00": 1}
    assert usage(archive).untimed_calls == 1

    rows("UPDATE archive_sessions SET ended_at = NULL")
    assert calls_by_period() == {None: 1}
    rewrite_calls(archive, "at = '1970-01-01Z'")
    assert calls_by_period() == {None: 1}

    rewrite_calls(archive, "auxiliary = true")
    assert (usage(archive).totals.calls, usage(archive).auxiliary.output) == (0, 20)


def test_an_unpriced_model_is_never_free_and_its_name_is_no_formula(store):
    store(one_call("2026-03-02T09:00Z"), one_call("2026-03-02T10:00Z", model="=1+1;@SUM(A1)"))

    table, sheet = backbrief("usage").stdout, backbrief("usage", "--csv", env={"TZ": "Pacific/Honolulu"}).stdout

    assert [line.split()[-1] for line in table.splitlines() if "=1+1" in line] == ["unpriced"] * 2
    assert "+ unpriced" in table
    priced, unpriced = csv.DictReader(io.StringIO(sheet))
    assert (priced["day"], float(priced["cost_usd"])) == ("2026-03-01", pytest.approx(0.0010875))
    assert (unpriced["model"], unpriced["cost_usd"], unpriced["unpriced_calls"]) == ("'=1+1;'@SUM(A1)", "", "1")
