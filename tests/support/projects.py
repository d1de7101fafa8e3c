"""Sessions in given folders, and the projects that they end up in."""

from tests.support.archive import column, id_of, rows
from tests.support.claude_code import Transcript

PUSHED = "To github.com:acme/shop.git\n   1a2b3c4..5d6e7f8  main -> main"


def worked(cwd, **options):
    return Transcript(cwd, **options).prompt("Tidy up").reply("Done.")


def pushed(cwd, output=PUSHED, **options):
    return worked(cwd, **options).shell("git push", output)


def projects_of(*transcripts):
    names = dict(rows("SELECT s.id, name FROM archive_sessions AS s JOIN projects ON projects.id = project_id"))
    assert dict(rows("SELECT session_id, card #>> '{about,project}' FROM session_cards")) == names
    assert sorted(column("SELECT name FROM projects")) == sorted(set(names.values()))
    return [names[id_of(each)] for each in transcripts]
