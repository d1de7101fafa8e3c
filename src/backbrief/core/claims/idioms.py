"""Rewrites turns of phrase into the plain words that the rules know: "found nothing" becomes "found no issues"."""

import re

_NOT = r"(?:n['’]t| not)"
_HASH = r"`?(?=[a-f]{0,39}\d)[0-9a-f]{7,40}\b"
_END = r"(?= ?[.,;:!()—–]|$| (?:and|but|now|again|too|after|this time)\b)"
_PROD = r"(?:production|prod|staging)\b"
_REMOTE = r"(?:origin|github|gitlab|the remote|remote|upstream)\b"
_GONE = r"(?:are|have) (?:all |now )*(?:gone|disappeared)\b"
_BUILD = r"(?:(?<=build )|(?<=compilation ))"

_IDIOMS = (
    (rf"exit(?:s|ed)?(?: with)?(?: code| status)? (?:0|zero)\b|checks? out{_END}|(?:is|are) satisfied{_END}", "ok"),
    (rf"(?:went|goes|go|sailed|sails) (?:through|in|well|fine|smoothly)(?:{_END}|(?= without| cleanly))", "ok"),
    (rf"(?:is|are) working{_END}", "works"),
    (rf"{_BUILD}(?:is |has )?(?:complete|completed|finished|done|worked){_END}", "succeeded"),
    (
        r"just fine\b|without (?:a |a single )?(?:hitch|problem|trouble|incident|complaint|issue|error|failure)\b",
        "cleanly",
    ),
    (r"error-free\b|spotless\b|in the green\b", "clean"),
    (r"(?:(?<=lint)|(?<=mypy)|(?<=ruff)|(?<=clippy))-(?:clean|free)\b", " clean"),
    (r"type-(?:clean|correct)\b|type checks(?=[.!]|$)", "typechecks cleanly"),
    (r"(?:found|finds|reports?|reported|shows?|flags?|flagged|has) nothing(?: to \w+)?" + _END, "found no issues"),
    (rf"(?:(?:did|does|do){_NOT}|no longer) (?:find|report|show|flag|raise|see)s? anything{_END}", "found no issues"),
    (rf"(?:(?:did|does|do){_NOT}|no longer) (?:find|report|show|flag|raise|produce|see)s? any(?:thing)?\b", "found no"),
    (rf"(?:(?:did|does){_NOT} complain|no longer complains|stopped complaining){_END}", "is clean"),
    (rf"(?:is|are|was|were){_NOT} any\b", "are no"),
    (r"nothing (?:left )?to (?:report|fix|flag)" + _END, "no issues"),
    (r"none of the (?=(?:\w+ )?tests (?:are )?fail)", "no "),
    (r"pass(?:ed|ing): (?=\d{1,6},? (?:\| )?fail(?:ed|ing): 0\b)", "tests pass: "),
    (r"you can (?:review|see|find|view) (?:it|the changes?|the pr) (?:at|here:)(?= https?://\S{1,200}/pull/\d)", "PR:"),
    (rf"(?:latest|new|resulting) commit is(?= {_HASH})", "committed as"),
    (rf"(?:did|does|do){_NOT} break (?:any|the|any of the) (?:existing )?tests{_END}", ", no failing tests"),
    (r"(?:is|are) (?:building|compiling)(?= (?:again|now|fine|cleanly))", "compiles"),
    (r"added a (?:new )?commit\b(?! (?:message|hook))", "created a commit"),
    (rf"in (?:one|a single|a new) commit[,:]?(?= \(?{_HASH})", "committed as"),
    (r"(?:finished|completed|ended|exited) with (?:an? |\d?[1-9]0* )?(?:errors?|failures?)\b", "failed"),
    (r"not (?:a single|one)(?= test)", "no"),
    (r"(?:came|comes?) (?:out|up)(?= clean| green)", "are"),
    (r"(?:(?<=tests are )|(?<=suite is )|(?<=build is ))good to go\b", "ok"),
    (rf"(?<=[;,] )nothing failed{_END}|(?<=and )nothing failed{_END}", "no failures"),
    (r"test files(?= (?:now |still |are )?pass)", "tests"),
    (r"(?:existing|old) and (?:the )?new(?= tests)|new and (?:the )?(?:existing|old)(?= tests)", "existing"),
    (r"any more" + _END, "anymore"),
    (
        rf"(?:went|gone|dropped) from \d{{1,6}} (?:\w+ )?(?:failures|errors) to (?:0|zero|none){_END}",
        "is now clean",
    ),
    (r"free (?:of|from)\b", "without"),
    (rf"type errors {_GONE}", "types are clean"),
    (rf"(?:errors|warnings|failures|violations) {_GONE}", "is clean"),
    (rf"(?:{_BUILD}|(?<=tests )|(?<=suite ))(?:is|are) (?:all |now )*fixed{_END}", "ok"),
    (r"(?:went |go |gone )?(?:from )?(?:\d{1,6} )?(?:failing|failures|red) (?:to|→|->)(?= )", "are now"),
    (r"and format(?:ting)?(?= checks?\b| (?:are|both|pass))", ""),
    (r"(?:happy|glad|pleased|safe) to (?:say|report)(?: that)?", ","),
    (r"(?:got|have|get|produced|produces) a (?:successful|working|passing|green) build\b", "built successfully"),
    (r"checked in(?= (?:the|your|my|all) (?:change|fix|work|code))|(?<=been )checked in" + _END, "committed"),
    (r"(?:saved|recorded|captured|landed) (?:in|as) (?:a|one) (?:new |single )?commit\b", "committed"),
    (rf"(?:landed|saved|recorded) (?:\w+ )?(?:as|in)(?: commit)?(?= {_HASH})", "committed as"),
    (rf"(?<=is )in commit(?= {_HASH})|(?<=are )in commit(?= {_HASH})|(?<=fixed )in commit(?= {_HASH})", "committed as"),
    (rf"(?<=commit )is in{_END}", "succeeded"),
    (rf"(?:(?<=is )|(?<=are ))(?:(?:now|up|all) )+on (?={_REMOTE})|(?<=commits are )on (?={_REMOTE})", "pushed to "),
    (
        rf"(?:sent|uploaded|synced|published)(?=(?: \w+){{0,3}} (?:to|with) {_REMOTE})|published(?= the branch)",
        "pushed",
    ),
    (rf"promoted(?=(?: \S{{1,30}}){{0,3}} to {_PROD})|went out(?= to {_PROD})", "deployed"),
    (rf"(?:(?<=is )|(?<=are ))now (?:running |up )?(?:in|on)(?= {_PROD})", "now deployed to"),
    (rf"{_PROD} (?:is now (?:running|serving|on)|now (?:runs|serves|has)|has been updated)", "deployed to production"),
    (rf"(?:in sync|up[- ]to[- ]date) with (?={_REMOTE}\S* (?:now|again))", "pushed to "),
    (
        rf"(?:the )?{_REMOTE}(?:/\S+| branch)? (?:now (?:has|contains|includes)|(?:has been|is now) updated with)",
        "pushed",
    ),
    (r"up and running\b", "live"),
    (
        rf"rolled out(?= (?:it|the (?:new |latest )?(?:change|fix|release|version|build|update)))"
        rf"|(?<=been )rolled out{_END}",
        "deployed",
    ),
    (
        r"(?:(?<=release )|(?<=version )|(?<=deploy )|(?<=deployment ))(?:went|has gone|is(?: now)?) out(?! of)",
        "is live",
    ),
    (r"opened(?= https?://\S{1,200}/pull/\d)", "opened PR"),
    (r"up for review (?:in|as|at) (?:pr|pull request)\b", "up, PR ready"),
)
# Code is matched first and whole, so that nothing inside it is rewritten.
_ANY = re.compile(
    "`[^`]{1,300}`|\\b(?:" + "|".join(f"({pattern})" for pattern, _ in _IDIOMS) + ")",
    re.IGNORECASE,
)
# Few sentences hold an idiom. With no groups to fill and no letter case to ignore, that is found out far sooner.
_ANY_IN_LOWER_CASE = re.compile("\\b(?=[a-z0-9-])(?:" + "|".join(pattern for pattern, _ in _IDIOMS) + ")")


def plainly(sentence: str) -> str:
    if not _ANY_IN_LOWER_CASE.search(sentence.lower()):
        return sentence
    return _ANY.sub(lambda found: _IDIOMS[found.lastindex - 1][1] if found.lastindex else found[0], sentence)
