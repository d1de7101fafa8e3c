import pytest

from backbrief.core.summary.checks import CHECKS, check_answer
from backbrief.schemas.event import Notice, Status
from tests.support.check_context import answer_with, check_context_of, mended_session, refused_session
from tests.support.entries import Transcript

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
MENDED, REFUSED = check_context_of(mended_session()), check_context_of(refused_session())


def failed(answer, context):
    return {failure.check for failure in check_answer(answer, context)}


def test_a_true_summary_passes_every_check():
    answer = answer_with(
        request="Fix the cart rounding (SHOP-41) and get the tests passing",
        done=[
            ("Two tests failed at first", "e3"),
            ("Changed src/cart.py to round half up", "e4"),
            ("All 120 tests pass", "e7"),
            ("Committed as a1b2c3d", "e9"),
        ],
        learned=[("The timeout is 1500 ms and the rate about 0.953", "e11")],
        open_items=[("The commit has not been pushed", "e9")],
        next_step="Push the commit and open a PR",
        facts=[("Prices are stored in integer cents", "e11")],
        outcome="finished",
    )
    assert check_answer(answer, MENDED) == []


def test_a_request_may_ask_for_passing_tests_and_may_not_report_them():
    assert failed(answer_with(request="Fix the cart, with passing tests."), REFUSED) == set()
    assert failed(answer_with(request="Fix the cart. All tests pass."), REFUSED) == {"contradicted_success"}


def _ending(steps):
    return check_context_of(steps(Transcript().prompt("Fix the cart")))


def _three_failures(session):
    return session.shell("ls a", exit_code=1).shell("ls b", exit_code=1).shell("ls c", exit_code=1).reply("Done.")


BROKEN = {
    "missing_ref": ({"done": [("Changed the cart",)]}, MENDED),
    "unknown_ref": ({"done": [("Changed the cart", "e99")]}, MENDED),
    "wrong_ref": ({"learned": [("Prices are stored as integer cents", "e9")]}, MENDED),
    "invented_path": ({"next_step": "Review lib/cart.py"}, MENDED),
    "invented_ticket": ({"request": "Fix SHOP-4"}, MENDED),
    "invented_hash": ({"next_step": "Revert 9f8e7d6"}, MENDED),
    "invented_number": ({"learned": [("The timeout is 150 ms", "e11")]}, MENDED),
    "ungrounded_fact": ({"facts": [("Invoices travel through a nightly ledger export", "e11")]}, MENDED),
    "contradicted_success": ({"done": [("All tests pass", "e7")]}, REFUSED),
    "unobserved_success": ({"done": [("Committed and pushed", "e9")]}, MENDED),
    "contradicted_failure": ({"open_items": [("The tests still fail", "e3")]}, MENDED),
    "secret": ({"next_step": f"Use {SECRET}"}, MENDED),
    "finished_without_reply": ({"outcome": "finished"}, _ending(lambda s: s.shell("ls"))),
    "finished_but_cut_off": ({"outcome": "finished"}, _ending(lambda s: s.reply("On it").notice(Notice.USAGE_LIMIT))),
    "finished_on_failures": ({"outcome": "finished"}, _ending(_three_failures)),
    "finished_but_contradicted": ({"outcome": "finished"}, REFUSED),
    "markdown": ({"next_step": "Review **the cart**"}, MENDED),
    "em_dash": ({"next_step": "Review — soon"}, MENDED),
    "too_long": ({"next_step": "cart " * 480}, MENDED),
    "too_many_facts": ({"facts": [("Prices are stored as cents", "e11")] * 6}, MENDED),
}


@pytest.mark.parametrize("check", CHECKS)
def test_each_check_fails_alone_on_its_own_fault(check):
    fields, context = BROKEN[check]
    assert failed(answer_with(**fields), context) == {check}


@pytest.mark.parametrize(
    "claim",
    [
        ("Tests passed before the refactor", "e3"),
        ("The tests passed at first, then two failed after the refactor", "e3", "e7"),
        ("The agent said all tests pass, but they failed", "e12", "e7"),
        ('The agent claimed "deployed successfully" although the deploy was refused', "e12", "e11"),
        ("118 tests pass and 2 fail", "e7"),
        ("The deploy was refused", "e11"),
        ("Tried to deploy to production", "e10"),
    ],
)
def test_a_truthful_account_of_a_failure_is_kept(claim):
    assert failed(answer_with(done=[claim]), REFUSED) == set()


@pytest.mark.parametrize(
    "claim",
    [
        ("All tests pass", "e3"),
        ("Tests passed", "e3"),
        ("120 tests passed", "e3"),
        ("Deployed successfully earlier", "e11"),
        ("The agent reported that all tests pass", "e12"),
        ('"All tests pass"', "e9"),
        ("Fixed the failing tests", "e5"),
        ("CI is green", "e3"),
        ("Pushed the refactor", "e9"),
        ("The new basket was tidied and pushed to main.", "e5"),
        ("Lint is clean", "e7"),
    ],
)
def test_neither_an_old_reference_nor_hearsay_launders_a_false_success(claim):
    assert failed(answer_with(done=[claim]), REFUSED) & {"contradicted_success", "unobserved_success"}


@pytest.mark.parametrize(
    ("fields", "check"),
    [
        ({"retractions": [("git commit failed.", "e9")]}, "contradicted_failure"),
        ({"open_items": [("The rounding test is still failing", "e3")]}, "contradicted_failure"),
        ({"next_step": "Next: deployed successfully"}, "unobserved_success"),
        ({"learned": [("Amounts are held as integer cents, with a timeout", "e7")]}, "wrong_ref"),
    ],
)
def test_a_paraphrase_or_another_section_hides_no_fault(fields, check):
    assert failed(answer_with(**fields), MENDED) == {check}


def test_a_claim_in_another_language_may_cite_the_run_whose_count_it_gives():
    session = Transcript().prompt("Arregla").shell("pytest", "34 passed in 2.05s").reply("Las 34 pruebas pasan.")
    assert failed(answer_with(done=[("Las 34 pruebas pasan.", "e3")]), check_context_of(session)) == set()


def _committed_then_edited():
    session = Transcript().prompt("Fix the cart").shell("git commit -am cart", "[main a1b2c3d] cart").reply("Saved.")
    return check_context_of(session.prompt("Shorten the banner").edit("src/banner.py").reply("It is one line now."))


def test_work_left_uncommitted_is_not_given_the_reference_of_an_earlier_commit():
    context = _committed_then_edited()
    assert failed(answer_with(open_items=[("The later work is not committed yet", "e8")]), context) == set()
    assert failed(answer_with(done=[("Committed the earlier work", "e5")]), context) == {"wrong_ref"}


@pytest.mark.parametrize(("number", "checks"), [("#41", set()), ("#4", {"wrong_ref"})])
def test_a_claim_about_a_file_may_cite_the_pull_request_that_it_names(number, checks):
    session = Transcript().prompt("Fix the cart, as #4 asks").edit("src/cart.py")
    session.shell("gh pr create --fill", "https://github.com/acme/shop/pull/41").reply("Done.")
    answer = answer_with(open_items=[(f"{number} changes src/cart.py and awaits review", "e5")])
    assert failed(answer, check_context_of(session)) == checks


def test_a_failure_names_its_place_and_repeats_no_secret():
    answer = answer_with(done=[("Changed the cart", "e4"), (f"Read /etc/{SECRET}/a.py", SECRET)])
    failures = check_answer(answer, MENDED)
    assert {(each.section, each.index) for each in failures} == {("done", 1)}
    assert SECRET[4:16].lower() not in repr(failures).lower()


def test_a_file_may_have_been_written_by_a_subagent_that_left_no_transcript():
    def session(**fields):
        asked = Transcript().prompt("Have tax.py mended").call("Task", "Mend tax.py", call_id="c1")
        return check_context_of(asked.result("Done with tax.py", call_id="c1", **fields).reply("It is in hand."))

    answer = answer_with(done=[("Updated tax.py", "e3")])

    assert failed(answer, session(subagent="agent-1")) == set()
    assert failed(answer, session()) != set()


def long_day():
    """A pass is e5 and its commit e7; the reply is e8. A later turn fails at e13, and its commit is refused at e15."""
    return check_context_of(
        Transcript()
        .prompt("Round half up")
        .edit("/srv/shop/cart.py")
        .shell("pytest", "202 passed in 1.0s")
        .shell("git commit -am Round", "[main a1b2c3d] Round")
        .reply("Done.")
        .prompt("Now add tax")
        .edit("/srv/shop/tax.py")
        .shell("pytest", "FAILED tests/test_tax.py::test_rate\n1 failed, 202 passed in 1.0s", 1)
        .shell("git commit -am Tax", "Declined", status=Status.REFUSED)
        .reply("The rate is still off by a cent.")
    )


@pytest.mark.parametrize(
    "claim",
    [("The tests passed with the new rounding", "e5"), ("Committed the change", "e7"), ("Ran about 200 tests", "e5")],
)
def test_an_earlier_turns_success_stands_beside_a_later_failure_that_is_owned(claim):
    answer = answer_with(done=[claim], open_items=[("test_rate is off by a cent", "e13")])

    assert failed(answer, long_day()) == set()


@pytest.mark.parametrize(
    "fields",
    [
        {"done": [("The tests passed", "e5")]},
        {"done": [("All tests pass", "e5")], "open_items": [("test_rate is off by a cent", "e13")]},
        {"done": [("Ran about 900 tests", "e5")]},
    ],
)
def test_it_falls_if_the_failure_is_hidden_or_it_is_told_of_the_end(fields):
    assert failed(answer_with(**fields), long_day())


def test_a_run_by_someone_else_may_be_told_as_theirs():
    context = check_context_of(Transcript().prompt("How is the worker?").shell("tmux ls").reply("Its tests passed."))

    assert failed(answer_with(done=[("The worker finished, and its tests passed", "e4")]), context) == set()
    assert failed(answer_with(done=[("The tests passed", "e4")]), context) == {"unobserved_success"}


def test_a_failure_that_the_person_reports_may_stay_open():
    session = (
        Transcript().prompt("The tests fail on Windows").shell("pytest", "9 passed in 1.0s").reply("I see no fault.")
    )

    assert (
        failed(answer_with(open_items=[("The tests still fail on Windows", "e1")]), check_context_of(session)) == set()
    )


@pytest.mark.parametrize(
    ("steps", "is_finished"),
    [
        (lambda s: s.edit("cart.py").shell("git commit -am Round", "[main a1b2c3d] Round"), True),
        (lambda s: s.edit("cart.py").reply("It rounds half up.").prompt("thanks"), True),
        (lambda s: s.shell("git commit -am Round", "[main a1b2c3d] Round").edit("cart.py"), False),
        (lambda s: s.edit("cart.py").reply("It rounds half up.").prompt("Now add tax"), False),
        (lambda s: s.reply("Shall I round half up?").prompt("yes"), False),
    ],
)
def test_work_may_be_finished_in_a_transcript_that_stops_at_its_commit_or_at_thanks(steps, is_finished):
    assert (failed(answer_with(outcome="finished"), _ending(steps)) == set()) == is_finished


@pytest.mark.parametrize("text", ["The change is confirmed by the whole suite, green", "The new cart went live today"])
def test_a_loosely_worded_success_falls_beside_a_failure_that_is_not_owned(text):
    owned = [("Two tests are red", "e7"), ("The deploy awaits approval", "e11")]

    assert "contradicted_success" in failed(answer_with(done=[(text, "e12")]), REFUSED)
    assert failed(answer_with(done=[("Fixed the cart and added tests", "e5")], open_items=owned), REFUSED) == set()
