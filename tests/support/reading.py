"""Reads transcripts as an import would, with no services."""

import json
from dataclasses import asdict

from backbrief.core.entries import load_sessions
from backbrief.harnesses.incremental import read_batches, starting_point
from backbrief.harnesses.registry import recognise
from backbrief.schemas.event import Cursor


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_sessions(path):
    harness = recognise(path)
    assert harness is not None, f"{path.name} was not recognised"
    return load_sessions(read_batches(path, harness, starting_point(path, harness, None), str))


def read_in_pieces(path, pieces=10):
    """Regrows a scratch file in pieces cut anywhere, reading after each with a cursor that went through JSON."""
    harness, data = recognise(path), path.read_bytes()
    cursor, batches = None, []
    for piece in range(1, pieces + 1):
        path.write_bytes(data[: len(data) * piece // pieces])
        cursor = starting_point(path, harness, cursor)
        batches += read_batches(path, harness, cursor, str)
        cursor = Cursor(**json.loads(json.dumps(asdict(cursor))))
    return load_sessions(batches)
