"""Takes a session's commits for a sign of whose it is, which is all that an imported copy has to go by."""

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import distinct_on

from backbrief.context import Archive
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.commits import Ground
from backbrief.store.locks import again_after_deadlock
from backbrief.store.tables.commits import commit_links, commits
from backbrief.store.tables.ledger import sessions


@again_after_deadlock
def store_authors(archive: Archive) -> None:
    """Gives each session, and its subagents, the most frequent author of its commits. Shared files prove too little."""
    link, author = commit_links.c, commits.c.author
    firm = select(link.session_id.label("id"), author).join_from(commit_links, commits)
    firm = firm.where(link.ground != Ground.FILES, author != "").group_by(link.session_id, author)
    top = firm.ext(distinct_on(link.session_id)).order_by(link.session_id, func.count().desc(), author).subquery()
    found, child = select(top).cte("found", recursive=True), sessions.alias("child").c
    found = found.union(select(child.id, found.c.author).join(found, child.subagent & (child.parent_id == found.c.id)))
    changed = (
        select(session.id, found.c.author)
        .outerjoin(found, found.c.id == session.id)
        .where(session.commit_author.is_distinct_from(found.c.author))
        .order_by(session.id)
        .with_for_update(key_share=True, of=sessions)
        .subquery()
    )
    with archive.engine.begin() as connection:
        connection.execute(update(sessions).where(session.id == changed.c.id).values(commit_author=changed.c.author))
