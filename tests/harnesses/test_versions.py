"""A stored session is read again only when its reader's version rises, so no reader may change without that."""

from dataclasses import replace

import pytest

from backbrief.harnesses.registry import all_harnesses
from tests.fuzz import specimens
from tests.support.reader_versions import current, how_to_record, recorded, unversioned_change


@pytest.mark.parametrize("name", all_harnesses())
def test_a_reader_gives_what_was_recorded_for_its_version(name, tmp_path):
    assert name in specimens.HARNESSES, f"Add invented transcripts of this harness to tests/fuzz/seeds/{name}.jsonl."
    before, now = recorded(name), current(name, tmp_path / "seed")

    if complaint := unversioned_change(name, before, now):
        pytest.fail(complaint)
    assert now == before, f"The version or the seeds of {name} have changed: {how_to_record(name)}"


@pytest.mark.parametrize(("raised_by", "is_refused"), [(0, True), (1, False)])
def test_a_reader_that_drops_an_item_must_raise_its_version(raised_by, is_refused, tmp_path, monkeypatch):
    amp = all_harnesses()["amp"]
    changed = replace(amp, version=amp.version + raised_by, read=lambda *place: list(amp.read(*place))[:-1])
    monkeypatch.setitem(all_harnesses(), "amp", changed)

    assert bool(unversioned_change("amp", recorded("amp"), current("amp", tmp_path / "seed"))) is is_refused
