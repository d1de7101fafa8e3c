"""FUZZ_EXAMPLES=300 makes a longer run of it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.archive import column, id_of

_EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "5")


def test_schemathesis_finds_no_server_error_in_any_route(api, summarized, tmp_path):
    document = api.request("GET", "/openapi.json").json()
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    # Without names that exist, nearly every request to these routes would end at its 404.
    known = {"session": id_of(summarized), "fact": column("SELECT id FROM agent_summary_facts")[0]}
    known["summary"] = column("SELECT id FROM agent_summaries")[0]
    dictionaries = "".join(f'[dictionaries.{name}]\nvalues = ["{value}"]\n' for name, value in known.items())
    bindings = "".join(f'"path.{name}" = {{ dictionary = "{name}", probability = 0.6 }}\n' for name in known)
    (tmp_path / "schemathesis.toml").write_text(f"{dictionaries}[parameters]\n{bindings}")

    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--url", api.url, "--no-color"),
            *("--header", f"Authorization: Bearer {api.token('admin')}", "--checks", "not_a_server_error"),
            *("--phases", "fuzzing", "--max-examples", _EXAMPLES, "--seed", "7", "--generation-database", "none"),
            *("--suppress-health-check", "all", "--request-timeout", "60", "--no-shrink"),
        ],
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )

    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert f"Tested: {sum(map(len, document['paths'].values()))}" in result.stdout
