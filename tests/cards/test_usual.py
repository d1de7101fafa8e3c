from datetime import timedelta

import pytest

from backbrief.cards.from_file import card_from_file
from backbrief.ledger.filters import Filters
from backbrief.sessions.listing import list_sessions, summarized_card
from tests.support.archive import id_of, import_files
from tests.support.claude_code import START, Transcript


def mended_with(command, day, **options):
    session = Transcript(start=START + timedelta(days=day), **options).prompt("Mend the ladder").edit("ladder.py")
    return session.shell(command, "3 passed in 0.1s").reply("Mended.")


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_a_session_is_held_to_its_project_whatever_the_order_of_import(archive, tmp_path, order):
    narrow = mended_with("pytest tests/unit", 1)
    files = [each.write(tmp_path) for each in (mended_with("pytest", 0), narrow, mended_with("pytest -q", 2))]
    for place in order:
        import_files(files[place])

    card = summarized_card(archive, str(id_of(narrow)))
    listed = list_sessions(archive, Filters(), None)
    assert [each.verification.state for each in listed] == ["tested", "partly_tested", "tested"]
    assert card.verification == card.turns[0].verification == listed[1].verification
    assert card.verification.reason.endswith("Not run: `pytest`.")
    assert card_from_file(files[1], archive.config).card.verification.state == "tested"


def test_only_the_same_projects_sessions_of_that_time_count(archive, tmp_path):
    early, late = mended_with("pytest tests/unit", 21), mended_with("pytest tests/unit", 50)
    habits = [mended_with("pytest" if day < 21 else "pytest tests/unit", day) for day in (*range(21), *range(30, 45))]
    elsewhere = [mended_with("pytest", 49, cwd="/home/dev/meadow") for _ in range(8)]
    import_files(*(each.write(tmp_path) for each in (early, late, *habits, *elsewhere)))
    states = [summarized_card(archive, str(id_of(each))).verification.state for each in (early, late)]
    assert states == ["partly_tested", "tested"]
