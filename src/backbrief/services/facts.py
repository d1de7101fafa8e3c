"""Puts the facts of a summary before a person, unless one has already decided on them."""

from functools import partial
from typing import Any
from uuid import UUID, uuid5

from sqlalchemy import Connection, and_, or_, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.core.summary.words import same_claim
from backbrief.schemas.job import Lease
from backbrief.schemas.summary import FactCandidate
from backbrief.services.archive import Archive
from backbrief.services.work import Verdict
from backbrief.store.rows import AnyRow
from backbrief.store.tables.derived import summaries
from backbrief.store.tables.facts import summary_facts
from backbrief.store.tables.ledger import sessions

MAX_FACTS = 5

fact = summary_facts.c


def propose_job(archive: Archive, lease: Lease) -> Verdict:
    """The summary's checks have already dropped any candidate that is not made of the session's words."""
    query = select(summaries.c.id, summaries.c.session_id, summaries.c.facts, sessions.c.project_id).join(sessions)
    with archive.engine.connect() as connection:
        summary = connection.execute(query.where(summaries.c.id == UUID(lease.subject))).first()
        if summary is None:
            return Verdict(result="gone")
        known = list(connection.scalars(select(fact.claim).where(_already_known(summary))))
    fresh: list[FactCandidate] = []
    for candidate in map(FactCandidate.model_validate, summary.facts[:MAX_FACTS]):
        if not any(same_claim(candidate.claim, claim) for claim in known):
            fresh.append(candidate)
            known.append(candidate.claim)
    note = f"{len(fresh)} of {len(summary.facts)} candidates"
    return Verdict(result="proposed", note=note, write=partial(_replace_proposed, summary, fresh))


def _already_known(summary: AnyRow) -> Any:
    """Decided for this session or its project, or proposed by this session's summary under another prompt."""
    here = fact.session_id == summary.session_id
    nearby = or_(here, fact.project_id == summary.project_id) if summary.project_id else here
    return or_(and_(nearby, fact.status != "proposed"), and_(here, fact.summary_id != summary.id))


def _replace_proposed(summary: AnyRow, fresh: list[FactCandidate], connection: Connection) -> None:
    source = {"summary_id": summary.id, "session_id": summary.session_id, "project_id": summary.project_id}
    rows = {uuid5(summary.session_id, each.claim.casefold()): each.model_dump(mode="json") for each in fresh}
    outdated = (fact.summary_id == summary.id, fact.status == "proposed", fact.id.not_in(rows))
    connection.execute(summary_facts.delete().where(*outdated))
    for fact_id, values in rows.items():
        statement = insert(summary_facts).values(id=fact_id, **source, **values)
        undecided = fact.status == "proposed"
        connection.execute(statement.on_conflict_do_update(index_elements=[fact.id], set_=values, where=undecided))
