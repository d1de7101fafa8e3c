from backbrief.admin.queries import call_totals
from backbrief.endpoints import ask
from backbrief.live.transcripts import tend_live
from backbrief.providers.calls import spend_today
from tests.support.archive import column, rows

# An hour of calls every 5 s on each of three days: answered, unpriced, failed and lost, for two purposes.
CALLS = """
    INSERT INTO model_calls (
        key, provider, model, purpose, local, started_at, deadline_at, ended_at, result, input_tokens, output_tokens,
        cost_usd
    )
    SELECT 'k', 'together', 'm', purpose, false, at, at, CASE WHEN n % 7 > 0 THEN at END,
           CASE WHEN n % 5 > 0 THEN 'ok' ELSE 'timeout' END, 2000000000, n % 2, CASE WHEN n % 3 > 0 THEN n / 7e4 END
    FROM generate_series(0, 719) AS n, unnest(ARRAY[0, 9, 40]) AS days, unnest(ARRAY['live', 'summary']) AS purpose,
         make_interval(days => -days, secs => n * 5 * sign(days)) AS ago, date_trunc('day', now(), 'UTC') AS midnight,
         LATERAL (SELECT midnight + ago AS at) AS moment
"""


def figures(archive):
    with archive.engine.connect() as connection:
        totals = call_totals(connection)
    spans = [ask(archive.settings, "usage", since=since)["backbrief"] for since in ("20d", "60d")]
    spent = [each | {"cost_usd": round(each["cost_usd"], 5)} for span in spans for each in span]
    return totals, spent, spend_today(archive).calls


def test_old_status_calls_are_folded_and_every_total_stays(archive):
    rows(CALLS)
    before = figures(archive)

    tend_live(archive)

    assert figures(archive) == before
    assert len(before[1]) == 4
    recent, old, others = column("""
        SELECT count(*) FROM model_calls GROUP BY purpose, purpose = 'live' AND started_at < now() - interval '2 days'
        ORDER BY purpose, min(started_at) DESC
    """)
    assert (recent, others) == (720, 3 * 720)
    assert old <= 2 * 4 * 16
