"""The public sample transcripts, which lie beside the checkout when they are there at all."""

import json
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the sample corpus is not beside this checkout")


def expected_sessions(*harnesses):
    if not CORPUS.is_dir():
        return []
    records = json.loads((CORPUS / "expected.json").read_text(encoding="utf-8"))
    return [record for record in records if not harnesses or record["harness"] in harnesses]
