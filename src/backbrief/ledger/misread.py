"""Takes over the Droid and OpenClaw sessions that the first release stored as Pi's."""

from dataclasses import replace

from sqlalchemy import Connection, exists, select, update

from backbrief.ledger.queries import forgetting
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.batch import Batch
from backbrief.store.tables.ledger import sessions

_PI = "pi"


def under_stored_id(connection: Connection, batch: Batch) -> Batch:
    """Returns the batch addressed to the session that it was stored or forgotten as, if there is one.

    That session gets its true harness and native id. It keeps its own id, by which facts and summaries cite it.
    """
    as_pi = replace(batch, harness=_PI, info=replace(batch.info, native_id=batch.info.pi_native_id or ""))
    if forgetting.hold_off_forgetting(connection, [as_pi.session_id]):
        return as_pi
    this = session.id == as_pi.session_id
    # With no reader's version, what the true reader does not find again counts as misread.
    true_names = {"harness": batch.harness, "native_id": batch.info.native_id}
    unread = {"reader_version": 0, "reports_usage": False}
    connection.execute(update(sessions).where(this, session.harness == _PI).values(true_names | unread))
    is_taken_over = exists().where(this, *(session[name] == value for name, value in true_names.items()))
    return as_pi if connection.scalar(select(is_taken_over)) else batch
