"""What a run has left behind, as plain values: the archive's rows beside the generator's and the providers' books."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

# A second write leaves no second row, so the database is made to keep a tally of its own.
TALLY_WRITES = """
CREATE TABLE chaos_writes (target text, session_id uuid);
CREATE FUNCTION chaos_tally() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO chaos_writes VALUES (TG_TABLE_NAME, NEW.session_id); RETURN NULL; END';
CREATE TRIGGER tally_new AFTER INSERT ON agent_summaries FOR EACH ROW
    WHEN (NEW.status = 'ok') EXECUTE FUNCTION chaos_tally();
CREATE TRIGGER tally AFTER UPDATE ON agent_summaries FOR EACH ROW
    WHEN (NEW.status = 'ok' AND NEW.attempts <> OLD.attempts) EXECUTE FUNCTION chaos_tally();
CREATE TRIGGER tally AFTER UPDATE ON eval_scores FOR EACH ROW
    WHEN (NEW.status = 'scored' AND jsonb_typeof(NEW.result->'marks') = 'object') EXECUTE FUNCTION chaos_tally();
"""
_OF_A_SESSION = {
    "events": "SELECT session_id, text FROM archive_messages ORDER BY seq",
    "usage": "SELECT session_id, output FROM usage_calls",
    "cards": "SELECT session_id, (metrics->>'tool_calls')::int FROM session_cards",
    "summaries": "SELECT session_id, request FROM agent_summaries WHERE status = 'ok'",
    "facts": "SELECT s.session_id, f.claim FROM fact_sightings s JOIN agent_summary_facts f ON f.id = s.fact_id",
    "marks": "SELECT session_id, (result->'marks'->>'faithfulness')::int FROM eval_scores WHERE status = 'scored'",
    "writes": "SELECT session_id, target FROM chaos_writes",
}


@dataclass
class Poisoning:
    """How things stood when the fleet had done all that it could."""

    parked: dict[str, str] = field(default_factory=dict)
    """Notes, by the native id of the job's session or else by its subject."""
    summaries: int = 0
    problems: list[str] = field(default_factory=list)


@dataclass
class Outcome:
    seed: int
    sessions: list
    strikes: list
    calls: list
    interrupted: Counter
    stored: dict[str, dict[str, list]]
    """By native id, then as in `_OF_A_SESSION`."""
    counted_calls: Counter
    """Rows of `model_calls`, by provider."""
    refusals: Counter
    """Summaries that a cap turned away from the paid provider, by cap."""
    poisoning: Poisoning
    last_problems: list[str]
    failures: list[str]
    """Waits that ran out, and commands that gave up."""


def read_stored(fleet):
    names = dict(fleet.rows("SELECT id, native_id FROM archive_sessions"))
    stored = {name: defaultdict(list) for name in names.values()}
    for part, query in _OF_A_SESSION.items():
        for session_id, value in fleet.rows(query):
            stored[names[session_id]][part].append(value)
    return stored


def read_counted_calls(fleet):
    return Counter(
        dict(fleet.rows("SELECT CASE WHEN local THEN model ELSE 'paid' END, count(*) FROM model_calls GROUP BY 1"))
    )


def read_refusals(fleet):
    query = """SELECT split_part(attempt->>'reason', ' ', 1), count(*)
               FROM agent_summaries, jsonb_array_elements(attempts) attempt
               WHERE attempt->>'result' = 'capped' GROUP BY 1"""
    return Counter(dict(fleet.rows(query)))


def read_parked(fleet):
    query = """SELECT coalesce(native_id, subject), note FROM jobs
               LEFT JOIN archive_sessions ON id::text = subject WHERE parked_at IS NOT NULL"""
    return dict(fleet.rows(query))
