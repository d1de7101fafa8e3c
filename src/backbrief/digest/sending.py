"""Sends the stand-up to a webhook: on a schedule, when asked, or once more.

No text is kept. Each try builds its own, so what has been forgotten, scrubbed or made private since is never sent.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.core.periods import zone_named
from backbrief.core.standup.messages import message_of
from backbrief.core.standup.schedule import is_due
from backbrief.core.standup.time_range import TimeRange
from backbrief.core.standup.told import tell, turns_in
from backbrief.core.text import counted
from backbrief.digest.build import digest_of
from backbrief.digest.records import read_records
from backbrief.digest.since_last import record_reported
from backbrief.digest.standup import add_narrative, build_ordered, filters_of
from backbrief.digest.webhook import UndeliveredError, post, webhook_of
from backbrief.jobs import queries as jobs
from backbrief.jobs.results import JobResult
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.errors import BackbriefError, NoContentError, NotFoundError
from backbrief.schemas.job import SINGLETON, JobKind, Lease, Priority
from backbrief.schemas.standup import Digest, DigestOrder, SentDigest
from backbrief.store.locks import lock
from backbrief.store.rows import fetch_one
from backbrief.store.tables.reports import last_sent_digest

_FIRST_RETRY_SECONDS = 30
_LONGEST_RETRY_SECONDS = 3_600


@dataclass(frozen=True, slots=True)
class _LastSent:
    asked: dict[str, Any]
    since: datetime
    until: datetime
    session_ids: list[UUID]


def enqueue_if_due(archive: Archive) -> None:
    """Asks for a stand-up once its time has passed. Mornings that were missed make one stand-up."""
    standup = archive.config.standup
    if not (standup.has_webhook and standup.at):
        return
    state = select(jobs.is_owed, jobs.job.finished_at).where(jobs.named(JobKind.STANDUP, [SINGLETON]))
    with archive.engine.begin() as connection:
        lock(connection, "stand-up schedule")
        now = connection.execute(select(func.now())).scalar_one()
        is_owed, last_run = connection.execute(state).first() or (False, None)
        if not is_owed and is_due(standup.at, standup.days, zone_named(standup.tz), now, last_run):
            jobs.enqueue(connection, JobKind.STANDUP, [SINGLETON], Priority.URGENT)


def send_job(archive: Archive, lease: Lease) -> JobResult:
    """Sends all that the webhook has not been told. It is tried until that succeeds."""
    if not archive.config.standup.has_webhook:
        return JobResult(result="skipped", note="no webhook is set any more")
    try:
        order = _with_defaults(archive, DigestOrder(since_last=True))
        found = _send(archive, order)
    except NoContentError:
        return JobResult(result="skipped", note="nothing is new")
    except BackbriefError as error:
        asked = error.wait_seconds if isinstance(error, UndeliveredError) else 0
        delay = min(max(_FIRST_RETRY_SECONDS << lease.failures, asked), _LONGEST_RETRY_SECONDS)
        again = partial(jobs.enqueue_later, lease=lease, delay=delay)
        return JobResult(result="failed", note=str(error), failed=True, write=again)
    note = counted(len(found.sessions), "session")
    return JobResult(result="sent", note=note, write=partial(_record_sent, order=order, digest=found))


def send_now(archive: Archive, order: DigestOrder) -> SentDigest:
    order = _with_defaults(archive, order)
    found = _send(archive, order)
    with archive.engine.begin() as connection:
        _record_sent(connection, order, found)
    return _receipt(found)


def send_again(archive: Archive) -> SentDigest:
    """Sends the period and the sessions of the last stand-up that was delivered, as they stand now."""
    webhook, sent = webhook_of(archive.config.standup), last_sent_digest.c
    with archive.engine.connect() as connection:
        last = fetch_one(connection, _LastSent, select(sent.asked, sent.since, sent.until, sent.session_ids))
        if last is None:
            raise NotFoundError("No stand-up has been sent yet. `backbrief digest --send` sends one.")
        order = DigestOrder.model_validate(last.asked)
        period = TimeRange(last.since, last.until, zone_named(order.tz))
        records = read_records(archive, connection, session.id == func.any(last.session_ids))
        told = [tell(each, turns_in(period, each) or each.card.turns, period) for each in records]
        found = digest_of(archive, connection, told, filters_of(order), period, is_outgoing=True)
    found.split = order.split
    if order.narrative:
        add_narrative(archive, found, may_ask=False)
    post(webhook, message_of(found, webhook.form))
    return _receipt(found)


def _with_defaults(archive: Archive, order: DigestOrder) -> DigestOrder:
    """Fills in from the config what an order leaves open."""
    standup = archive.config.standup
    names = ("tz", "project", "user", "split")
    return order.model_copy(update={name: getattr(order, name) or getattr(standup, name) for name in names})


def _send(archive: Archive, order: DigestOrder) -> Digest:
    webhook = webhook_of(archive.config.standup)
    found = build_ordered(archive, order, is_outgoing=True)
    if not (found.sessions or found.shipped or found.withheld):
        again = " `backbrief digest --send --again` repeats the last one." * found.since_last
        raise NoContentError(f"There is nothing to tell of ({found.period}), so nothing was sent.{again}")
    post(webhook, message_of(found, webhook.form))
    return found


def _record_sent(connection: Connection, order: DigestOrder, digest: Digest) -> None:
    if order.since_last:
        record_reported(connection, filters_of(order), digest, is_outgoing=True)
    ids = [each.id for each in (*digest.sessions, *digest.withheld)]
    row = {"asked": order.model_dump(mode="json"), "since": digest.since, "until": digest.until, "session_ids": ids}
    connection.execute(
        insert(last_sent_digest).values(id=1, **row).on_conflict_do_update(index_elements=["id"], set_=row)
    )


def _receipt(digest: Digest) -> SentDigest:
    return SentDigest(period=digest.period, sessions=len(digest.sessions), local_only=len(digest.withheld))
