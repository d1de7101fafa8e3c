"""Finds what a sentence says of commits, pushes, deploys and pull requests.

Each of these words has everyday senses too, so a claim needs a subject or an object that belongs to the work.
"""

import re
from collections.abc import Iterator

from backbrief.core.claims.lexer import Lexemes, is_symbol, word_set
from backbrief.core.claims.stance import CLAUSE_BREAKS, MODALS, NEGATIONS, PHRASE_BREAKS, stance_of
from backbrief.core.claims.statement import Stance, Statement
from backbrief.schemas.card import ClaimKind

_VERBS = dict.fromkeys(word_set("committed commited amended"), ClaimKind.COMMIT)
_VERBS |= dict.fromkeys(word_set("pushed force-pushed re-pushed"), ClaimKind.PUSH)
_VERBS |= dict.fromkeys(word_set("deployed redeployed re-deployed shipped released rolled published"), ClaimKind.DEPLOY)
_NOUNS = dict.fromkeys(word_set("deploy deployment deploys redeploy rollout"), ClaimKind.DEPLOY)
_NOUNS |= dict.fromkeys(word_set("pr prs mr"), ClaimKind.PULL_REQUEST)
_NOUNS |= {"commit": ClaimKind.COMMIT, "commits": ClaimKind.COMMIT, "push": ClaimKind.PUSH}
_CUES = frozenset((*_VERBS, *_NOUNS, "live"))
_AUXILIARIES = word_set("is are was were be been being has have had got get gets did do does")
_ADVERBS = word_set("now also just already then all both successfully finally since yet safely still fully first ✅")
_ADVERBS |= word_set("properly correctly completely manually locally cleanly slightly quickly subsequently actually")
_BEFORE_VERB = _AUXILIARIES | _ADVERBS | MODALS | word_set("not never previously earlier accidentally")
_WRITER = word_set("i we agent assistant subagent claude codex")
_WORK = word_set(
    "change changes fix fixes work everything it them this that these those both all nothing branch branches commit"
    " commits tag tags code patch update updates file files edits result refactor feature version release migration"
    " tests docs <code> <path> <quote> repo repository implementation rename bump hotfix"
)
_DEPLOYABLE = word_set("site website app service api build deploy deployment page endpoint worker went gone")
_REMOTES = r"origin|upstream|remote|github|gitlab|main|master|develop|trunk|branch|fork|repo\w*|pr"
_REMOTES += r"|<code>|<url>|\w+/[\w/.-]+"
_LIVE = r"prod|production|staging|preview|live|npm|pypi|crates\.io|vercel|netlify|heroku|fly|cloudflare|cluster"
_OTHER_SENSE = {
    ClaimKind.COMMIT: rf"^to (?!(?:the |a |your )?(?:\S+ )?(?:git|{_REMOTES})(?!\S)|[\w-]+(?<!ing)(?<!ity)$)"
    r"|^by\b|\b(?:transactions?|offsets?|rows?|records?|database|db|memory|frames?)\b",
    ClaimKind.PUSH: r"\b(?:back|onto|into|down|aside|past|beyond|through|stack|queue|array|list|heap|limits?|images?"
    r"|notifications?|events?|messages?|registry|clients?|deadline|button|metrics|by|schema|database)\b",
    ClaimKind.DEPLOY: r"^(?:by|back)\b|\b(?:automatically|whenever|on (?:every|each))\b",
}
# A push to anything but a remote is not git's: "pushed the timeout to 30 seconds".
_ELSEWHERE = re.compile(
    r"\bto (?!trigger|run|start|see|test|update|share|open|get|let|keep)|^(?:for|on|hard|ahead|me)\b"
)
_WENT_WELL = re.compile(
    r"(?:(?:to|of|on|for) (?:the )?\S+ )?(?:(?:is|was|has|have|been|now|also|:|--|→) )*"
    r"(?:(?P<no>(?:did )?not |never )?(?:succeed(?:ed)?|successful|success|complete|completed|done|finished|created"
    r"|made|landed|ok|✅|went (?:through|out|fine|well|smoothly)|worked|live)"
    r"|(?P<bad>failed|rejected|refused|❌))(?!\S)"
)
_JUST_NOW = re.compile(r"|(?:just |right )?now|again|cleanly|today|already|.* (?:moment|minute|second)s? ago")
_KINDS_OF = "new|empty|merge|local|initial|draft|single|separate|github|follow-up"
_MADE = r"(?:opened|created|raised|submitted|filed|made|put up|sent|drafted)"
_BRANCH = r"\bto (?:origin[/ ])?(main|master|develop|(?<=origin/)\S+)(?!\S)"
_MAKING = re.compile(rf"(?:^| )({_MADE}(?: (?:a|an|the|one|\d+|{_KINDS_OF}|no))*)$")
_PULL_REQUEST_IS_UP = re.compile(
    rf"(?:(?:is|was|has|have|been|now|:) )*(?:(?P<no>not )?(?:{_MADE}|open|up|ready|here)(?!\S)(?! by)|(?P<bad>❌))"
)
_BEFORE_NOUN = word_set("the a your new draft git latest")
_BEFORE_LABEL = CLAUSE_BREAKS | word_set("✅ , and")
_HASH = re.compile(r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}")


def delivery_statements(tokens: Lexemes, text: str) -> Iterator[Statement]:
    for at in tokens.places(_CUES):
        word = tokens.word(at)
        kind, stance = _VERBS.get(word) or _NOUNS.get(word), None
        if word in _VERBS:
            stance = _verb(tokens, at, _VERBS[word])
        elif word in _NOUNS:
            stance = _noun(tokens, at, _NOUNS[word])
        elif word == "live":
            kind, stance = ClaimKind.DEPLOY, _live(tokens, at)
        if kind and stance:
            to_live = word == "pushed" and re.match(r"(?:\S+ ){0,3}to prod(?:uction)?\b(?! branch)", _rest(tokens, at))
            yield Statement(ClaimKind.DEPLOY if to_live else kind, text, stance, names=_names(tokens, at, kind))


def _rest(tokens: Lexemes, at: int) -> str:
    words = tokens.words(at + 1, at + 10)
    return " ".join(words[: next((n for n, word in enumerate(words) if word in PHRASE_BREAKS), len(words))])


def verb_start(tokens: Lexemes, at: int) -> int:
    """Where the verb's group begins: at "has" in "has not been built, committed or pushed"."""
    start = tokens.skip(at - 1, _BEFORE_VERB, -1) + 1
    for _ in range(4):
        other = tokens.skip(start - 1, word_set("and or nor ,"), -1)
        if other == start - 1 or not re.search(r"(?:ed|built)$", tokens.word(other)) or start < at - 12:
            break
        wider = tokens.skip(other - 1, _BEFORE_VERB, -1) + 1
        if tokens.word(other) not in _VERBS and not _AUXILIARIES.intersection(tokens.words(wider, other)):
            break
        if _AUXILIARIES.intersection(tokens.words(start, at)) or "not" in tokens.words(start, at):
            break
        start = wider
    return start


def verb_stance(tokens: Lexemes, start: int, at: int) -> Stance | None:
    group = tokens.words(start, at)
    if MODALS.intersection(group) or {"being", "get", "gets"}.intersection(group):
        return None
    stance = stance_of(tokens, start, at + 1, past=not {"is", "are", "has", "have"}.intersection(group))
    if stance is Stance.ASSERTED and NEGATIONS.intersection(group):
        return Stance.DENIED
    if stance is Stance.ASSERTED and ("had" in group or ("already" in group and {"was", "were"} & set(group))):
        return Stance.EARLIER
    return None if stance and stance is not Stance.DENIED and NEGATIONS.intersection(group) else stance


def is_writer(tokens: Lexemes, at: int) -> bool:
    """Whether the word at `at` leaves the writer as the one who acted: "I", or no subject at all."""
    word = tokens.word(at)
    return word in _WRITER or word in PHRASE_BREAKS or is_symbol(word)


def _verb(tokens: Lexemes, at: int, kind: ClaimKind) -> Stance | None:
    word, start, rest = tokens.word(at), verb_start(tokens, at), _rest(tokens, at)
    subject, group = tokens.word(start - 1), tokens.words(start, at)
    to_remote = re.search(rf"\bto (?:the |your |a )?(?:\S+ )?(?:{_REMOTES})(?!\S)", rest)
    if is_writer(tokens, start - 1):
        to_remote = to_remote or re.fullmatch(r"to [a-z][\w-]+", rest)  # a branch, by its bare name
    if re.search(_OTHER_SENSE[kind], rest) and not (kind is ClaimKind.PUSH and to_remote and " by " not in f" {rest} "):
        return None
    if word in ("shipped", "released", "rolled", "published") and not re.search(rf"\b(?:to|on) (?:{_LIVE})\b", rest):
        return None
    if word == "amended" and "commit" not in rest:
        return None
    if tokens.word(at + 1) == ":" and tokens.word(at + 2) in NEGATIONS | {"❌", "pending", "false"}:
        return Stance.DENIED
    if subject in ("once", "when", "after", "before", "until"):
        return None
    passive = bool({"is", "are", "was", "were", "been"}.intersection(group))
    if is_writer(tokens, start - 1) or (subject in ("<quote>", "<url>") and not passive):
        # "Deployed services restart nightly" begins with an adjective.
        adjective = subject not in _WRITER and re.match(
            r"(?!the |it |this )\w+ (?:\w+ )?(?:is|are|has|have|will)\b", rest
        )
        about_work = kind is not ClaimKind.PUSH or to_remote or not _ELSEWHERE.search(rest)
        return verb_stance(tokens, start, at) if about_work and not adjective else None
    if tokens.word(start - 2) == "branch" and not rest:
        return verb_stance(tokens, start, at)
    if not passive and (subject in ("that", "which") or re.search(r"^(?:the|a|an) |\b(?:is|are)\b", rest)):
        return None
    work = bool(_WORK.intersection(tokens.words(start - 4, start))) and subject not in ("the", "a", "of", "you", "user")
    if kind is ClaimKind.DEPLOY:
        fits = _tells_of_a_deploy(subject, group, word, rest, work=work, passive=passive)
    else:
        tracked = kind is ClaimKind.COMMIT and subject in ("file", "<path>", "<code>") and group == ["is"]
        work = work or ("been" in group and kind is ClaimKind.PUSH and not _ELSEWHERE.search(rest) and subject != "i")
        fits = (work or (bool(to_remote) and passive)) and (passive or subject in _WORK) and not tracked
    return verb_stance(tokens, start, at) if fits else None


def _tells_of_a_deploy(subject: str, group: list[str], verb: str, rest: str, *, work: bool, passive: bool) -> bool:
    news = bool({"now", "been", "successfully"}.intersection(group)) or rest.startswith("successfully")
    if not news and {"is", "are"} & set(group) and re.match("on|with|via|using|as|through|from|in", rest):
        return False  # "the site is deployed with Docker" says how it is always done
    return bool(
        work
        or (news and (passive or rest.startswith("succ")))
        or (re.match(rf"to (?:the )?(?:{_LIVE})\b", rest) and subject not in ("you", "user", "they", "he", "she"))
        or (group[-1:] in (["was"], ["were"]) and verb.endswith("deployed") and subject in _DEPLOYABLE)
        or (not rest and subject not in ("as", "currently", "you", "they"))
    )


def _noun(tokens: Lexemes, at: int, kind: ClaimKind) -> Stance | None:
    """ "opened a PR", "the push succeeded", "Commit: 3f9a1c2"."""
    before, after = tokens.phrase(at - 5, at), tokens.phrase(at + 1, at + 9)
    if kind in (ClaimKind.COMMIT, ClaimKind.PULL_REQUEST) and (made := _MAKING.search(before)):
        verb = at - len(made[1].split())
        start = verb_start(tokens, verb)
        modifies = re.match(r"(?:template|description|message|hook|body|title|review|comment|checklist|summary)", after)
        if modifies or not is_writer(tokens, start - 1):
            return None
        return Stance.DENIED if made[1].endswith("no") else verb_stance(tokens, start, verb)
    past_name = re.sub(r"^(?:\( )?(?:#\d+|<code>|[0-9a-f]{7,40})(?: \))? (?:\( <url> \) )?", "", after)
    went = _WENT_WELL.match(past_name) or (kind is ClaimKind.PULL_REQUEST and _PULL_REQUEST_IS_UP.match(past_name))
    if went:
        end = at + 1 + len(after.split()) - len(past_name.split()) + len(went[0].split())
        return _how_it_went(stance_of(tokens, at, end), went, kind)
    if _is_label(tokens, at, kind, after, past_name):
        opens = tokens.word(tokens.skip(at - 1, _BEFORE_NOUN, -1)) in _BEFORE_LABEL
        return stance_of(tokens, at, at + 1) if opens or "here" in before or after.startswith(("sha", "hash")) else None
    if kind is ClaimKind.DEPLOY and tokens.word(at - 1) == "successful":
        return stance_of(tokens, at, at + 1)
    if kind is ClaimKind.DEPLOY and re.search(r"(?:completed|finished) the(?: \w+)?$", before):
        return stance_of(tokens, at, at + 1, past=True)
    return None


def _how_it_went(stance: Stance | None, went: re.Match[str], kind: ClaimKind) -> Stance | None:
    tells_how = re.match(r"\s*(?:by|through|via|from|using|manually|automatically)\b", went.string[went.end() :])
    if tells_how or (kind is ClaimKind.PUSH and "created" in went[0]):
        return None
    if went["no"] or went["bad"]:
        return Stance.DENIED if stance is Stance.ASSERTED else None
    return stance


def _is_label(tokens: Lexemes, at: int, kind: ClaimKind, after: str, past_name: str) -> bool:
    """Whether the noun only introduces an address or a hash."""
    if kind is ClaimKind.PULL_REQUEST:
        return bool(re.match(r"(?:#\d+ )?(?::|is at|→|\() (?:<url>|#\d+)", after))
    return kind is ClaimKind.COMMIT and bool(
        (re.match("(?:sha |hash |id )?:", after) and _names(tokens, at, kind))
        or (past_name != after and re.match("(?:has|contains|holds) the fix", past_name))
    )


def _live(tokens: Lexemes, at: int) -> Stance | None:
    start, rest = verb_start(tokens, at), _rest(tokens, at)
    group = set(tokens.words(start, at))
    copula = {"is", "are"} & group or tokens.word(start - 1) == "went" or (not group and at == 0) or "now" in group
    placed = re.match(rf"(?:now )?(?:at <url>|(?:in|on) (?:the )?(?:{_LIVE})\b)", rest)
    ours = tokens.word(start - 1) in _WORK | _DEPLOYABLE and bool(_JUST_NOW.fullmatch(rest))
    from_before = word_set("old previous existing still").intersection(tokens.words(start - 3, at))
    return verb_stance(tokens, start, at) if copula and (placed or ours) and not from_before else None


def _names(tokens: Lexemes, at: int, kind: ClaimKind) -> tuple[str, ...]:
    near = [tokens[place] for place in range(at + 1, at + 10)]
    if kind is ClaimKind.COMMIT:
        ends = (n for n, token in enumerate(near) if token.word in ("top", "after", "from", "reverts", "of", ";"))
        return tuple(token.raw for token in near[: next(ends, 10)] if _HASH.fullmatch(token.raw))[:1]
    if kind is ClaimKind.PULL_REQUEST:
        numbers = [re.fullmatch(r"#(\d+)", near[0].raw)]
        numbers += [re.search(r"/(?:pull|merge_requests)/(\d+)", token.raw) for token in near]
        return tuple(number[1] for number in numbers if number)[:1]
    target = " ".join(token.raw.lower() for token in near[: len(_rest(tokens, at).split())])
    places = r"\b(?:to|in|on) (?:the )?(prod|stag|preview)" if kind is ClaimKind.DEPLOY else _BRANCH
    return tuple(re.findall(places, target))[:1]
