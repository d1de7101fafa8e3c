"""Writes the stand-up: what needs a person first, then what got done, folded until it fits a screen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sys import maxsize
from uuid import UUID

from backbrief.core.standup.markup import MARKDOWN, SLACK, Markup
from backbrief.core.standup.states import worst_first
from backbrief.core.text import counted
from backbrief.schemas.card import Quote
from backbrief.schemas.standup import FINISHED, UNJUDGED, Digest, DigestSession, Paragraph
from backbrief.schemas.summary import Claim

SCREEN_LINES = 56
_NO_PROJECT = "(no project)"
_MOST_HOSTS = 5


@dataclass(frozen=True)
class _Room:
    """The most that is shown of each."""

    done_details: int = maxsize
    projects: int = maxsize
    by_project: bool = False
    """One line a project, in place of one a session."""
    details: int = maxsize
    troubled: int = maxsize
    claims: int = maxsize


# Finished work gives way first.
_FOLDS = (
    _Room(done_details=3),
    _Room(done_details=0),
    _Room(by_project=True, projects=12),
    _Room(by_project=True, projects=5),
    _Room(by_project=True, projects=5, details=2),
    _Room(by_project=True, projects=3, details=1),
    *(_Room(by_project=True, projects=3, details=0, troubled=most, claims=8) for most in range(36, 11, -4)),
)


def with_texts(digest: Digest, *, fold: bool) -> Digest:
    """Both texts are folded alike. The narrative does not count against the screen."""
    rooms = _FOLDS if fold else (_Room(),)
    bare = digest.model_copy(update={"narrative": []})
    room = next((each for each in rooms if _Page(bare, MARKDOWN, each).text().count("\n") <= SCREEN_LINES), rooms[-1])
    texts = {"markdown": _Page(digest, MARKDOWN, room).text(), "slack": _Page(digest, SLACK, room).text()}
    return digest.model_copy(update=texts)


def span_of(hours: float) -> str:
    if hours < 1:
        return counted(round(hours * 60), "minute")
    return counted(round(hours), "hour") if hours <= 72 else counted(round(hours / 24), "day")


class _Page:
    def __init__(self, digest: Digest, markup: Markup, room: _Room) -> None:
        self._digest, self._markup, self._room = digest, markup, room

    def text(self) -> str:
        digest = self._digest
        sections = {
            "Claims that the evidence contradicts": self._contradictions(),
            "Blocked, failed or open": self._trouble(),
            "Hosts gone silent": self._silence(),
            "Narrative: a model's interpretation": [line for each in digest.narrative for line in self._told(each)],
            "Done": self._by_project([each for each in digest.sessions if each.state == FINISHED], "finished"),
            "Not known to be done": self._unjudged([each for each in digest.sessions if each.state in UNJUDGED]),
            "Coverage": [self._coverage()],
        }
        hours = f"the last {digest.hours:,g} {'hour' if digest.hours == 1 else 'hours'}"
        period = f"since the last one, {span_of(digest.hours)} ago" if digest.since_last else hours
        lines = self._markup.heading(0, f"Stand-up: {period}")
        for title, body in sections.items():
            lines += [*self._markup.heading(1, title), *body] if body else []
        return re.sub("\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"

    def _contradictions(self) -> list[str]:
        sessions = self._digest.sessions
        # Every session's first claim comes before any session's second.
        ranked = [(rank, each, claim) for each in sessions for rank, claim in enumerate(reversed(each.contradicted))]
        shown = sorted(ranked, key=lambda entry: entry[0])[: self._room.claims]
        lines = [
            f"{self._project(each)} {_name(each.id)}: {self._plain(claim.reason, 200)}" for _, each, claim in shown
        ]
        if more := len(ranked) - len(shown) + sum(each.contradicted_left_out for each in sessions):
            lines.append(f"and {counted(more, 'more contradicted claim')}: see `backbrief sessions --unverified`")
        return self._bullets(lines)

    def _trouble(self) -> list[str]:
        troubled = worst_first(self._digest.sessions)
        lines = [line for each in troubled[: self._room.troubled] for line in self._troubled(each)]
        if rest := troubled[self._room.troubled :]:
            items = sum(len(each.open_items) for each in rest)
            with_items = f", with {counted(items, 'open item')}" if items else ""
            more = (
                f"and {counted(len(rest), 'more session')} ({_tally(rest)}){with_items}: see `backbrief digest --all`"
            )
            lines.append(self._markup.bullet(more))
        return lines

    def _troubled(self, session: DigestSession) -> list[str]:
        items = [f"{self._cited(item)} `{item.id}`" for item in session.open_items]
        details = [*items, *map(self._cited, session.concerns)]
        if session.prose and session.prose.next_step:
            details.append(f"Next: {self._plain(session.prose.next_step, 200)}")
        details = [*details, *self._last_words(session)][: self._room.details]
        notes = ["no summary"] if not session.prose else [] if session.prose.current else ["changed since its summary"]
        if (unshown := len(items) - len(details)) > 0:
            notes.append(counted(unshown, "more open item" if details else "open item"))
        line = f"{self._project(session)}, {session.state}: {self._headline(session)}"
        return [self._markup.bullet(line + "".join(f" ({note})" for note in notes)), *self._bullets(details, 1)]

    def _silence(self) -> list[str]:
        hosts = self._digest.silent_hosts
        named = [f"{self._markup.strong(self._plain(host.name, 60))} for {span_of(host.hours)}" for host in hosts]
        named[_MOST_HOSTS:] = [f"and {len(hosts) - _MOST_HOSTS} more"] if len(hosts) > _MOST_HOSTS else []
        return [f"Nothing heard from {', '.join(named)}. Work done there since is missing here."] if hosts else []

    def _told(self, paragraph: Paragraph) -> list[str]:
        day = self._markup.strong(paragraph.day.isoformat())
        if paragraph.reason:
            return [f"{day}: none ({self._plain(paragraph.reason, 300)}).", ""]
        notes = [f"written by {self._plain(paragraph.model or paragraph.provider or '', 80)}"]
        notes += [f"{counted(len(paragraph.dropped), 'sentence')} dropped by the checks"] * bool(paragraph.dropped)
        notes += [f"{counted(paragraph.sessions_left_out, 'session')} left out"] * bool(paragraph.sessions_left_out)
        told = (f"{self._plain(each.text)} {' '.join(map(_name, each.sessions))}" for each in paragraph.sentences)
        return [f"{day} ({'; '.join(notes)}): {' '.join(told)}", ""]

    def _by_project(self, sessions: Sequence[DigestSession], noun: str) -> list[str]:
        groups: dict[str, list[DigestSession]] = defaultdict(list)
        for session in sessions:
            groups[session.project or _NO_PROJECT].append(session)
        if self._room.by_project:
            return self._folded(sorted(groups.values(), key=len, reverse=True), noun)
        lines = []
        for name in sorted(groups, key=str.casefold):
            lines += self._markup.heading(2, self._plain(name, 60))
            for session in groups[name]:
                lines += [self._markup.bullet(self._headline(session)), *self._bullets(self._done(session), 1)]
        return lines

    def _folded(self, groups: Sequence[Sequence[DigestSession]], noun: str) -> list[str]:
        lines = [
            f"{self._project(group[0])}, {len(group)} {noun}{', lately' * (len(group) > 1)}: {self._headline(group[0])}"
            for group in groups[: self._room.projects]
        ]
        if rest := groups[self._room.projects :]:
            lines.append(f"and {sum(map(len, rest)):,} more in {counted(len(rest), 'other project')}")
        return self._bullets(lines)

    def _done(self, session: DigestSession) -> list[str]:
        done, most = session.prose.done if session.prose else [], self._room.done_details
        more = [f"and {len(done) - most} more"] if 0 < most < len(done) else []
        return [*map(self._cited, done[:most]), *more]

    def _unjudged(self, sessions: Sequence[DigestSession]) -> list[str]:
        if sessions and self._room.by_project and self._digest.coverage["ok"] > len(sessions):
            return [f"{counted(len(sessions), 'session')} with no sign of trouble ({_tally(sessions)})."]
        if self._room.by_project:
            return self._by_project(sessions, "with no sign of trouble")
        lines = []
        for each in sessions:
            lines.append(self._markup.bullet(f"{self._project(each)}: {self._headline(each)} ({each.state})"))
            lines += self._bullets([*self._done(each), *self._last_words(each)] if self._room.done_details else [], 1)
        return lines

    def _coverage(self) -> str:
        counts = self._digest.coverage
        words = {"skipped": "too short", "failed": "failed (see `backbrief status`)", "pending": "not yet"}
        rest = "".join(f"; {counts[name]} {text}" for name, text in words.items() if counts[name])
        label = " Summaries are a model's reading." if counts["ok"] else ""
        hosts = counted(len({session.host for session in self._digest.sessions}), "host")
        return f"{counts['ok']} of {counts['sessions']} summarized{rest}. From {hosts}.{label}"

    def _last_words(self, session: DigestSession) -> list[str]:
        reply = None if session.prose else session.final_reply
        return [f"The agent last said: {self._cited(reply)}"] if reply else []

    def _headline(self, session: DigestSession) -> str:
        return f"{self._plain(session.headline, 70 if self._room.by_project else 160)} {_name(session.id)}"

    def _project(self, session: DigestSession) -> str:
        return self._markup.strong(self._plain(session.project or _NO_PROJECT, 40))

    def _cited(self, claim: Claim | Quote) -> str:
        return self._plain(claim.text, 200) + (f" ({self._plain(', '.join(claim.refs), 60)})" if claim.refs else "")

    def _plain(self, text: str, limit: int | None = None) -> str:
        return self._markup.text(text, limit)

    def _bullets(self, lines: Iterable[str], depth: int = 0) -> list[str]:
        return [self._markup.bullet(line, depth) for line in lines]


def _tally(sessions: Sequence[DigestSession]) -> str:
    return ", ".join(f"{state}: {count:,}" for state, count in Counter(each.state for each in sessions).items())


def _name(session_id: UUID) -> str:
    return f"`{str(session_id)[:8]}`"
