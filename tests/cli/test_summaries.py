import json
import re
from uuid import uuid4

from tests.support.archive import column, id_of, import_files, parser_fix, rows, summarize
from tests.support.claude_code import Transcript


def test_get_gives_the_stored_summary_in_sections_with_no_further_call(summarized, provider, run):
    [summary_id], calls = column("SELECT id FROM agent_summaries"), len(provider.requests)

    whole = json.loads(run("summaries", "get", summary_id, "--json")[1])

    assert set(whole) == {
        *("id", "summaryType", "sections", "content", "originalMemoryIds", "originalTokenCount"),
        *("compressedTokenCount", "compressionRatio", "model", "createdAt"),
    }
    [file] = whole["sections"].pop("filesTouched")
    assert (file["path"].endswith("parser.py"), file["operation"], file["changes"]) == (
        True,
        "modify",
        "last changed at e4",
    )
    assert whole["sections"] == {
        "objective": "Fix the date parser.",
        "progress": ["Edited parser.py."],
        "currentState": "Outcome: finished. Open: ORC-12 is still open. Next step: Close the ticket.",
        "criticalDetails": ["The ledger stores no zone."],
    }
    assert whole["originalMemoryIds"] == [f"e{seq}" for seq in range(1, 9)]
    source = "".join(column("SELECT text FROM archive_messages"))
    counts = [-(-len(text.encode()) // 3) for text in (source, whole["content"])]
    assert [whole["originalTokenCount"], whole["compressedTokenCount"]] == counts
    assert (whole["compressionRatio"], whole["model"]) == (round(counts[0] / counts[1], 2), "fake-model")
    assert (
        f"{whole['compressionRatio']:.2f}x ({counts[0]} → {counts[1]} tokens)" in run("summaries", "get", summary_id)[1]
    )
    assert len(provider.requests) == calls


def test_a_summary_keeps_its_id_through_a_rebuild_and_its_sources_while_the_session_grows(summarized, run, tmp_path):
    def get(name):
        return json.loads(run("summaries", "get", name, "--json")[1])

    first = get(summarized.session_id[:8])
    rows("DELETE FROM agent_summaries")
    rows("DELETE FROM session_cards")
    summarize(summarized)
    assert get(first["id"].upper()) | {"createdAt": ""} == first | {"createdAt": ""}

    import_files(summarized.prompt("And the docs?").write(tmp_path))
    assert get(first["id"][:8])["originalMemoryIds"] == first["originalMemoryIds"]
    assert "The session has changed since." in get(first["id"])["content"]


def test_context_has_the_five_headings_and_out_saves_the_chosen_form(summarized, run, tmp_path):
    session, file = id_of(summarized), tmp_path / "saved"
    code, markdown, _ = run("summaries", "context", session)

    headings = ["OBJECTIVE", "PROGRESS", "FILES TOUCHED", "CURRENT STATE", "CRITICAL DETAILS"]
    assert (code, re.findall("^## (.*)", markdown, re.M)) == (0, headings)
    assert "parser.py | modify | last changed at e4 |" in markdown
    assert "Type:          coding_session" in run("summaries", "get", session, "--out", file)[1]
    assert json.loads(file.read_text())["content"] == markdown
    run("summaries", "get", session, "--out", file, SUMMARY_OUTPUT_FORMAT=" Markdown")
    assert file.read_text() == markdown
    assert run("summaries", "get", session, "--out", file, SUMMARY_OUTPUT_FORMAT="yaml")[0] == 1
    assert run("summaries", "get", session, "--out", tmp_path / "no" / "folder")[0] == 1


def test_list_takes_a_projects_name_or_id_and_a_limit(summarized, run, tmp_path):
    newer = parser_fix(hours_ago=1)
    import_files(newer.write(tmp_path))
    summarize(newer)
    [project_id] = column("SELECT id FROM projects")

    assert (
        len(re.findall(r"coding_session +\d+\.\d\dx \(\d+ → \d+ tokens\) +8 ", run("summaries", "list", "Orchard")[1]))
        == 2
    )
    _, out, err = run("summaries", "list", project_id, 1, "--json")
    assert ([each["sessionId"] for each in json.loads(out)], "newest 1" in err) == ([str(id_of(newer))], True)


def test_each_way_of_finding_nothing_has_its_exit_code(provider, run, tmp_path):
    short, waiting = Transcript().prompt("Say hello").reply("Hello."), parser_fix()
    import_files(short.write(tmp_path), waiting.write(tmp_path))
    summarize(short)

    for arguments, code, words in (
        (("get", uuid4()), 2, "Summary not found"),
        (("context", id_of(waiting)), 2, "Summary not found"),
        (("list", uuid4()), 2, "Project not found"),
        (("list", "orchard"), 3, "Run `backbrief summarize` first"),
        (("get", id_of(short)), 3, "nothing to show"),
        (("get", "not-an-id"), 1, "Invalid summary id"),
        (("context", "a/b"), 1, "Invalid summary id"),
        (("list", "orchard", "0"), 1, "LIMIT"),
    ):
        found, out, err = run("summaries", *arguments)
        assert (found, out, words in err) == (code, "", True), arguments
