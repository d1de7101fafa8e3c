"""Has the chain tell each day of a stand-up in a paragraph, and keeps what it wrote."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from backbrief.cards.build import current_card
from backbrief.context import Archive
from backbrief.core.standup.narrative import (
    PROMPT,
    NarrativeAnswer,
    NarrativeChecker,
    ShownSession,
    day_text,
    sessions_to_show,
)
from backbrief.core.standup.told import by_day
from backbrief.core.summary.compact import input_hash
from backbrief.ledger.queries import forgetting, sessions
from backbrief.ledger.rules import rule_for
from backbrief.providers import calls
from backbrief.schemas.llm import Question
from backbrief.schemas.standup import DigestSession, Paragraph
from backbrief.store.tables.reports import digest_narratives
from backbrief.summaries.writer import MAX_OUTPUT_TOKENS

_MOST_DAYS = 14


def narrate(archive: Archive, told: Sequence[DigestSession], *, may_ask: bool) -> list[Paragraph]:
    """Returns a paragraph for each of the latest days, oldest first. One that no model wrote says why."""
    days = by_day(told)
    latest, older = sorted(days)[-_MOST_DAYS:], sorted(days)[:-_MOST_DAYS]
    untold = [Paragraph(day=day, reason=f"only the latest {_MOST_DAYS} days are told") for day in older[-1:]]
    return untold + [_paragraph_for(archive, day, days[day], may_ask=may_ask) for day in latest]


def _paragraph_for(archive: Archive, day: date, told: Sequence[DigestSession], *, may_ask: bool) -> Paragraph:
    """Finds or writes a day's paragraph.

    A day with a localOnly session goes to a local model or, if none answers, to the chain without that session.
    """
    with archive.engine.connect() as connection:
        rows = ((each, sessions.get(connection, each.id)) for each in told)
        rules = [(each, rule_for(archive, connection, row)) for each, row in rows if row]
    allowed = [each for each, rule in rules if not rule.exclude]
    public = [each for each, rule in rules if not rule.exclude and not rule.local_only]
    paragraph = Paragraph(day=day, reason="its projects are excluded")
    for chosen, local_only in ((allowed if len(allowed) > len(public) else [], True), (public, False)):
        if shown := sessions_to_show(chosen, archive.config.summaries.max_input_chars, archive.redactor):
            key = input_hash(PROMPT, f"{day}{[each.session.id.hex for each in shown.values()]}{day_text(shown)}")
            unwritten = Paragraph(day=day, reason="not written yet")
            paragraph = _stored(archive, key) or (
                _write(archive, day, shown, key, local_only) if may_ask else unwritten
            )
            if paragraph.reason is None:
                return paragraph.model_copy(update={"sessions_left_out": len(told) - len(shown)})
    return paragraph


def _stored(archive: Archive, key: str) -> Paragraph | None:
    with archive.engine.connect() as connection:
        kept = connection.scalar(select(digest_narratives.c.paragraph).where(digest_narratives.c.input_hash == key))
    return Paragraph.model_validate(kept) if kept else None


def _write(archive: Archive, day: date, shown: dict[str, ShownSession], key: str, local_only: bool) -> Paragraph:
    with archive.engine.connect() as connection:
        rows = {name: sessions.get(connection, each.session.id) for name, each in shown.items()}
        cards = {name: current_card(connection, archive.config, row) for name, row in rows.items() if row}
    checker, limits = NarrativeChecker(shown, cards, archive.redactor), archive.config.summaries
    question = Question(
        PROMPT, day_text(shown), NarrativeAnswer, MAX_OUTPUT_TOKENS, limits.max_input_chars, checker.review
    )
    call = calls.ask(archive, limits.chain, question, purpose="narrative", local_only=local_only)
    if call.answer is None:
        return Paragraph(day=day, reason=call.why_not())
    kept, dropped = checker.keep(call.answer)
    paragraph = Paragraph(day=day, sentences=kept, dropped=dropped, provider=call.provider, model=call.model)
    session_ids = [each.session.id for each in shown.values()]
    values = {"input_hash": key, "session_ids": session_ids, "paragraph": paragraph.model_dump(mode="json")}
    with archive.engine.begin() as connection:
        if not forgetting.hold_off_forgetting(connection, session_ids):
            connection.execute(insert(digest_narratives).values(values).on_conflict_do_nothing())
    return paragraph
