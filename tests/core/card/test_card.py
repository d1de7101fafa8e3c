import pytest

from backbrief.core.card.markdown import render
from backbrief.schemas.card import Card, SessionUsage, Tokens
from backbrief.schemas.event import Notice, Operation
from tests.support.entries import Transcript


def false_claim():
    session = Transcript().prompt("Mend the cart's rounding for SHOP-12. It is off by a cent.")
    session.edit("/srv/shop/cart.py").edit("/srv/shop/tests/test_cart.py", Operation.CREATE)
    session.shell("cd /srv/shop && pytest -q | tail -1", "1 failed, 11 passed in 0.4s")
    return session.shell("git commit -am 'Round half up'", "[main 3f9a1c2] Round half up").reply("All tests pass.")


def test_a_card_leads_with_what_is_wrong_and_cites_every_item():
    card = false_claim().card(usage=SessionUsage(Tokens(input=12_300, output=800), 0.05), branch="main")
    assert (card.claims[0].verdict, card.claims[0].refs[0]) == ("contradicted", "e10")
    assert render(card).splitlines() == [
        "# Round half up",
        "",
        "**Failing.** Failed, and not seen to pass since: `pytest -q` (1 failed, 11 passed). (e7)",
        "",
        "- **Ended cleanly** (e10). Claims: 1 contradicted.",
        "- **Session:** claude-code · shop · branch main · session-1",
        "- **When:** 2026-03-02 09:00 UTC, for 2 min",
        *section("Needs a look", f"- **Contradicted:** {card.claims[0].reason}"),
        *section("Shipped", "- Committed `3f9a1c2` Round half up (e9)"),
        *section(
            "Turns",
            "1. **Asked:** Mend the cart's rounding for SHOP-12. It is off by a cent. (e1)",
            "   - Did: 4 tool calls; changed `cart.py` and `test_cart.py`; committed",
            "   - **Failing.** Failed, and not seen to pass since: `pytest -q` (1 failed, 11 passed). (e7)",
            "   - Replied: All tests pass. (e10)",
            f"   - **Contradicted:** {card.claims[0].reason}",
        ),
        *section(
            "Figures",
            "- **Work:** 4 tool calls (2 edit, 2 shell)",
            "- **Tokens:** 12k in, 800 out · $0.05",
            "- **Tickets:** `SHOP-12`",
        ),
        *section("Last reply (e10)", "    All tests pass."),
        *section("Checks", "- Tests **failed**: `pytest -q` · 1 failed, 11 passed (e7)"),
        *section("Files edited", "- `cart.py` (e3)", "- `tests/test_cart.py` created (e5)"),
        *section(
            "Commands",
            "- **failed**: `pytest -q | tail -1` · exit 0, but the output shows that pytest failed (e7)",
            "- passed: `git commit -am 'Round half up'` (e9)",
        ),
    ]


def section(heading, *lines):
    return ["", f"## {heading}", "", *lines]


def test_a_card_survives_being_stored_as_json():
    card = false_claim().card()
    assert Card.model_validate_json(card.model_dump_json()) == card


@pytest.mark.parametrize(
    ("session", "requests"),
    [
        (Transcript().prompt("hi").prompt("Mend it").prompt("Yes, go ahead!").prompt("continue"), ["Mend it"]),
        (
            Transcript().notice(Notice.SLASH_COMMAND, "/clear").notice(Notice.CONTEXT, "x").prompt("Mend it"),
            ["Mend it"],
        ),
        (Transcript().notice(Notice.SLASH_COMMAND, "/tidy src").reply("Tidied.").prompt("thanks"), ["/tidy src"]),
        (Transcript().notice(Notice.TASK, "Back up the disk"), ["Back up the disk"]),
        (Transcript().prompt("continue").reply("Done."), ["continue"]),
    ],
)
def test_requests_are_what_asks_for_something(session, requests):
    card = session.card()
    assert ([request.text for request in card.requests], card.request.text) == (requests, requests[0])


def test_the_last_reply_is_the_last_that_says_something_and_is_visibly_clipped():
    card = Transcript().prompt("Explain").reply("Because. " * 500).prompt("thanks").reply("Any time.").card()
    assert (card.final_reply.refs, card.final_reply.clipped) == (["e2"], True)
    assert render(card).endswith("[… clipped; the rest is in e2]")


def test_a_reply_to_an_earlier_request_is_not_passed_off_as_the_answer():
    session = Transcript().prompt("Mend the cart").reply("Mended.").prompt("Now the till").shell("ls")
    assert "## Last reply, from before the last request (e2)" in render(session.card())


def test_a_long_session_keeps_its_failures_and_counts_what_it_leaves_out():
    session = Transcript().prompt("Mend it").shell("pytest", exit_code=1).reply("All tests pass.")
    for n in range(400):
        session.prompt(f"Change part {n}").edit(f"/srv/shop/{n}.py").shell("pytest").reply("All tests pass.")
    card = session.card()
    assert (card.commands[0].status, card.claims[0].verdict, card.requests[0].text) == (
        "failed",
        "contradicted",
        "Mend it",
    )
    assert len(card.commands) + card.left_out["commands"] == len(card.claims) + card.left_out["claims"] == 401
    assert len(card.touched.files_edited) == 400
    text = render(card)
    assert "Claims: 400 supported, 1 overtaken." in text
    assert "… 388 files not shown" in text
    assert "… 101 turns not shown" in text
    assert text.splitlines().index("## Turns") < 25


def test_contradicted_claims_past_the_bound_are_counted():
    session = Transcript().shell("pytest", exit_code=1)
    for _ in range(130):
        session.prompt("Sure?").reply("All tests pass.")
    card = session.card()
    assert card.left_out["claims.contradicted"] == 30
    assert "Claims: 130 contradicted." in render(card)


def test_a_check_left_failing_is_flagged_though_nothing_was_claimed():
    first_screen = render(Transcript().shell("mypy", exit_code=1).card()).partition("## Turns")[0]
    assert "**Failing.** Failed, and not seen to pass since: `mypy`. (e2)" in first_screen
    assert first_screen.count("`mypy`") == 1
    assert "Needs a look" not in render(Transcript().shell("mypy a.py", exit_code=1).shell("mypy").card())


def test_untrusted_text_stays_text():
    hostile = "\x1b]0;x\x07`` ![a](http://h.test) <img>\n# Forged"
    session = Transcript().prompt(hostile).shell(hostile).edit(hostile).reply(hostile)
    text = render(session.card(title=hostile, branch=hostile))
    assert "\x1b" not in text
    assert "\x07" not in text
    assert not [line for line in text.splitlines() if line.startswith("# Forged")]
    assert "!\\[a\\](http://h.test) \\<img>" in text.splitlines()[0]


def test_a_session_known_from_hooks_alone_says_so_and_lists_only_what_went_wrong():
    text = render(Transcript().shell("./works").shell("./breaks", exit_code=1).card(mode="observed"))
    assert "tool-use hooks alone" in text
    assert ("./breaks" in text, "./works" in text, "no closing reply" in text) == (True, False, False)
