import json

from backbrief.admin.forget import forget
from backbrief.context import open_archive
from backbrief.ledger.queries import sessions
from backbrief.ledger.rules import rule_for
from backbrief.memory import decisions
from backbrief.memory.recall import recall
from tests.support.archive import column, id_of
from tests.support.memory import Teacher, inbox
from tests.support.projects import PUSHED, projects_of, pushed, worked

UTC_FACT = "The parser reads dates as UTC."


def test_a_merge_lasts_for_later_sessions_of_either_folder_or_remote(store, run):
    blog = PUSHED.replace("shop", "blog")
    before = [pushed("/home/a/shop"), pushed("/home/a/blog", blog), worked("/home/a/notes")]
    store(*before)
    [blog_id] = column("SELECT id FROM projects WHERE name = 'blog'")

    assert run("projects", "merge", "blog", "shop")[0] == 0
    assert "one project, shop, with 3 sessions" in run("projects", "merge", "SHOP", "notes")[1]
    later = [pushed("/home/b/anywhere", blog), worked("/home/a/notes/drafts"), worked("/home/a/blog")]
    store(*later, pushed("/home/a/notes", PUSHED.replace("shop", "wiki")))

    assert set(projects_of(*before, *later)) == {"shop"}
    for name in ("blog", "github.com/acme/blog", blog_id, "notes"):
        assert len(json.loads(run("sessions", "--project", name, "--json")[1])) == 7


def test_two_folders_take_the_seconds_name_and_any_remote_that_either_shows_later(store, run):
    both = [worked("/home/a/alpha"), worked("/home/a/omega")]
    store(*both)

    run("projects", "merge", "alpha", "omega")
    assert projects_of(*both) == ["omega"] * 2
    store(pushed("/home/a/alpha"))
    assert projects_of(*both) == ["shop"] * 2


def test_a_merge_carries_memory_and_rejections(archive, provider, tmp_path, run):
    teacher = Teacher(provider, tmp_path)
    teacher.store(teacher.transcript("/home/a/shop"))
    teacher.store(teacher.transcript("/home/a/copy"))
    gone = teacher.teach(UTC_FACT, transcript=teacher.transcript("/home/a/copy"))
    teacher.teach("Invoices round half up.", transcript=teacher.transcript("/home/a/copy"))
    for fact in inbox():
        decisions.reject(archive, fact["id"])
    forget(archive, gone.session_id)
    decisions.add(archive, "Releases need a signed tag.", project="copy")

    run("projects", "merge", "copy", "shop")
    teacher.teach(UTC_FACT, "Invoices round half up.", transcript=teacher.transcript("/home/a/shop"))

    assert inbox() == []
    assert [each["project"] for each in recall(archive, "signed tag", project="shop")] == ["shop"]


def test_a_merge_leaves_in_the_inbox_once_what_neither_project_has_decided(archive, provider, tmp_path, run):
    approved, rejected = "Releases need a signed tag.", "Invoices round half up."
    teacher = Teacher(provider, tmp_path)
    for folder in ("/home/a/shop", "/home/a/copy"):
        teacher.teach(UTC_FACT, approved, rejected, transcript=teacher.transcript(folder))
    ids = {(fact["project"], fact["claim"]): fact["id"] for fact in inbox()}
    decisions.promote(archive, ids["shop", approved])
    decisions.reject(archive, ids["copy", rejected])

    run("projects", "merge", "copy", "shop")

    assert [fact["id"] for fact in inbox()] == [ids["shop", UTC_FACT]]
    assert column("SELECT count(*) FROM fact_sightings GROUP BY fact_id") == [2, 2, 2]


def test_a_rule_for_the_merged_project_covers_the_whole(store, run, configure):
    kept = store(pushed("/home/a/shop"), pushed("/home/a/other", PUSHED.replace("shop", "secret")))
    configure({"projects": {"github.com/acme/secret": {"localOnly": True}}})

    def is_local_only():
        with open_archive().engine.connect() as connection:
            return rule_for(open_archive(), connection, sessions.get(connection, id_of(kept))).local_only

    assert not is_local_only()
    run("projects", "merge", "secret", "shop")
    assert is_local_only()


def test_a_name_that_fits_no_project_or_two_merges_nothing(store, run):
    store(worked("/home/a/web"), worked("/home/b/web"), worked("/home/a/shop"))

    assert run("projects", "merge", "nowhere", "shop")[0] == 2
    code, _, said = run("projects", "merge", "web", "shop")

    assert (code, "a/web, b/web" in said) == (1, True)
    assert len(json.loads(run("projects", "--json")[1])) == 3
