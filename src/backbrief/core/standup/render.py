"""Writes the stand-up: what needs a person first, then what got done, folded until it fits a screen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from sys import maxsize
from uuid import UUID

from backbrief.core.standup.markup import MARKDOWN, SLACK, Markup
from backbrief.core.standup.states import worst_first
from backbrief.core.text import counted
from backbrief.schemas.card import Quote
from backbrief.schemas.standup import FINISHED, UNJUDGED, Digest, DigestSession, Paragraph
from backbrief.schemas.summary import Claim

SCREEN_LINES = 56
SCREEN_COLUMNS = 160
_NO_PROJECT = "(no project)"
_MOST_HOSTS = 5


@dataclass(frozen=True)
class _Limits:
    """The most that is shown of each."""

    done_details: int = maxsize
    """With none, a session has one line and a project no heading."""
    projects: int = maxsize
    by_project: bool = False
    """One line a project, in place of one a session."""
    details: int = maxsize
    troubled: int = maxsize
    claims: int = maxsize


# Finished work gives way first.
_FOLDS = (
    _Limits(done_details=3),
    _Limits(done_details=0),
    _Limits(by_project=True, projects=5),
    _Limits(by_project=True, projects=5, details=2),
    _Limits(by_project=True, projects=3, details=1),
    *(_Limits(by_project=True, projects=3, details=0, troubled=most, claims=8) for most in range(40, 7, -4)),
)


def with_texts(digest: Digest, *, fold: bool) -> Digest:
    """Adds the Markdown and Slack texts, folded alike. The narrative does not count against the screen."""
    limits = _fitting(digest.model_copy(update={"narrative": []})) if fold else _Limits()
    texts = {
        "markdown": _StandupText(digest, MARKDOWN, limits).text(),
        "slack": _StandupText(digest, SLACK, limits).text(),
    }
    return digest.model_copy(update=texts)


def _fitting(digest: Digest) -> _Limits:
    """Finds the first fold that fits, with as many more projects as the lines left over will hold."""

    def fits(limits: _Limits) -> bool:
        lines = _StandupText(digest, MARKDOWN, limits).text().splitlines()
        return len(lines) + sum(len(line) // SCREEN_COLUMNS for line in lines) <= SCREEN_LINES

    limits = next(filter(fits, _FOLDS), _FOLDS[-1])
    projects = min(len({session.project for session in digest.sessions if not session.needs_person}), SCREEN_LINES)
    while limits.projects < projects and fits(wider := replace(limits, projects=limits.projects + 1)):
        limits = wider
    return limits


def span_of(hours: float) -> str:
    if hours < 1:
        return counted(round(hours * 60), "minute")
    return counted(round(hours), "hour") if hours <= 72 else counted(round(hours / 24), "day")


class _StandupText:
    def __init__(self, digest: Digest, markup: Markup, limits: _Limits) -> None:
        self._digest, self._markup, self._limits = digest, markup, limits
        self._hosts = len({session.host for session in digest.sessions})

    def text(self) -> str:
        digest = self._digest
        sections = {
            "Claims that the evidence contradicts": self._contradictions(),
            "Blocked, failed or open": self._trouble(),
            "Hosts gone silent": self._silence(),
            "Narrative: a model's interpretation": [
                line for each in digest.narrative for line in self._paragraph(each)
            ],
            "Done": self._finished([each for each in digest.sessions if each.state == FINISHED]),
            "Not known to be done": self._unjudged([each for each in digest.sessions if each.state in UNJUDGED]),
            "Coverage": [self._coverage()],
        }
        span = span_of(digest.hours)
        exact = span if digest.hours == 1 or digest.hours % 24 == 0 else f"{digest.hours:,g} hours"
        period = f"since the last one, {span} ago" if digest.since_last else f"the last {exact}"
        lines = self._markup.heading(0, f"Stand-up: {period}")
        for title, body in sections.items():
            lines += [*self._markup.heading(1, title), *body] if body else []
        return re.sub("\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"

    def _contradictions(self) -> list[str]:
        sessions = self._digest.sessions
        # Every session's first claim comes before any session's second.
        ranked = [(rank, each, claim) for each in sessions for rank, claim in enumerate(reversed(each.contradicted))]
        shown = sorted(ranked, key=lambda entry: entry[0])[: self._limits.claims]
        lines = [
            f"{self._project(each)} {_name(each.id)}: {self._plain(claim.reason, 200)}" for _, each, claim in shown
        ]
        if more := len(ranked) - len(shown) + sum(each.contradicted_left_out for each in sessions):
            lines.append(f"and {counted(more, 'more contradicted claim')}: see `backbrief sessions --unverified`")
        return self._bullets(lines)

    def _trouble(self) -> list[str]:
        troubled = worst_first(self._digest.sessions)
        lines = [line for each in troubled[: self._limits.troubled] for line in self._troubled(each)]
        if rest := troubled[self._limits.troubled :]:
            items = sum(len(each.open_items) for each in rest)
            with_items = f", with {counted(items, 'open item')}" if items else ""
            more = (
                f"and {counted(len(rest), 'more session')} ({_tally(rest)}){with_items}: see `backbrief digest --all`"
            )
            lines.append(self._markup.bullet(more))
        return lines

    def _troubled(self, session: DigestSession) -> list[str]:
        items = [f"{self._cited(item)} `{item.id}`" for item in session.open_items]
        concerns = list(map(self._cited, session.concerns))
        details = [*items, *concerns]
        if session.prose and session.prose.next_step:
            details.append(f"Next: {self._plain(session.prose.next_step, 200)}")
        details = [*details, *self._last_words(session)][: self._limits.details]
        notes = ["no summary"] if not session.prose else [] if session.prose.current else ["changed since its summary"]
        if (unshown := len(items) - len(details)) > 0:
            notes.append(counted(unshown, "more open item" if details else "open item"))
        if (unshown := min(len(concerns), len(items) + len(concerns) - len(details))) > 0:
            notes.append(f"{unshown} {'more ' * (unshown < len(concerns))}failed or refused")
        host = f" on {self._plain(session.host, 30)}" if self._hosts > 1 else ""
        line = f"{self._project(session)}{host}, {session.state}: {self._headline(session)}{_aside(notes)}"
        return [self._markup.bullet(line), *self._bullets(details, 1)]

    def _silence(self) -> list[str]:
        hosts = self._digest.silent_hosts
        named = [f"{self._markup.strong(self._plain(host.name, 60))} for {span_of(host.hours)}" for host in hosts]
        named[_MOST_HOSTS:] = [f"and {len(hosts) - _MOST_HOSTS} more"] if len(hosts) > _MOST_HOSTS else []
        return [f"Nothing heard from {', '.join(named)}. Work done there since is missing here."] if hosts else []

    def _paragraph(self, paragraph: Paragraph) -> list[str]:
        day = self._markup.strong(paragraph.day.isoformat())
        if paragraph.reason:
            return [f"{day}: none ({self._plain(paragraph.reason, 300)}).", ""]
        notes = [f"written by {self._plain(paragraph.model or paragraph.provider or '', 80)}"]
        notes += [f"{counted(len(paragraph.dropped), 'sentence')} dropped by the checks"] * bool(paragraph.dropped)
        notes += [f"{counted(paragraph.sessions_left_out, 'session')} left out"] * bool(paragraph.sessions_left_out)
        told = (f"{self._plain(each.text)} {' '.join(map(_name, each.sessions))}" for each in paragraph.sentences)
        return [f"{day} ({'; '.join(notes)}): {' '.join(told) or 'nothing is left to show.'}", ""]

    def _finished(self, sessions: Sequence[DigestSession]) -> list[str]:
        if self._limits.by_project:
            return self._folded(sessions, "finished")
        lines = []
        for group in by_project(sessions):
            if not self._limits.done_details:
                lines += self._bullets(self._brief(each, _failures_note([each])) for each in group)
                continue
            lines += self._markup.heading(2, self._plain(group[0].project or _NO_PROJECT, 60))
            for each in group:
                details = [*self._done(each), *map(self._cited, each.concerns)]
                lines += [self._markup.bullet(self._headline(each)), *self._bullets(details, 1)]
        return lines

    def _unjudged(self, sessions: Sequence[DigestSession]) -> list[str]:
        if sessions and self._limits.by_project and self._digest.coverage["ok"] > len(sessions):
            return [f"{counted(len(sessions), 'session')} with no sign of trouble ({_tally(sessions)})."]
        if self._limits.by_project:
            is_any_read = any(each.prose for each in sessions)
            return self._folded(sessions, "with no sign of trouble" if is_any_read else "with no summary")
        lines = []
        for each in chain.from_iterable(by_project(sessions)):
            if not self._limits.done_details:
                lines.append(self._markup.bullet(self._brief(each, f" ({each.state})")))
                continue
            lines.append(self._markup.bullet(f"{self._project(each)}: {self._headline(each)} ({each.state})"))
            lines += self._bullets([*self._done(each), *self._last_words(each)], 1)
        return lines

    def _brief(self, session: DigestSession, aside: str) -> str:
        """On one line, what was asked and the start of what came of it."""
        line = f"{self._project(session)}: {self._plain(session.headline, 56)} {_name(session.id)}{aside}"
        if session.prose:
            return line + "".join(f" → {self._plain(claim.text, 60)}" for claim in session.prose.done[:1])
        return line + (f" → said: {self._plain(session.final_reply.text, 46)}" if session.final_reply else "")

    def _folded(self, sessions: Sequence[DigestSession], noun: str) -> list[str]:
        groups = by_project(sessions)
        lines = [
            f"{self._project(group[0])}, {len(group):,} {noun}{_failures_note(group)}"
            + (", the latest: " if len(group) > 1 else ": ")
            + self._headline(group[0])
            for group in groups[: self._limits.projects]
        ]
        if others := groups[self._limits.projects :]:
            rest = list(chain.from_iterable(others))
            lines.append(f"and {len(rest):,} more in {counted(len(others), 'other project')}{_failures_note(rest)}")
        return self._bullets(lines)

    def _done(self, session: DigestSession) -> list[str]:
        done, most = session.prose.done if session.prose else [], self._limits.done_details
        return [*map(self._cited, done[:most]), *([f"and {len(done) - most} more"] if most < len(done) else [])]

    def _coverage(self) -> str:
        counts = self._digest.coverage
        words = {"skipped": "too short", "failed": "failed (see `backbrief status`)", "pending": "not yet"}
        rest = "".join(f"; {counts[name]} {text}" for name, text in words.items() if counts[name])
        label = " Summaries are a model's reading." if counts["ok"] else ""
        hosts = counted(self._hosts, "host")
        return f"{counts['ok']} of {counts['sessions']} summarized{rest}. From {hosts}.{label}"

    def _last_words(self, session: DigestSession) -> list[str]:
        reply = None if session.prose else session.final_reply
        return [f"The agent last said: {self._cited(reply)}"] if reply else []

    def _headline(self, session: DigestSession) -> str:
        limit = 160 if self._limits.done_details and not self._limits.by_project else 70
        return f"{self._plain(session.headline, limit)} {_name(session.id)}"

    def _project(self, session: DigestSession) -> str:
        return self._markup.strong(self._plain(session.project or _NO_PROJECT, 40))

    def _cited(self, claim: Claim | Quote) -> str:
        return self._plain(claim.text, 200) + (f" ({self._plain(', '.join(claim.refs), 60)})" if claim.refs else "")

    def _plain(self, text: str, limit: int | None = None) -> str:
        return self._markup.text(text, limit)

    def _bullets(self, lines: Iterable[str], depth: int = 0) -> list[str]:
        return [self._markup.bullet(line, depth) for line in lines]


def by_project(sessions: Iterable[DigestSession]) -> list[list[DigestSession]]:
    """Groups sessions by project, the busiest first."""
    groups: dict[str | None, list[DigestSession]] = defaultdict(list)
    for session in sessions:
        groups[session.project].append(session)
    return sorted(groups.values(), key=len, reverse=True)


def _aside(notes: Sequence[str]) -> str:
    return f" ({'; '.join(notes)})" if notes else ""


def _failures_note(sessions: Sequence[DigestSession]) -> str:
    """Counts the failures of finished sessions: a model's `finished` may excuse one, and may not hide it."""
    count = sum(len(session.concerns) for session in sessions)
    return f" ({counted(count, 'failure')} not put right)" if count else ""


def _tally(sessions: Sequence[DigestSession]) -> str:
    return ", ".join(f"{state}: {count:,}" for state, count in Counter(each.state for each in sessions).items())


def _name(session_id: UUID) -> str:
    return f"`{str(session_id)[:8]}`"
