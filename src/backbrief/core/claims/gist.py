"""Reads a short sentence by its gist, where its grammar is none that the other rules know.

"We're back to a fully green test run" names one thing, says something good next to it, and holds nothing that takes it
back. Any word of doubt, failure, time or code-writing leaves the sentence to the stricter rules.
"""

import re
from collections.abc import Iterator

from backbrief.core.claims.lexer import CHECK_WORDS, Lexemes, word_set
from backbrief.core.claims.stance import MODALS, stance_of
from backbrief.core.claims.statement import ClaimScope, Stance, Statement
from backbrief.core.claims.subjects import LINKS
from backbrief.schemas.card import ClaimKind

_LONGEST = 22
_BAD = r"(?:errors?|fail\w+|issues?|problems?|warnings?|violations?|complaints?|findings?|regressions?|red|broken)"
_ENDS = (
    r"(?= [^\w<]|$| (?:now|again|and|throughout|across|on|with|without|after|for|locally|here|too|this|\d+)\b| in \d)"
)
_GOOD = re.compile(
    rf"(?<!\S)(?:(?:no|0|without|free of|nothing) (?:\S+ ){{0,2}}?{_BAD}(?: (?:or|and) {_BAD})?|{_BAD} [:=] (?:0|none)"
    r"|✅|(?:green|clean|successful|passing)(?= (?:\S+ )?(?:run|result|suite|build|state)s?(?: [^\w<]|$| again| now))"
    r"|(?:pass(?:es|ed|ing)|green|clean(?:ly)?|succe\w+|healthy|ok|(?:good|great) shape|all (?:good|clear|fine)"
    r"|output is empty|(?:with|up) (?:nothing|empty)|(?:is|are) (?:now |back )?(?:silent|happy|working)"
    rf"|(?:fix|change|it|everything) work(?:s|ed)){_ENDS})(?!\S)"
)
_OVER = re.compile(rf"\b(?:finished|completed?|done|landed|worked|accepted){_ENDS}")
_TAKES_BACK = re.compile(
    rf"(?<!\S)(?:{_BAD}|fails?|❌|⚠|\?|<quote>|not|no|never|none|nothing|unable|but|except|apart|aside|other|only"
    r"|most\w*|almost|nearly|close|far|some|yet|if|whether|until|once|when|before|earlier|w(?:as|ere) \w+ing|will|would"
    r"|should|could|can|may|might|must|needs?|required|to (?:be|get|make|keep|go|pass)|getting|that|which|where|how"
    r"|old|previous|ready|reject\w+|refus\w+|block\w+|denied|timed|abort\w+|cancel\w+|skip\w+|pending|rolled|instead"
    r"|than|add\w*|wr[io]te\w*|creat\w+|review\w*|looked|read|uses?|returns?|contains?|includes?|each|always)(?!\S)"
)
# All that may stand between the thing and the good word.
_BETWEEN = (LINKS - MODALS) | word_set(
    ", ; ( ) and it they everything the a in to shape state verified confirm confirms confirmed prove proves times row"
    " twice afterwards once more"
)

_IS = r"(?:is|are|been|went|now|has gone)(?: now| all| already| also)*"
_PLACE = r"(?:the )?(?:production|prod|staging)\b"
_REMOTE = r"(?:the )?(?:origin\S*|github|gitlab|remote|upstream)(?= [^\w<]|$| now| branch| after)"
_WORK = r"(?:it|this|everything|changes?|fix|hotfix|patch|update|version|release|work|branch|commits?|v\d[\d.]*)"
_WHEREABOUTS = {
    ClaimKind.DEPLOY: re.compile(
        rf"\b(?:{_WORK} (?:has |have )?{_IS} (?:live|shipped|released|(?:\w+ )?(?:in|on|to) {_PLACE})"
        rf"|(?:we|site|app|service) (?:\w+ ){{0,4}}?{_IS} live|{_WORK} {_IS} (?:serving|taking) (?:\w+ )?traffic"
        rf"|{_PLACE} (?:now )?(?:has|runs|serves|is (?:running|serving|on)) the (?:fix|change|new|latest)(?: \w+)?"
        rf"|(?:shipped|released) (?:the )?{_WORK}|{_WORK} (?:has )?(?:shipped|reached {_PLACE})){_ENDS}"
    ),
    ClaimKind.PUSH: re.compile(
        rf"\b{_WORK} (?:has |have )?(?:(?:{_IS} (?:\w+ |up to date )?(?:on|to)|reached|made it to) {_REMOTE}"
        rf"|{_IS} upstream{_ENDS})|\bupdated the remote branch|\bremote branch (?:is|has been) (?:now )?updated"
    ),
    ClaimKind.PULL_REQUEST: re.compile(r"\bthere is (?:now )?a (?:draft )?pr\b.* <url>"),
}
_TOPICS = dict.fromkeys(word_set("deploy deployment rollout"), ClaimKind.DEPLOY)
_TOPICS |= {"push": ClaimKind.PUSH, "commit": ClaimKind.COMMIT, "linted": ClaimKind.LINT}
_TOPIC_WORDS = CHECK_WORDS.union(_TOPICS, ("type",))
_DELIVERIES = (ClaimKind.DEPLOY, ClaimKind.PUSH, ClaimKind.COMMIT)
_EVERYTHING = re.compile(r"\b(?:(?:re-?)?ran everything|(?:full|whole) run)\b.*\b(?:pass|green)")
# Whatever `_WHEREABOUTS` or `_EVERYTHING` matches holds one of these.
_OTHER_CUE = re.compile(
    "live|shipped|released|prod|staging|traffic|origin|github|gitlab|remote|upstream|<url>|everything| run"
)
_IN_PART = re.compile(r"\b(?:new|these|those|relevant|related|targeted|affected|for)\b|<path>|<code>")


def gist_statements(tokens: Lexemes, text: str) -> Iterator[Statement]:
    if len(tokens) > _LONGEST:
        return
    phrase = tokens.phrase(0, _LONGEST)
    topics = {at: topic for at in tokens.places(_TOPIC_WORDS) if (topic := _topic(tokens, at))}
    if not (topics or _OTHER_CUE.search(phrase)) or _TAKES_BACK.search(_GOOD.sub("", phrase)):
        return
    for kind, whereabouts in _WHEREABOUTS.items():
        if _asserted(tokens, whereabouts.search(phrase)):
            yield Statement(kind, text)
    if not topics and _EVERYTHING.search(phrase) and _asserted(tokens, _GOOD.search(phrase)):
        yield Statement(ClaimKind.TESTS, text, any_check=True)
    if len(kinds := set(topics.values())) != 1:
        return
    kind = kinds.pop()
    cues = [*_GOOD.finditer(phrase), *(_OVER.finditer(phrase) if kind in _DELIVERIES else ())]
    if any(_is_beside(tokens, span, at) for cue in cues if (span := _asserted(tokens, cue)) for at in topics):
        yield Statement(kind, text, scope=ClaimScope.SOME if _IN_PART.search(phrase) else ClaimScope.PLAIN)


def _topic(tokens: Lexemes, at: int) -> ClaimKind | None:
    if tokens.word(at) == "type" and re.match(_BAD, tokens.word(at + 1)):
        return ClaimKind.TYPES
    return tokens[at].check or _TOPICS.get(tokens.word(at))


def _asserted(tokens: Lexemes, cue: re.Match[str] | None) -> range | None:
    """The places of a cue's words, unless they are a plan, a condition or the like."""
    if cue is None:
        return None
    start = len(cue.string[: cue.start()].split())
    span = range(start, start + len(cue[0].split()))
    return span if stance_of(tokens, span.start, span.stop) is Stance.ASSERTED else None


def _is_beside(tokens: Lexemes, cue: range, topic: int) -> bool:
    between = tokens.words(topic + 1, cue.start)
    return topic <= cue.stop and all(word in _BETWEEN or word[0].isdigit() for word in between)
