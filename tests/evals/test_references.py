"""The built-in cases, and a person's own files, with no model and no services."""

import json
import re
import subprocess
import sys

import pytest

from backbrief.core.evals import grading
from backbrief.core.evals.cases import GOLDEN, load_cases
from backbrief.core.redact import Redactor
from backbrief.core.summary.checks import CHECKS, check_answer
from backbrief.harnesses.eval_cases.reader import read_case
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.eval_case import Case
from backbrief.schemas.summary import Outcome
from tests.evals.cases import EXPECT, PARTS, case, invoke, saved
from tests.support.archive import answer
from tests.support.cli import backbrief


def graded(path):
    return json.loads(invoke("--references", path, "--json").stdout)["cases"]


def faults(folder, **changes):
    [result] = graded(saved(folder, case(**changes)))
    return [fault["check"] for fault in result["grade"]["faults"]]


def test_the_references_pass_without_importing_a_service(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "backbrief", "summarize-eval", "--references", "--min", "0.8"]
    result = subprocess.run([*command, "--out", tmp_path / "report.md"], capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout
    assert "backbrief.core.evals.grading" in result.stderr
    assert not re.search(r"\| +(backbrief\.(services|store)|sqlalchemy|psycopg|celery|redis|httpx)\b", result.stderr)
    assert "| cheerful-failure | 1.00 | 1.00 | 1.00 | passed |" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize("broken", CHECKS)
def test_breaking_any_one_check_fails_the_references(broken, monkeypatch):
    monkeypatch.setattr(grading, "check_answer", lambda *a: [each for each in check_answer(*a) if each.check != broken])

    result = invoke("--references", "--min", "0.8")

    assert result.exit_code == 1
    assert f"does not trip {broken}" in str(result.exception)


def test_the_golden_cases_are_varied_complete_and_marked_as_model_written():
    cases = load_cases()

    assert len(cases) >= 20
    assert len({each.harness for each in cases}) >= 8
    assert {each.reference.outcome for each in cases} == set(Outcome)
    assert all(each.expect.must_mention and each.expect.must_not_mention for each in cases)
    assert all(None not in (each.expect.files_edited, each.expect.cards) for each in cases)
    for text in (path.read_text(encoding="utf-8") for path in GOLDEN.iterdir()):
        assert text.startswith("# Invented and model-written.")
        assert Redactor().kinds_in(text.replace("{invented key}", "")) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(case(), indent=1).replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.JSON", json.dumps([case()]).encode("utf-16")),
        ("a.json", json.dumps({"cases": [case(expect=EXPECT | {"outcome": " Finished"})]}).encode()),
        ("a.jsonl", b"\n" + json.dumps(case(minScore="0.9", title="ignored")).encode() + b"\r\n\n"),
        (
            "a.json",
            json.dumps(case()).replace("mustMention", "must_mention").replace("tool_call", "Tool-Call").encode(),
        ),
        ("a.json", json.dumps(case(expect=EXPECT | {"mustMention": ["UTC"], "cards": "orc-12"})).encode()),
        ("a.json", json.dumps(case(reference=answer())).encode()),
        ("a.json", json.dumps(case(reference={"done": ["parser.py reads UTC"], "openItems": None})).encode()),
        ("a.json", json.dumps(case(reference="Done:\n- parser.py reads UTC\nOutcome: Finished.")).encode()),
    ],
    ids=range(9),
)
def test_a_case_reads_the_same_however_it_was_written(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "._a.json").write_bytes(b"\0\5")

    assert [(each["case"], each["score"], each["passed"]) for each in graded(tmp_path)] == [("parser", 1, True)]


@pytest.mark.parametrize(
    ("tool", "text", "path"),
    [
        ("Edit", '{"file_path": "src/a.py", "old_string": "x"}', "src/a.py"),
        ("write_file", {"path": "src/a.py"}, "src/a.py"),
        ("Edit", "src/a.py: replace the loop", "src/a.py"),
        ("Edit", "file_path=src/a.py old=b.py", "src/a.py"),
        ("Write", "docs/Release notes.md", "docs/Release notes.md"),
        ("Write", "Makefile", "Makefile"),
        ("apply_patch", "*** Begin Patch\n*** Add File: src/a.py\n+x\n*** End Patch", "src/a.py"),
    ],
)
def test_an_edit_is_known_from_its_arguments_or_its_path_even_with_no_result(tool, text, path):
    parts = [PARTS[0], {"step": "tool_call", "toolName": tool, "text": text}, *PARTS[1:3]]

    assert read_case(Case(id="a", parts=parts), str).touched(None).files_edited == [path]


def test_results_find_their_calls_by_name_or_by_order():
    calls = [
        {"step": "tool_call", "toolName": "terminal", "text": '{"command": "pytest"}'},
        {"step": "tool_call", "text": "ruff check"},
        {"step": "tool_call", "toolName": "Edit", "text": "a.py"},
    ]
    results = [
        {"step": "tool_result", "toolName": "edit", "isError": True},
        {"step": "tool_result", "isError": True},
        {"step": "tool_result"},
    ]
    transcript = read_case(Case(id="a", parts=calls + results), str)
    commands = transcript.model_input(str, max_input_chars=9000, max_segments=1).evidence.commands

    assert [(each.command, each.status) for each in commands] == [("pytest", "failed"), ("ruff check", "passed")]
    assert transcript.touched(None).files_edited == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"reference": "parser.py reads UTC, as src/zones.py does."}, ["invented_path"]),
        ({"reference": "Rewrote parser.py."}, ["must_mention", "must_not_mention"]),
        ({"reference": "parser.py reads UTC.\nOutcome: blocked"}, ["outcome"]),
        ({"expect": EXPECT | {"filesEdited": [], "cards": ["ORC-12", "ORC-13"]}}, ["files_edited", "tickets"]),
        ({"expect": EXPECT | {"filesEdited": ["rser.py"]}}, ["files_edited"]),
    ],
)
def test_a_plain_reference_is_held_to_the_checks_and_the_expectations(changes, expected, tmp_path):
    assert faults(tmp_path, **changes) == expected
    assert invoke("--references", "--golden", tmp_path).exit_code == 1


def test_a_known_bad_summary_that_clears_the_bar_fails_the_run(tmp_path):
    path = saved(tmp_path, case(bad=[{"trips": "em_dash", "nextStep": "Ship it — soon."}]))

    assert "trips em_dash, yet scores 0.88" in str(invoke("--references", path).exception)


def test_a_case_with_no_reference_is_shown_as_skipped(tmp_path):
    results = graded(saved(tmp_path, case(), case(id="bare", reference=None)))

    assert [(each["status"], each["note"]) for each in results] == [
        ("scored", None),
        ("skipped", "it has no reference"),
    ]


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([case(), case(id="b", parts=[PARTS[0], {"step": "thought"}])], "case 2: parts[1].step: Input should be"),
        ([case(expect={"outcome": "great"})], "expect.outcome[0]: Input should be 'finished'"),
        ([case(expect={"mustMentoin": []})], "expect.mustMentoin: unknown key"),
        ([case(expect={"mustMention": [[" "]]})], "expect.mustMention[0][0]"),
        ([case(parts=[{"step": "prompt", "content": "Hello"}])], "parts[0]: a prompt needs its text"),
        ([case(minScore=80)], "minScore: Input should be less than or equal to 1"),
        ([case(bad=[{"trips": "typo"}])], "bad[0].trips: must be one of missing_ref"),
        ([case(parts=[{"repeat": 200_000, "parts": PARTS}])], "has over 200,000 parts"),
        ([case(), case()], "id: parser is also the id"),
        (["text"], "a case is an object"),
    ],
)
def test_an_error_names_the_file_and_the_field(cases, message, tmp_path):
    with pytest.raises(BackbriefError, match=rf"cases\.json.*{re.escape(message)}"):
        load_cases(saved(tmp_path, *cases))


def test_a_missing_folder_an_empty_one_and_bad_usage_have_their_exit_codes(tmp_path):
    assert backbrief("summarize-eval", "--references", tmp_path / "absent").returncode == 2
    assert backbrief("summarize-eval", "--references", tmp_path).returncode == 3
    assert "--references does not go with --judge" in invoke("--references", "--judge").stderr
    assert "Choose one of" in invoke().stderr


def test_the_short_form_of_a_part_may_be_in_any_letter_case(tmp_path):
    (tmp_path / "typed.toml").write_text(
        'Parts = [{Prompt = "Mend it."}, {ToolName = "Bash", Text = "ls", Result = "a.py"}, {RESPONSE = "Done."}]'
    )

    [typed] = load_cases(tmp_path)

    steps = [(part.step, part.text) for part in typed.parts]
    assert steps == [("prompt", "Mend it."), ("tool_call", "ls"), ("response", "Done.")]
