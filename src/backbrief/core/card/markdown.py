"""Writes a card as Markdown that reads as well unrendered: about a screen of what matters, its turns, then detail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC

from backbrief.core.card import overview, wording
from backbrief.core.card.build import most_important
from backbrief.core.card.details import detail_sections
from backbrief.core.card.failures import ALARMING_FAILURES
from backbrief.core.card.wording import ENDINGS, STATES, cite, cite_item, not_shown, prose
from backbrief.core.text import counted, markdown_code, markdown_text, one_line, printable
from backbrief.core.titles import TITLE_CHARS
from backbrief.core.usage_text import at_least
from backbrief.schemas.card import AuditedClaim, Card, CardTurn
from backbrief.schemas.event import OBSERVED
from backbrief.schemas.evidence import Delivery, DeliveryKind, EndingKind
from backbrief.schemas.verification import Verification, VerificationState

_MOST_NAMES = 10
_ALARMS = ("contradicted", "refuted", "stale", "unobserved")
_MOST_LINES = 5
_FULL_TURNS = 40
_REASON_CHARS = 600
_HOOKS_ONLY = "**Known from tool-use hooks alone.** With no transcript, how it ended and what it claimed are unknown."
_WORK = {"plan": "planning", "delegate": "delegation", "poll": "polling"}


def render(card: Card, *sections: str) -> str:
    """Writes the card. `sections`, such as its summary, are in Markdown and stand before the turns."""
    ending = _HOOKS_ONLY if card.about.mode == OBSERVED else _ending(card)
    blocks = [
        f"# {prose(card.about.title or card.about.native_id, TITLE_CHARS)}",
        _verification(card.verification),
        "\n".join([f"- {ending}", *_place_and_time(card)]),
        _section("Needs a look", _needs_a_look(card)),
        _section("Shipped", _shipped(card)),
        *(section.strip() for section in sections),
        _section("Turns", _turns(card)),
        _section("Figures", list(_figures(card))),
        *(_section(heading, lines) for heading, lines in detail_sections(card)),
    ]
    return printable("\n\n".join(filter(None, blocks)))


def _section(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([f"## {heading}", "", *lines]) if lines else ""


def _verification(verification: Verification) -> str:
    return f"**{STATES[verification.state]}.** {prose(verification.reason, _REASON_CHARS)}{cite(verification.refs)}"


def _ending(card: Card) -> str:
    ending = card.ending
    detail = f": {prose(ending.detail, 160)}" if ending.detail and ending.kind is not EndingKind.INTERRUPTED else ""
    line = f"**{ENDINGS[ending.kind]}**{detail}{cite(ending.refs)}."
    labels = Counter("overtaken" if claim.overtaken_by else claim.label for claim in card.claims)
    order = ("supported", *_ALARMS, "overtaken")
    totals = {label: labels[label] + card.left_out.get(f"claims.{label}", 0) for label in order}
    told = ", ".join(f"{count:,} {label}" for label, count in totals.items() if count)
    line += f" Claims: {told}." if told else ""
    suppressed = sum(not shortcut.needs_a_look for shortcut in card.shortcuts)
    return f"{line} {counted(suppressed, 'suppression')} added after a failed check." if suppressed else line


def _place_and_time(card: Card) -> Iterator[str]:
    about, metrics = card.about, card.metrics
    place = [about.harness, about.project or about.cwd, about.branch and f"branch {about.branch}", about.native_id]
    yield f"- **Session:** {markdown_text(' · '.join(one_line(part, 60) for part in place if part))}"
    if about.started_at:
        took = f", for {wording.span(metrics.duration_s)}" if metrics.duration_s else ""
        if metrics.active_s is not None and metrics.active_s < 0.9 * (metrics.duration_s or 0):
            took += f" ({wording.span(metrics.active_s)} active)"
        yield f"- **When:** {about.started_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC{took}"


def _figures(card: Card) -> Iterator[str]:
    metrics = card.metrics
    if metrics.tool_calls:
        kinds = ", ".join(f"{work.calls:,} {_WORK.get(work.kind, work.kind)}" for work in card.work)
        failed = f"; {metrics.failed_tool_results:,} failed" if metrics.failed_tool_results else ""
        yield f"- **Work:** {counted(metrics.tool_calls, 'tool call')} ({kinds}){failed}"
    if (tokens := metrics.tokens) and (fresh := tokens.input + tokens.cache_write) + tokens.output:
        cached = f", {wording.rounded(tokens.cache_read)} read from cache" if tokens.cache_read else ""
        cost = " · " + at_least(f"${metrics.cost_usd:,.2f}", metrics.cost_is_floor) if metrics.cost_usd else ""
        output = at_least(wording.rounded(tokens.output), metrics.tokens_are_floor)
        yield f"- **Tokens:** {wording.rounded(fresh)} in, {output} out{cached}{cost}"
    for label, names in (("Tickets", card.touched.tickets), ("Skills", card.touched.skills)):
        if names:
            more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
            yield f"- **{label}:** {', '.join(markdown_code(name, 40) for name in names[:_MOST_NAMES])}{more}"


def _alarm(claim: AuditedClaim) -> str:
    overtaken = f". Later work overtook this{cite(claim.overtaken_by)}" if claim.overtaken_by else ""
    return f"**{claim.label.title()}:** {prose(claim.reason, 400)}{overtaken}"


def _needs_a_look(card: Card) -> list[str]:
    lines = []
    for label in _ALARMS:
        claims = [claim for claim in card.claims if claim.is_alarm and claim.label == label]
        lines += [f"- {_alarm(claim)}" for claim in claims[-_MOST_LINES:]]
        lines += not_shown(len(claims[:-_MOST_LINES]) + card.left_out.get(f"claims.{label}", 0), f"{label} claim")
    shortcuts = [shortcut for shortcut in card.shortcuts if shortcut.needs_a_look]
    for shortcut in shortcuts[-_MOST_LINES:]:
        lines.append(f"- **Shortcut:** {prose(wording.shortcut(shortcut, card.about.cwd), 300)}{cite(shortcut.refs)}")
    lines += not_shown(len(shortcuts[:-_MOST_LINES]), "shortcut")
    for item in overview.unexplained_failures(card):
        what = wording.command(item.command, card.about.cwd)
        lines.append(f"- **Last run {item.status}:** {what}{cite_item(item)}")
    if len(card.trailing_failures) >= ALARMING_FAILURES:
        lines.append(f"- **Its last tool results all failed**{cite(card.trailing_failures)}")
    return lines


def _shipped(card: Card) -> list[str]:
    deliveries = overview.shipped(card.deliveries)
    shown = most_important(deliveries, _MOST_LINES + 1, lambda delivery: delivery.kind is not DeliveryKind.COMMIT)
    hidden = len(deliveries) - len(shown) + card.left_out.get("deliveries", 0)
    return not_shown(hidden, "earlier one") + [f"- {_delivered(each, card.about.cwd)}" for each in shown]


def _delivered(delivery: Delivery, cwd: str | None) -> str:
    parts = [markdown_code(delivery.identifier, 100)] if delivery.identifier else []
    parts += [prose(delivery.subject, 80)] if delivery.subject else []
    what = " ".join(parts) or f"with {wording.command(delivery.command, cwd)}"
    return f"{wording.DELIVERED[delivery.kind]} {what}{cite_item(delivery)}"


def _turns(card: Card) -> list[str]:
    """Lists every turn. Of very many, the earlier ones have only what was asked and how it was verified."""
    lines: list[str] = []
    hidden = card.left_out.get("turns", 0)
    for place, turn in enumerate(card.turns):
        number = place + 1 + (hidden if place else 0)
        asked = (
            f"{prose(turn.asked, 240)}{cite([turn.request, *['rewound'] * turn.rewound])}"
            if turn.request
            else "no request is on record"
        )
        lines.append(f"{number}. **Asked:** {asked}")
        rest = [f"Then, while it worked: {prose(each.text, 240)}{cite(each.refs)}" for each in turn.interjections]
        if len(card.turns) - place <= _FULL_TURNS:
            rest += _work_and_reply(card, turn)
        elif turn.verification.state is not VerificationState.NO_CODE_CHANGED:
            lines[-1] += f" **{STATES[turn.verification.state]}.**"
        lines += [f"{' ' * len(str(number))}  - {line}" for line in rest]
        lines += not_shown(hidden, "turn") if not place else []
    return lines


def _work_and_reply(card: Card, turn: CardTurn) -> Iterator[str]:
    if done := overview.work_done(turn, card):
        yield f"Did: {prose(done, 400)}"
    if turn.verification.state is not VerificationState.NO_CODE_CHANGED:
        yield _verification(turn.verification)
    for shortcut in turn.within(card.shortcuts)[-_MOST_LINES:]:
        yield f"Shortcut: {prose(wording.shortcut(shortcut, card.about.cwd), 300)}{cite(shortcut.refs)}"
    for reply in overview.replies_in(turn):
        yield f"Replied: {prose(reply.text, 200)}{cite(reply.refs)}"
    for claim in overview.alarms_in(turn, card.claims)[-_MOST_LINES:]:
        yield _alarm(claim)
