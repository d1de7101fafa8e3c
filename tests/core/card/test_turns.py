from backbrief.core.card.markdown import render
from backbrief.schemas.event import Action, Notice, Status
from tests.support.entries import Transcript


def turns_of(session):
    return [(turn.request, turn.reply) for turn in session.card().turns]


def test_a_turn_is_a_request_with_its_work_and_its_closing_reply():
    session = Transcript().prompt("Review the cart").reply("Let me look.").read("cart.py").reply("It rounds down.")
    session.prompt("yes").edit("/srv/shop/cart.py").shell("git commit -am Mend", "[main 3f9a1c2] Mend").reply("Mended.")
    card = session.card()
    assert turns_of(session) == [("e1", "e5"), ("e6", "e11")]
    assert [(turn.files, len(turn.within(card.deliveries)), turn.last_ref) for turn in card.turns] == [
        ([], 0, "e5"),
        (["/srv/shop/cart.py"], 1, "e11"),
    ]


def test_words_typed_during_a_turn_are_shown_in_it():
    session = (
        Transcript().prompt("Mend the cart").shell("ls").prompt("Keep the old name", interjection=True, derived=True)
    )
    card = session.reply("Mended.").card()
    assert (turns_of(session), card.metrics.prompts, card.metrics.interjections) == ([("e1", "e5")], 1, 1)
    assert "Mend the cart (e1)\n   - Then, while it worked: Keep the old name (e4)" in render(card)


def test_an_accepted_plan_ends_a_session_cleanly():
    session = Transcript().prompt("Plan it").shell("ls", exit_code=1).notice(Notice.PLAN_ANSWERED, "Accepted")
    card = session.card()
    assert (card.ending.kind, card.ending.detail, card.trailing_failures) == ("clean", None, [])


def test_continue_resumes_a_turn_that_was_cut_short():
    session = Transcript().prompt("Mend the cart").shell("ls").notice(Notice.USAGE_LIMIT, "Limit reached")
    assert turns_of(session) == [("e1", None)]
    assert turns_of(session.prompt("continue").reply("Mended.")) == [("e1", "e6")]


def test_a_slash_command_opens_a_turn_only_if_the_model_acts_on_it():
    session = Transcript().notice(Notice.SLASH_COMMAND, "/clear").notice(Notice.SLASH_COMMAND, "/tidy").reply("Tidied.")
    assert turns_of(session.notice(Notice.SLASH_COMMAND, "/exit")) == [("e2", "e3")]


def test_work_before_any_request_is_a_turn_without_one():
    assert turns_of(Transcript().shell("ls").prompt("Mend it").reply("Mended.")) == [(None, None), ("e3", "e4")]


def test_a_short_correction_is_the_last_reply_and_the_long_one_is_still_shown():
    session = Transcript().prompt("Mend it").shell("pytest", status=Status.STARTED, call_id="job")
    session.reply("I rounded half up, which should mend it.").result("1 failed", call_id="job", derived=True)
    card = session.reply("Correction: one fails.").card()
    assert (card.final_reply.text, card.turns[0].reply) == ("Correction: one fails.", "e6")
    assert "Replied: I rounded half up" in render(card)


def test_a_turn_quotes_the_prose_of_its_reply():
    reply = "## Findings\n\n| a | b |\n| - | - |\n\n```py\nx = 1\n```\n**Two** totals are wrong."
    assert Transcript().prompt("Review").reply(reply).card().turns[0].replied == "Two totals are wrong."


def test_every_request_of_a_long_conversation_is_shown_after_the_summary():
    session = Transcript()
    for n in range(60):
        session.prompt(f"Change part {n}.").edit(f"/srv/shop/{n}.py")
        session.shell(f"git commit -am 'Part {n}'", f"[main 3f9a1{n:02}] Part {n}").reply("Changed.")
    text = render(session.card(), "## Summary\n\nSixty parts.")
    assert all(f"Change part {n}." in text for n in range(60))
    assert text.splitlines().index("Sixty parts.") < 25


def test_a_pull_request_that_the_harness_also_recorded_is_listed_once():
    address = "https://example.test/shop/shop/pull/12"
    session = Transcript().call("Bash", "gh pr create --fill", Action.SHELL).notice(Notice.PULL_REQUEST, address)
    card = session.result(address, exit_code=0).notice(Notice.PULL_REQUEST, address).card()
    assert [delivery.identifier for delivery in card.deliveries] == [address]
    assert render(card).count(address) == 1


def test_a_turn_tells_two_files_of_one_name_apart():
    session = Transcript().prompt("Mend both").edit("/srv/shop/api/cart.py").edit("/srv/shop/web/cart.py")
    assert "changed `api/cart.py`, `web/cart.py` and `till.py`" in render(session.edit("/srv/shop/api/till.py").card())


def test_a_quoted_reply_has_the_words_of_its_links_and_bold_code():
    card = Transcript().prompt("Plan it").reply("See [the plan](/srv/shop/plan.md) and **`cart.py`**.").card()
    assert card.turns[0].replied == "See the plan and `cart.py`."
