"""Compares readings of a transcript that is read whole each time."""

from tests.support.reading import read_sessions, write_lines


def told(session):
    return [(entry.notice or entry.kind, entry.text) for entry in session.entries]


def identities(session):
    """What the ledger knows each event by."""
    assert len({entry.native_id for entry in session.entries}) == len(session.entries)
    return [(entry.native_id, entry.kind, entry.status, entry.text) for entry in session.entries]


def assert_only_adds_as_it_grows(path, records):
    (whole,) = read_sessions(write_lines(path, records))
    for count in range(1, len(records)):
        (part,) = read_sessions(write_lines(path, records[:count]))
        assert identities(part) == identities(whole)[: len(part.entries)]
