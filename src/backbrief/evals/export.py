"""Makes a case of an archived session."""

from typing import Any

from sqlalchemy import select

from backbrief.cards.build import current_card, subagent_entries
from backbrief.context import Archive
from backbrief.core.storable import storable_json
from backbrief.harnesses.eval_cases.writer import as_parts
from backbrief.ledger.queries import sessions
from backbrief.ledger.queries.entries import read_entries
from backbrief.ledger.rules import rule_for
from backbrief.schemas.errors import NoContentError
from backbrief.schemas.eval_case import Case
from backbrief.schemas.summary import CODING_SESSION, Answer, SummaryStatus
from backbrief.store.tables.derived import summaries
from backbrief.summaries.queries import summary

_NOTE = "Files and tickets come from the session's card. Add the wording that a summary must and must not have."
_MODEL_WRITTEN = " A model wrote the reference and chose the outcome: check both."


def case_from_session(archive: Archive, name: str) -> dict[str, Any]:
    """Returns a session as the content of a case file, redacted again by today's rules."""
    written = select(summaries).where(summary.kind == CODING_SESSION, summary.status == SummaryStatus.OK)
    with archive.engine.connect() as connection:
        row = sessions.find(connection, name)
        if not (parts := as_parts(read_entries(connection, row.id))):
            raise NoContentError(f"Session {row.id} has no events of its own to make a case of.")
        touched = current_card(connection, archive.config, row).touched
        latest = written.where(summary.session_id == row.id).order_by(summary.updated_at.desc()).limit(1)
        stored = connection.execute(latest).first()
        rule = rule_for(archive, connection, row)
        subagents = [
            {"id": each.native_id, "title": each.title, "parts": as_parts(each.entries)}
            for each in subagent_entries(connection, row.id)
        ]
    case = {
        "id": f"{row.harness}-{str(row.id)[:8]}",
        "note": _NOTE + _MODEL_WRITTEN * bool(stored),
        "session": row.id,
        **{name: getattr(row, name) for name in ("harness", "project", "branch", "cwd")},
        "localOnly": rule.local_only or rule.exclude,
        "expect": {"outcome": stored and stored.outcome, "filesEdited": touched.files_edited, "cards": touched.tickets},
        "reference": stored and Answer.model_validate(stored, from_attributes=True).model_dump(),
        "parts": parts,
        "subagents": subagents,
    }
    document = Case.model_validate(case).model_dump(mode="json", exclude_defaults=True)
    document["expect"] |= {"mustMention": [], "mustNotMention": []}
    redacted: dict[str, Any] = storable_json(document, archive.redactor.redact)
    return redacted
