"""Writes a card as Markdown that reads as well unrendered, with what matters most at the top."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC

from backbrief.core.card import wording
from backbrief.core.card.build import most_important
from backbrief.core.card.dialogue import asks_something
from backbrief.core.card.failures import ALARMING_FAILURES, last_runs, left_failing
from backbrief.core.card.wording import cite, cite_item, prose
from backbrief.core.shell.check_runs import CLOSING_LINES
from backbrief.core.text import counted, markdown_code, markdown_text, one_line, printable
from backbrief.schemas.card import AuditedClaim, Card, Quote, Verdict
from backbrief.schemas.event import OBSERVED, Operation
from backbrief.schemas.evidence import Change, Check, Delivery, DeliveryKind, EndingKind, Observed, Ran

_MOST_LINES = 10
_MOST_REQUESTS = 6
_MOST_COMMANDS = 8
_MOST_FILES = 12
_REPLY_LINES = 14
_REPLY_WIDTH = 100

ENDINGS = {
    EndingKind.CLEAN: "Ended cleanly",
    EndingKind.INTERRUPTED: "Interrupted",
    EndingKind.USAGE_LIMIT: "Stopped at a usage limit",
    EndingKind.API_ERROR: "Stopped by an API error",
    EndingKind.MID_CALL: "Stops in the middle of a call",
    EndingKind.NO_REPLY: "Stops with no closing reply",
    EndingKind.EMPTY: "Nothing was asked of the agent",
}
_HOOKS_ONLY = "**Known from tool-use hooks alone.** With no transcript, how it ended and what it claimed are unknown."
_LOOKING = re.compile(
    r"(?:cd \S+ && )?(?:ls|pwd|rg|grep|find|head|tail|nl|wc|which|sleep|tree|sed -n|cat(?! ?[<>])"
    r"|git (?:status|log|diff|show))\b"
)
_WORK = {"plan": "planning", "delegate": "delegation", "poll": "polling"}


def render(card: Card) -> str:
    observed = card.about.mode == OBSERVED
    sections = [
        ("Needs a look", _needs_a_look(card)),
        ("Asked", _requests(card)),
        ("Claims that the evidence supports", _supported(card)),
        ("Checks", _checks(card)),
        ("Commits, pushes and deploys", _deliveries(card)),
        ("Files edited", _files(card, card.files, "files")),
        ("Files written from the shell (inferred)", _files(card, card.shell_writes, "shell_writes")),
        ("Commands", _commands(card, with_passed=not observed)),
        ("Subagents", _subagents(card)),
        (_reply_heading(card), _reply(card.final_reply)),
        ("Gaps", [f"- {markdown_text(gap.text)}{cite(gap.refs)}" for gap in card.gaps]),
    ]
    blocks = [f"# {_title(card)}", _HOOKS_ONLY if observed else _ending(card), "\n".join(_overview(card))]
    blocks += ["\n".join([f"## {heading}", "", *lines]) for heading, lines in sections if lines]
    return printable("\n\n".join(blocks))


def _title(card: Card) -> str:
    asked = card.request.text if card.request else ""
    title = card.about.title if card.about.title and asks_something(card.about.title) else asked
    return wording.headline(title, 80) or f"Session {markdown_text(card.about.native_id, 60)}"


def _ending(card: Card) -> str:
    ending = card.ending
    detail = f": {prose(ending.detail, 160)}" if ending.detail and ending.kind is not EndingKind.INTERRUPTED else ""
    line = f"**{ENDINGS[ending.kind]}**{detail}{cite(ending.refs)}."
    verdicts = Counter(claim.verdict for claim in card.claims)
    totals = {verdict: verdicts[verdict] + card.left_out.get(f"claims.{verdict}", 0) for verdict in Verdict}
    told = ", ".join(f"{count:,} {verdict}" for verdict, count in totals.items() if count)
    return f"{line} Claims: {told}." if told else line


def _overview(card: Card) -> Iterator[str]:
    about, metrics = card.about, card.metrics
    place = [about.harness, about.project or about.cwd, about.branch and f"branch {about.branch}", about.native_id]
    yield f"- **Session:** {markdown_text(' · '.join(one_line(part, 60) for part in place if part))}"
    if about.started_at:
        took = f", for {wording.span(metrics.duration_s)}" if metrics.duration_s else ""
        if metrics.active_s is not None and metrics.active_s < 0.9 * (metrics.duration_s or 0):
            took += f" ({wording.span(metrics.active_s)} active)"
        yield f"- **When:** {about.started_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC{took}"
    if metrics.tool_calls:
        kinds = ", ".join(f"{work.calls:,} {_WORK.get(work.kind, work.kind)}" for work in card.work)
        failed = f"; {metrics.failed_tool_results:,} failed" if metrics.failed_tool_results else ""
        yield f"- **Work:** {counted(metrics.tool_calls, 'tool call')} ({kinds}){failed}"
    if (tokens := metrics.tokens) and (fresh := tokens.input + tokens.cache_write) + tokens.output:
        cached = f", {wording.rounded(tokens.cache_read)} read from cache" if tokens.cache_read else ""
        cost = f" · ${metrics.cost_usd:,.2f}" if metrics.cost_usd else ""
        yield f"- **Tokens:** {wording.rounded(fresh)} in, {wording.rounded(tokens.output)} out{cached}{cost}"
    for label, names in (("Tickets", card.touched.tickets), ("Skills", card.touched.skills)):
        if names:
            more = f" and {len(names) - _MOST_LINES:,} more" if len(names) > _MOST_LINES else ""
            yield f"- **{label}:** {', '.join(markdown_code(name, 40) for name in names[:_MOST_LINES])}{more}"


def _needs_a_look(card: Card) -> list[str]:
    lines = []
    for verdict in (Verdict.CONTRADICTED, Verdict.STALE, Verdict.UNOBSERVED):
        claims = _claims(card, verdict)
        shown = claims[-(_MOST_LINES if verdict is Verdict.CONTRADICTED else _MOST_LINES // 2) :]
        lines += [f"- **{verdict.title()}:** {prose(claim.reason, 300)}" for claim in shown]
        lines += _more(len(claims) - len(shown) + card.left_out.get(f"claims.{verdict}", 0), f"{verdict} claim")
    cited = {ref for claim in card.claims if claim.verdict is Verdict.CONTRADICTED for ref in claim.refs}
    for item in [item for item in left_failing(card) if cited.isdisjoint(item.refs)]:
        what = wording.command(item.command, card.about.cwd)
        lines.append(f"- **Last run {item.status}:** {what}{cite_item(item)}")
    if len(card.trailing_failures) >= ALARMING_FAILURES:
        lines.append(f"- **Its last tool results all failed**{cite(card.trailing_failures)}")
    return lines


def _claims(card: Card, verdict: Verdict) -> list[AuditedClaim]:
    return list({claim.reason: claim for claim in card.claims if claim.verdict is verdict}.values())


def _supported(card: Card) -> list[str]:
    claims = _claims(card, Verdict.SUPPORTED)
    shown = most_important(claims, _MOST_LINES // 2, lambda claim: claim.kind != "file")
    hidden = len(claims) - len(shown) + card.left_out.get("claims.supported", 0)
    return [f"- {prose(claim.reason, 300)}" for claim in shown] + _more(hidden, "claim")


def _requests(card: Card) -> list[str]:
    shown = most_important(card.requests, _MOST_REQUESTS, lambda request: request is card.requests[0])
    chars = 400 if len(shown) == 1 else 200
    lines = [f"- {prose(each.text, chars)}{_cite_quote(each)}" for each in shown]
    return lines[:1] + _more(_hidden(card, "requests", shown), "request") + lines[1:]


def _checks(card: Card) -> list[str]:
    standing = {check.order for check in last_runs(card.checks) if not check.ad_hoc}
    shown = most_important(card.checks, _MOST_LINES, lambda check: check.order in standing)
    return _more(_hidden(card, "checks", shown), "other run") + [_check(check, card.about.cwd) for check in shown]


def _check(check: Check, cwd: str | None) -> str:
    figures = wording.counts(check)
    basis = check.basis
    if basis == CLOSING_LINES:
        basis = "" if figures else f"as {CLOSING_LINES} say"
    told = "; ".join(filter(None, (figures, basis)))
    what = wording.command(check.command, cwd)
    return f"- {check.kind.title()} {_status(check)}: {what} · {markdown_text(told)}{cite_item(check)}"


def _deliveries(card: Card) -> list[str]:
    shown = most_important(card.deliveries, _MOST_LINES)
    return _more(_hidden(card, "deliveries", shown), "earlier one") + [_delivery(d, card.about.cwd) for d in shown]


def _delivery(delivery: Delivery, cwd: str | None) -> str:
    parts = [markdown_code(delivery.identifier, 100)] if delivery.identifier else []
    parts += [prose(delivery.subject, 80)] if delivery.subject else []
    if delivery.status is Observed.PASSED:
        verb = {DeliveryKind.COMMIT: "Committed", DeliveryKind.PUSH: "Pushed", DeliveryKind.DEPLOY: "Deployed"}
        what = " ".join(parts) or f"with {wording.command(delivery.command, cwd)}"
        return f"- {verb.get(delivery.kind, 'Opened a pull request')} {what}{cite_item(delivery)}"
    kind = delivery.kind.replace("_", " ").capitalize()
    what = wording.command(delivery.command, cwd)
    return f"- {kind} {_status(delivery)}: {what} · {markdown_text(delivery.basis)}{cite_item(delivery)}"


def _files(card: Card, changes: Sequence[Change], name: str) -> list[str]:
    def relevance(change: Change) -> int:
        is_inside = change.path.startswith(card.about.cwd or "/") or not change.path.startswith("/")
        is_kept = change.operation is not Operation.DELETE
        return is_inside + 2 * (not change.path.startswith("/tmp/")) + is_kept

    shown = most_important(changes, _MOST_FILES if name == "files" else _MOST_FILES // 2, relevance)
    notes = {Operation.CREATE: " created", Operation.DELETE: " deleted", Operation.MODIFY: ""}
    lines = [f"- {wording.path(c.path, card.about.cwd)}{notes[c.operation]}{cite_item(c)}" for c in shown]
    return sorted(lines) + _more(_hidden(card, name, shown), "file")


def _commands(card: Card, *, with_passed: bool) -> list[str]:
    """Lists distinct commands. With no room for all, it keeps those that did not pass and drops mere reads first."""
    latest = {(command.command, command.status): command for command in card.commands}
    distinct = sorted(latest.values(), key=lambda command: command.order)
    listed = [command for command in distinct if with_passed or command.status is not Observed.PASSED]
    shown = most_important(
        listed, _MOST_COMMANDS, lambda c: (c.status is not Observed.PASSED) - 2 * bool(_LOOKING.match(c.command))
    )
    lines = []
    for command in shown:
        basis = "" if command.status is Observed.PASSED else f" · {markdown_text(command.basis)}"
        what = wording.command(command.command, card.about.cwd)
        lines.append(f"- {_status(command)}: {what}{basis}{cite_item(command)}")
    statuses = Counter(command.status for command in card.commands) - Counter(command.status for command in shown)
    rest = "" if "commands" in card.left_out else ", ".join(f"{n:,} {status}" for status, n in statuses.most_common())
    rest = "all passed" if rest and 1 < statuses[Observed.PASSED] == statuses.total() else rest
    return lines + _more(_hidden(card, "commands", shown), "command", rest)


def _subagents(card: Card) -> list[str]:
    shown = most_important(card.subagents, _MOST_LINES)
    lines = []
    for each in shown:
        work = "no transcript here" if each.ending is None else counted(each.tool_calls, "tool call")
        cut_short = each.ending and each.ending is not EndingKind.CLEAN and ENDINGS[each.ending]
        ending = f" · {cut_short}" if cut_short else ""
        lines.append(f"- {prose(each.title or each.native_id, 80)} · {work}{ending}{cite(each.refs[:1])}")
    return lines + _more(_hidden(card, "subagents", shown), "subagent")


def _reply_heading(card: Card) -> str:
    reply = card.final_reply
    earlier = ", from before the last request" if card.last_request_unanswered else ""
    return f"Last reply{earlier}{_cite_quote(reply) if reply else ''}"


def _cite_quote(quote: Quote) -> str:
    return cite([*quote.refs, "rewound"] if quote.rewound else quote.refs)


def _reply(reply: Quote | None) -> list[str]:
    """Quotes a reply as an indented block, in which its own Markdown stays text with no backslashes."""
    if reply is None:
        return []
    lines = [
        piece
        for line in printable(reply.text).splitlines()
        if one_line(line)
        for piece in textwrap.wrap(line, _REPLY_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    ]
    clipped = reply.clipped or len(lines) > _REPLY_LINES
    return [
        f"    {line}" for line in lines[:_REPLY_LINES] + ([f"[… clipped; the rest is in {reply.refs[0]}]"] * clipped)
    ]


def _status(item: Ran) -> str:
    return item.status if item.status is Observed.PASSED else f"**{item.status}**"


def _hidden(card: Card, name: str, shown: Sequence[object]) -> int:
    return len(getattr(card, name)) - len(shown) + card.left_out.get(name, 0)


def _more(count: int, noun: str, detail: str = "") -> list[str]:
    return [f"- … {counted(count, noun)} not shown{f': {detail}' if detail else ''}"] if count else []
