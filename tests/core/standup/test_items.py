from uuid import uuid4

import pytest

from backbrief.core.standup.items import ItemDecision, decisions_on, items_of
from backbrief.schemas.summary import Claim

SESSION = uuid4()
ZONE, DOCS = ("The ledger stores no zone.", "e8"), ("The parser docs are out of date.", "e8")


def items(*given):
    return items_of(SESSION, [Claim(text=text, refs=refs) for text, *refs in given])


@pytest.mark.parametrize(
    ("before", "after", "left"),
    [
        ([ZONE], [("No zone is stored in the ledger yet.", "e4")], []),
        ([ZONE], [ZONE, DOCS], [1]),
        ([ZONE], [DOCS], [0]),
        ([ZONE], [("The cache stores no zone.", "e40")], [0]),
        ([ZONE, DOCS], [("Update the parser docs.", "e8"), ("The ledger still keeps no zone.", "e8")], [0]),
        ([("The staging deploy is blocked.", "e8")], [("The production deploy is blocked.", "e8")], [0]),
        ([("Pull request 12 awaits a second review.", "e8")], [("Pull request 13 awaits a second review.", "e8")], [0]),
    ],
)
def test_the_first_item_stays_closed_in_like_words_and_takes_no_other_with_it(before, after, left):
    (closed, *siblings), today = items(*before), items(*after)

    decided = decisions_on(today, [ItemDecision(closed, siblings)])

    assert [at for at, item in enumerate(today) if item.id not in decided] == left
