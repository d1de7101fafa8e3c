"""Picks what a card leads with and what it shows of a turn, for its Markdown and its page alike."""

from collections import Counter
from collections.abc import Sequence

from backbrief.core.card import wording
from backbrief.core.card.code_changes import file_name
from backbrief.core.text import counted
from backbrief.schemas.card import AuditedClaim, Card, CardTurn, Quote
from backbrief.schemas.evidence import Check, Delivery, DeliveryKind, Observed

_MOST_FILES = 3


def shipped(deliveries: Sequence[Delivery]) -> list[Delivery]:
    """Returns the deliveries that succeeded, in order. Of the pushes of one branch, only the last."""
    done = {
        (each.kind, each.identifier or (each.kind is not DeliveryKind.PUSH and each.order)): each
        for each in deliveries
        if each.status is Observed.PASSED
    }
    return sorted(done.values(), key=lambda delivery: delivery.order)


def unexplained_failures(card: Card) -> list[Check | Delivery]:
    """Returns what was left failing, but for the runs that the verification or a contradicted claim already cites."""
    cited = {ref for claim in card.claims if claim.is_false and claim.is_alarm for ref in claim.refs + claim.refuted_by}
    verified = cited | set(card.verification.refs)
    return [
        item for item in card.left_failing if (verified if isinstance(item, Check) else cited).isdisjoint(item.refs)
    ]


def alarms_in(turn: CardTurn, claims: Sequence[AuditedClaim]) -> list[AuditedClaim]:
    """Returns the claims in a turn's replies that the evidence does not support, overtaken ones too."""
    replies = turn.reply_refs
    return [claim for claim in claims if claim.is_doubted and claim.refs[0] in replies]


def work_done(turn: CardTurn, card: Card) -> str:
    """Says in brief what a turn did, for `prose` to show. It is empty for one that only replied."""
    parts = [counted(turn.tool_calls, "tool call")] if turn.tool_calls else []
    if turn.files:
        names = [wording.code(name) for name in _short_names(turn.files, card.about.cwd)]
        parts.append(f"changed {wording.listed(names, _MOST_FILES, turn.files_changed)}")
    for kind, count in Counter(delivery.kind for delivery in shipped(turn.within(card.deliveries))).items():
        parts.append(wording.DELIVERED[kind].lower() + (f" {count} times" if count > 1 else ""))
    return "; ".join(parts)


def _short_names(paths: Sequence[str], cwd: str | None) -> list[str]:
    """Returns each file's name, or its path where another has the same name."""
    uses = Counter(map(file_name, paths))
    return [wording.plain_path(path, cwd) if uses[file_name(path)] > 1 else file_name(path) for path in paths]


def replies_in(turn: CardTurn) -> list[Quote]:
    """Returns a turn's last reply. That may only acknowledge a background job, so a fuller one before it comes too."""
    if turn.reply is None:
        return []
    fullest = max(turn.earlier_replies, key=lambda quote: len(quote.text), default=None)
    last = Quote(text=turn.replied, refs=[turn.reply])
    return [fullest, last] if fullest and len(fullest.text) >= len(last.text) else [last]
