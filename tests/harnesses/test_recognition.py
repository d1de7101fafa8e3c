"""No reader claims a file that is not its harness's."""

import json

import pytest

from backbrief.harnesses.files import Sample
from backbrief.harnesses.registry import all_harnesses
from tests.fuzz import specimens
from tests.support.reading import write_lines
from tests.support.samples import claude_log, droid_session, text


def claimants(path):
    return {name for name, harness in all_harnesses().items() if harness.recognises(Sample(path))}


@pytest.mark.parametrize("name", specimens.HARNESSES)
def test_no_other_reader_claims_a_harnesss_files(name, tmp_path):
    seeds = map(json.loads, [*specimens.invented(name), *specimens.public(name)])

    assert set().union(*(claimants(specimens.write(seed, tmp_path / "seed")) for seed in seeds)) == {name}


INIT = {"type": "system", "subtype": "init", "session_id": "s1", "cwd": "/srv", "model": "m"}


@pytest.mark.parametrize(
    "records",
    [
        pytest.param(
            [INIT | {"apiKeySource": "login"}, *claude_log()[2:]], id="another program's stream of Claude's form"
        ),
        pytest.param(droid_session()[1:], id="Droid's messages without their header"),
        pytest.param([{"role": "user", "content": [text("Hello")]}], id="a chat API's messages"),
        pytest.param(
            [{"type": "message", "role": "user", "content": "Hello", "session_id": "s1"}], id="another stream"
        ),
        pytest.param([{"type": "session.start", "data": {"vscodeVersion": "1.119.0"}}], id="Copilot Chat in VS Code"),
        pytest.param([{"type": "session_start", "id": "s1", "user": 7}], id="analytics"),
    ],
)
def test_no_reader_claims_a_file_that_only_resembles_its_own(records, tmp_path):
    assert claimants(write_lines(tmp_path / "other.jsonl", records)) == set()
