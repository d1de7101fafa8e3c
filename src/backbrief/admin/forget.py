"""`forget`: takes a session out of the archive, and keeps it out."""

from dataclasses import asdict
from typing import Any

from backbrief.cards import build
from backbrief.context import Archive
from backbrief.jobs import broker
from backbrief.jobs.runner import run_batch
from backbrief.ledger.queries import forgetting, sessions
from backbrief.ledger.queries.sessions import SessionRow
from backbrief.memory.queries import facts, index, lost_facts
from backbrief.memory.queries.facts import FactText
from backbrief.schemas.job import JobKind
from backbrief.store.locks import again_after_deadlock


def describe(archive: Archive, name: str) -> dict[str, Any]:
    """Describes a session to the person who must agree to forget it."""
    with archive.engine.connect() as connection:
        row = sessions.find(connection, name)
        subagents = len(forgetting.family_of(connection, row.id)) - 1
    about = {key: getattr(row, key) for key in ("harness", "native_id", "project", "title")}
    return {"id": str(row.id), **about, "events": row.last_seq, "subagents": subagents}


def forget(archive: Archive, name: str) -> dict[str, Any]:
    """Forgets a session. Returns once the cards that took in any of it are rebuilt, or claimed by a worker."""
    row, erased, promoted_facts, erased_facts = _erase(archive, name)
    recarded = [str(each) for each in dict.fromkeys(erased.recarded)]
    run_batch(archive, JobKind.CARD, recarded, build.build_jobs)
    broker.publish(archive)
    return {
        "id": str(row.id),
        "harness": row.harness,
        "native_id": row.native_id,
        "parent_id": str(row.parent_id) if row.subagent and row.parent_id else None,
        "subagents": [str(each) for each in erased.subagents],
        "events": erased.events,
        "artifacts": erased.artifacts,
        "history_held_by": [str(each) for each in erased.holders],
        "recarded": recarded,
        "promoted_facts": [{**asdict(fact), "id": str(fact.id)} for fact in promoted_facts],
        "erased_facts": erased_facts,
    }


@again_after_deadlock
def _erase(archive: Archive, name: str) -> tuple[SessionRow, forgetting.Erased, list[FactText], int]:
    """Returns the session, what went with it, the promoted facts that it backed, and how many others lost words."""
    with archive.engine.begin() as connection:
        row = sessions.find(connection, name)
        family = forgetting.mark_forgotten(connection, row.id)
        joint = facts.consolidated_from(connection, family)
        erased = forgetting.erase(connection, family)
        return row, erased, index.lose_sources(connection, family, joint), lost_facts.erase_words(connection, joint)
