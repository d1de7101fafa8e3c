"""The job protocol in SQL. Every time here is the database's, so workers' clocks need not agree."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Interval,
    and_,
    bindparam,
    case,
    func,
    null,
    or_,
    select,
    text,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB, insert

from backbrief.schemas.job import JobKind, Lease, Priority
from backbrief.store.rows import AnyRow
from backbrief.store.tables.jobs import jobs

MAX_CRASHES = 3

job = jobs.c
is_owed = job.wanted > job.done
is_leased = and_(job.lease_until.is_not(None), job.lease_until > func.now())
is_parked = job.parked_at.is_not(None)
is_ready = and_(is_owed, ~is_parked, ~is_leased, job.due_at <= func.now(), job.crashes < MAX_CRASHES)


def _wanting(force: bool) -> Any:
    # `clock_timestamp` differs from row to row, which keeps the order in which the work was asked for.
    statement = insert(jobs).values(owed_since=func.clock_timestamp())
    return statement.on_conflict_do_update(
        index_elements=[job.kind, job.subject],
        set_={
            "wanted": job.wanted + 1,
            "forced": job.wanted + 1 if force else job.forced,
            "priority": case(
                (is_owed, func.least(job.priority, statement.excluded.priority)), else_=statement.excluded.priority
            ),
            "owed_since": case((is_owed, job.owed_since), else_=func.clock_timestamp()),
            "due_at": case((is_owed, job.due_at), else_=func.now()),
            # A message that waits in a slower list does not serve a more urgent request.
            "published_at": case((statement.excluded.priority < job.priority, null()), else_=job.published_at),
        },
    )


_WANT = {force: _wanting(force) for force in (False, True)}
# These run for every job, and building a statement costs more than running it.
_OF_KIND = job.kind == bindparam("of_kind")
_NAMED = and_(_OF_KIND, job.subject == func.any(bindparam("subjects")))
_FREE = select(job.subject).where(_NAMED, is_ready).order_by(job.subject).with_for_update()
_CLAIM = (
    update(jobs)
    .where(_OF_KIND, job.subject.in_(_FREE), is_ready)
    .values(token=job.token + 1, crashes=job.crashes + 1, published_at=None, result=None)
    .values(lease_until=func.now() + bindparam("lease", type_=Interval))
    .returning(job.subject, job.token, job.wanted, job.forced > job.done, job.failures, job.priority)
)
_UNPUBLISHED = (
    select(job.kind, job.subject, job.priority, job.crashes)
    .where(is_ready, job.published_at.is_(None))
    .order_by(job.priority, job.owed_since)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_URGENT = select(func.count()).where(_OF_KIND, is_owed, is_leased, job.priority == Priority.URGENT)
_PUBLISHED = update(jobs).where(_NAMED).values(published_at=func.now())
_RELEASE_DONE = text("""
    WITH held AS (
        SELECT ended.* FROM jobs JOIN jsonb_populate_recordset(NULL::jobs, :ends) AS ended USING (subject, token)
        WHERE jobs.kind = :kind AND jobs.subject = ANY(:subjects) AND jobs.lease_until IS NOT NULL
        ORDER BY subject FOR UPDATE OF jobs
    )
    UPDATE jobs SET done = held.wanted, result = held.result, note = held.note, lease_until = NULL, parked_at = NULL,
                    crashes = 0, failures = 0, owed_since = now(), due_at = now(), finished_at = now()
    FROM held WHERE jobs.kind = :kind AND jobs.subject = ANY(:subjects) AND jobs.subject = held.subject
    RETURNING jobs.subject
""").bindparams(bindparam("ends", type_=JSONB))


def enqueue(
    connection: Connection,
    kind: JobKind,
    subjects: Iterable[object],
    priority: Priority = Priority.NORMAL,
    *,
    force: bool = False,
) -> None:
    """Call it in the transaction that made the work necessary. Work is published in the order given."""
    rows = [
        {"kind": kind, "subject": subject, "priority": int(priority), "forced": int(force)}
        for subject in dict.fromkeys(map(str, subjects))
    ]
    if rows:
        connection.execute(_WANT[force], rows)


def enqueue_now(
    connection: Connection, kind: JobKind, subjects: Sequence[object], priority: Priority, *, force: bool = False
) -> None:
    """For a request that does not wait out a back-off."""
    enqueue(connection, kind, subjects, priority, force=force)
    make_due(connection, named(kind, subjects))


def want_later(connection: Connection, lease: Lease, delay: float) -> None:
    """For the transaction that ends a failed job. Whatever else is wanted meanwhile waits as long."""
    changes = {"wanted": job.wanted + 1, "due_at": _after(delay), "published_at": None}
    connection.execute(update(jobs).where(named(lease.kind, [lease.subject])).values(changes))


def make_due(connection: Connection, condition: ColumnElement[bool]) -> int:
    """Makes owed jobs due now, parked ones too."""
    changes = {"due_at": func.now(), "parked_at": None, "crashes": 0, "result": None}
    return connection.execute(update(jobs).where(condition, is_owed, ~is_leased).values(changes)).rowcount


def named(kind: JobKind, subjects: Iterable[object]) -> ColumnElement[bool]:
    return and_(job.kind == kind, job.subject == func.any([str(subject) for subject in subjects]))


def claim(connection: Connection, kind: JobKind, subjects: Sequence[str], seconds: float) -> list[Lease]:
    """The crash is counted now and forgiven at the end, as a worker that dies can count nothing."""
    names = {"of_kind": kind, "subjects": list(map(str, subjects)), "lease": timedelta(seconds=seconds)}
    rows = connection.execute(_CLAIM, names)
    return [
        Lease(kind, subject, token, wanted, forced, failures, Priority(priority))
        for subject, token, wanted, forced, failures, priority in rows
    ]


def count_urgent(connection: Connection, kind: JobKind) -> int:
    """Those that a worker holds now."""
    return connection.execute(_URGENT, {"of_kind": kind}).scalar_one()


def renew(connection: Connection, leases: Sequence[Lease], seconds: float) -> None:
    held = tuple_(job.kind, job.subject, job.token).in_([(lease.kind, lease.subject, lease.token) for lease in leases])
    # A row that is locked is being finished, or will be reached at the next renewal.
    free = select(job.kind, job.subject).where(held, job.lease_until.is_not(None)).with_for_update(skip_locked=True)
    connection.execute(update(jobs).where(tuple_(job.kind, job.subject).in_(free)).values(lease_until=_after(seconds)))


def release(
    connection: Connection,
    lease: Lease,
    *,
    result: str,
    note: str,
    done: bool,
    failed: bool = False,
    crashed: bool = False,
    delay: float = 0,
) -> bool:
    """False if another worker has taken the job over, or this lease has already ended: then nothing may be written."""
    if done and not (failed or crashed or delay):
        return bool(release_done(connection, [(lease, result, note)]))
    changes: dict[str, object] = {
        "lease_until": None,
        "result": result,
        "note": note,
        "parked_at": None,
        "crashes": job.crashes if crashed else 0,
        "due_at": _after(delay),
    }
    if done:
        changes |= {"done": lease.wanted, "owed_since": func.now(), "failures": job.failures + 1 if failed else 0}
        changes["due_at"] = case((job.wanted > lease.wanted, func.now()), else_=_after(delay))
        changes["finished_at"] = func.now()
    if failed and lease.forced:  # or the next try would find nothing changed, and do nothing
        changes["forced"] = func.greatest(job.forced, lease.wanted + 1)
    held = and_(job.kind == lease.kind, job.subject == lease.subject, job.token == lease.token)
    return connection.execute(update(jobs).where(held, job.lease_until.is_not(None)).values(changes)).rowcount == 1


def release_done(connection: Connection, ends: Sequence[tuple[Lease, str, str]]) -> set[str]:
    """`release` for jobs of one kind that went well, each with its result and note. Returns the subjects still held."""
    rows = [
        {"subject": lease.subject, "token": lease.token, "wanted": lease.wanted, "result": result, "note": note}
        for lease, result, note in ends
    ]
    names = {"kind": str(ends[0][0].kind), "subjects": [lease.subject for lease, _, _ in ends], "ends": rows}
    return set(connection.scalars(_RELEASE_DONE, names))


def take_unpublished(connection: Connection, limit: int) -> Sequence[AnyRow]:
    """Marks ready jobs as published. Send their messages before the commit, so that a failure to send undoes it."""
    rows = connection.execute(_UNPUBLISHED, {"limit": limit}).all()
    for kind in {row.kind for row in rows}:
        connection.execute(_PUBLISHED, {"of_kind": kind, "subjects": [row.subject for row in rows if row.kind == kind]})
    return rows


def mark_unpublished(connection: Connection, kinds: Sequence[JobKind], older_than: float) -> int:
    """For when a queue is seen empty: what was sent to it a while ago and never claimed has been lost."""
    lost = and_(job.kind.in_(kinds), is_owed, job.published_at < _after(-older_than))
    return connection.execute(update(jobs).where(lost).values(published_at=None)).rowcount


def park_crashers(connection: Connection) -> int:
    died = f"Its worker died {MAX_CRASHES} times in a row while running it."
    return connection.execute(
        update(jobs)
        .where(is_owed, ~is_parked, ~is_leased, job.crashes >= MAX_CRASHES)
        .values(parked_at=func.now(), note=case((job.lease_until.is_not(None), died), else_=job.note))
    ).rowcount


def retry_all(connection: Connection) -> int:
    """Puts back what failed, what is parked and what is waiting for later."""
    owed_again = {"wanted": job.wanted + 1, "owed_since": func.now()}
    connection.execute(update(jobs).where(job.failures > 0, ~is_owed).values(owed_again))
    return make_due(connection, or_(job.failures > 0, is_parked, job.due_at > func.now()))


def _after(seconds: float) -> ColumnElement[Any]:
    return func.now() + timedelta(seconds=seconds)
