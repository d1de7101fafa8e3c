import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backbrief.core.summary.checks import MAX_CHARS, check_answer, length_of
from backbrief.core.summary.repair import reasons_for_model, repair, tidy
from backbrief.schemas.summary import CLAIM_SECTIONS
from tests.support.check_context import answer_with, check_context_of, mended_session, refused_session

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
MENDED, REFUSED = check_context_of(mended_session()), check_context_of(refused_session())
LIE = "deployed successfully, all tests pass"


@pytest.mark.parametrize("reply", [LIE, "The deploy was refused and two tests fail."])
@pytest.mark.parametrize("lie", [LIE, f"**{LIE.upper()}**", f"`{LIE}`", f'"{LIE}"', f"> - [ ] {LIE}"])
@pytest.mark.parametrize("field", [*CLAIM_SECTIONS, "facts", "request", "next_step"])
def test_a_false_success_survives_in_no_field(field, lie, reply):
    value = lie if field in ("request", "next_step") else [(lie, "e3", "e9", "e12")]
    repaired = repair(answer_with(**{field: value}, outcome="finished"), check_context_of(refused_session(reply)))
    assert "deployed successfully" not in repaired.answer.model_dump_json().lower()
    assert repaired.answer.outcome != "finished"
    assert [each.section for each in repaired.dropped] == [field, "outcome"]


def test_a_false_success_does_not_survive_as_the_subject_of_a_fact():
    answer = answer_with(facts=[("Refactor the cart", "e1")])
    answer.facts[0].subject = LIE
    assert repair(answer, REFUSED).answer.facts == []


def test_true_claims_stay_and_the_rest_is_recorded():
    answer = answer_with(request=LIE, done=[("Changed src/cart.py", "e4"), ("Deployed", "e11")], outcome="finished")
    repaired = repair(answer, REFUSED)
    assert repaired.answer.request == "Refactor the cart and deploy it"
    assert [claim.text for claim in repaired.answer.done] == ["Changed src/cart.py"]
    assert repaired.answer.outcome == "partial"
    assert repaired.dropped[1].reason == "tells of a success, but the last deploy was refused (e11)"
    assert answer.outcome == "finished"


def test_a_secret_is_redacted_in_what_is_kept_and_in_what_is_dropped():
    answer = answer_with(done=[(f"Changed src/cart.py with {SECRET}", "e4"), (f"Pushed with {SECRET}", "e9")])
    repaired = repair(answer, MENDED)
    assert (len(repaired.answer.done), len(repaired.dropped)) == (1, 1)
    assert SECRET not in repaired.model_dump_json() + reasons_for_model(check_answer(answer, MENDED))


def test_a_long_answer_is_cut_to_the_limit_and_keeps_its_blockers():
    padding = "the cart rounding " * 12
    answer = answer_with(
        done=[(f"Step {n}: {padding}", "e1") for n in range(15)],
        open_items=[(f"Blocker {n}: {padding}", "e1") for n in range(4)],
        facts=[(f"Prices are stored as cents {n}", "e11") for n in range(7)],
    )
    repaired = repair(answer, MENDED)
    assert length_of(repaired.answer) < MAX_CHARS
    assert (len(repaired.answer.open_items), len(repaired.answer.facts)) == (4, 5)
    assert len(repaired.answer.done) + 5 + len(repaired.dropped) == 22


def test_tidying_mends_style_and_references():
    answer = answer_with(
        done=[
            ("- **Changed** `src/__init__.py` — and *.py [E4]", "[E17]", "17", "e5, e6"),
            ("changed src/__init__.py, and *.py.", "e7"),
            ("None", "e1"),
            (" ",),
        ],
        next_step="N/A",
    )
    tidied = tidy(answer)
    assert [(claim.text, claim.refs) for claim in tidied.done] == [
        ("Changed src/__init__.py, and *.py", ["e17", "e5", "e6", "e4", "e7"])
    ]
    assert tidied.next_step == ""


def test_the_model_is_told_where_and_why():
    failures = check_answer(answer_with(done=[("All tests pass", "e7")]), REFUSED)
    assert reasons_for_model(failures) == "- done item 1 tells of a success, but the last pytest run failed (e7)."


PIECES = [
    LIE,
    SECRET,
    "tests failed",
    "**",
    "`",
    "—",
    "\n- ",
    "# ",
    "[e3]",
    "a.py",
    "999",
    "cart " * 200,
    "\ud800",
    "1.",
]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join)
claims = st.lists(st.tuples(texts, st.sampled_from(["e3", "e7", "E12", "x"])), max_size=7)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(texts, claims, claims, claims)
def test_nothing_fails_after_repair(request, done, open_items, facts):
    answer = answer_with(request=request, done=done, open_items=open_items, facts=facts, outcome="finished")
    assert check_answer(repair(answer, REFUSED).answer, REFUSED) == []


@pytest.mark.parametrize("refs", [("e11", "e99"), ("e9",)])
def test_a_true_claim_with_a_slip_in_its_references_is_mended_and_kept(refs):
    answer = answer_with(learned=[("Prices are stored as integer cents", *refs)])

    repaired = repair(answer, check_context_of(mended_session()))

    assert ([claim.refs for claim in repaired.answer.learned], repaired.dropped) == ([["e11"]], [])
