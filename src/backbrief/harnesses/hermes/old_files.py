"""Reads the files of older Hermes releases: `session_<id>.json`, and the gateway's `<id>.jsonl`. Both get rewritten."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from backbrief.harnesses.files import Record, Sample, read_document, read_records
from backbrief.harnesses.hermes.conversation import HermesConversation, mode_of
from backbrief.harnesses.hermes.copies import CopyFinder
from backbrief.harnesses.hermes.database import FILE_NAME, holds_session
from backbrief.harnesses.sqlite import LockedDatabaseError
from backbrief.harnesses.values import as_name, as_record, as_records, as_time
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor, Item, PassedOver, SessionInfo


def is_old_file(sample: Sample) -> bool:
    if _meta_line(sample) or (sample.records and all(map(_is_logged_message, sample.records))):
        return True
    return sample.document.keys() >= {"session_id", "session_start", "messages"}


def read_old_file(path: Path) -> Iterator[Item]:
    rows: Iterable[Record | PassedOver]
    if path.suffix.lower() == ".json":
        header = as_record(read_document(path))
        rows = as_records(header.get("messages"))
    else:
        header, rows = _meta_line(Sample(path)), read_records(path, Cursor())
    session_id = as_name(header.get("session_id")) or path.stem.removeprefix("session_")
    if _is_in_database(path.absolute().parent.parent / FILE_NAME, session_id):
        return
    mode = "cron" if session_id.startswith("cron_") else mode_of(header.get("platform"))
    subagent = header.get("platform") == "subagent"
    yield SessionInfo(
        native_id=session_id,
        subagent=subagent,
        cwd=as_name(as_record(header.get("model_config")).get("cwd")),
        mode=mode,
        opened_at=as_time(header.get("session_start")),
        closed_at=as_time(header.get("last_updated")),
    )
    yield from HermesConversation(CopyFinder(), typed=not subagent and mode != "cron").read(rows)


def _meta_line(sample: Sample) -> Record:
    return next((record for record in sample.records if record.get("role") == "session_meta"), {})


def _is_logged_message(record: Record) -> bool:
    return record.keys() >= {"role", "content"} and isinstance(record.get("timestamp"), str) and "type" not in record


def _is_in_database(database: Path, session_id: str) -> bool:
    try:
        return database.is_file() and holds_session(database, session_id)
    except LockedDatabaseError as error:
        raise LockedDatabaseError(f"must wait for {FILE_NAME}, which {error}") from error
    except UnreadableSourceError:
        return False  # with the database damaged, the file may be all that is left
