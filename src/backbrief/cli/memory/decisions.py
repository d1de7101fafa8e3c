"""A decision on a fact, made in this machine's archive or in the one at BACKBRIEF_URL."""

from typing import Any

from backbrief.cli.connect import is_remote, local_archive
from backbrief.cli.memory.text import Fact
from backbrief.cli.output import settings_with_notice
from backbrief.core.storable import storable_json
from backbrief.schemas.fact import Edit
from backbrief.settings import Settings


def promote(fact: str, edit: Edit | None = None, *, supersedes: str | None = None) -> Fact:
    if is_remote(settings := settings_with_notice()):
        return _send(settings, "promote", (edit or Edit()).model_dump(), fact=fact, supersedes=supersedes)
    from backbrief.memory import decisions

    return decisions.promote(local_archive(settings), fact, edit, supersedes=supersedes)


def reject(fact: str, reason: str | None = None) -> Fact:
    if is_remote(settings := settings_with_notice()):
        return _send(settings, "reject", {"reason": reason}, fact=fact)
    from backbrief.memory import decisions

    return decisions.reject(local_archive(settings), fact, reason)


def retire(fact: str, reason: str | None, *, superseded_by: str | None) -> Fact:
    if is_remote(settings := settings_with_notice()):
        return _send(settings, "retire", {"reason": reason}, fact=fact, superseded_by=superseded_by)
    from backbrief.memory import decisions

    return decisions.retire(local_archive(settings), fact, reason, superseded_by=superseded_by)


def _send(settings: Settings, verb: str, body: dict[str, Any], **arguments: Any) -> Fact:
    from backbrief.client.remote import RemoteArchive

    given = storable_json({key: value for key, value in arguments.items() if value is not None})
    with RemoteArchive(settings) as remote:
        decided: Fact = remote.post_json(f"/api/summaries/facts/{{fact}}/{verb}", given, storable_json(body))
    return decided
