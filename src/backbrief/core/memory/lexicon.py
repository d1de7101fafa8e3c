"""The English that comparing two claims relies on. Other languages get their negations and little else."""

import re

from backbrief.core.text import word_set

_ENDINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"ie[sd]$", "y"),
        (r"ations?$", "ate"),
        (r"(?<=\w{5})ly$", ""),
        (r"(?<=\w{3})(?:ing|ed|es?|(?<!s)s)$", ""),
        (r"(?<=\w{3})(?<=([a-z]))\1$", ""),
    )
]


def base_form(word: str) -> str:
    """Takes the inflection off a word. Stored fingerprints are hashes of these forms, so its rules cannot change.

    A stemmer such as Snowball would go too far: "the product database" is not "the production database".
    """
    for ending, plain in _ENDINGS:
        word = ending.sub(plain, word)
    return word


def _base_forms(words: str) -> frozenset[str]:
    return frozenset(map(base_form, words.split()))


ARTICLES = word_set("a an the this that these those our your my its their s")
BE = word_set("is are was were be been being gets get got")
AUXILIARIES = BE | word_set("do does did has have had will would should must can could may might shall need needs")
FUNCTION_WORDS = (
    ARTICLES
    | (AUXILIARIES - word_set("must should may need needs"))
    | word_set(
        "it to of in on at by for from with as and or which who when whenever while where there here they them we you i"
        " also just then than into onto via through per each every any all about always if up out inside within under"
        " during first already currently now still actually simply directly properly correctly successfully please note"
        " remember sure order beforehand both itself one's how what such otherwise else very really anything against"
    )
)
NEGATIONS = word_set(
    "not no never none nothing neither nor without off wrong rarely seldom hardly unable impossible"
    " wrongly incorrectly improperly mistakenly unsuccessfully barely"
    " nicht kein keine keinen nie niemals ohne pas jamais sans nunca sin nao non mai niet geen не нет нельзя без"
    " 不 没 沒 無 无 未 别 勿 非 禁 않 없 안 못"
)
NEGATING = _base_forms(
    "avoid stop lack missing skip ignore prevent refuse reject omit deprecated obsolete abandon independent"
    " forget forgot neglect discourage mistake"
)
NEGATED = {
    base_form(word): base_form(positive)
    for positive, words in {
        "enable": "disable deactivate",
        "allow": "forbid forbidden disallow ban banned prohibit deny denied block",
        "need": "optional unnecessary",
        "work": "fail failure break broken broke",
        "safe": "unsafe dangerous",
        "include": "exclude",
    }.items()
    for word in words.split()
}
"""Words that are another word with a "not" before it."""

CLAUSE_OPENERS = word_set("but because since so although though whereas when whenever if")
FRONTED = word_set("in on at for when whenever if before after without with to during under unless by")
"""A sentence that opens with one of these has a comma that ends no clause."""

_SYNONYMS = (
    "need require requirement must should necessary mandatory depend dependency rely prerequisite expect",
    "use used using utilize employ prefer choose chose chosen pick adopt standardize stick",
    "run ran execute invoke perform apply launch start boot spin",
    "work pass succeed success function",
    "store storage keep kept live locate reside found save persist held hold record represent sit define place put",
    "read parse interpret treat handle assume",
    "write wrote written",
    "listen serve bound bind expose reachable available accessible",
    "allow may permit accept",
    "enable activate active",
    "set configure specify export provide",
    "project repo repository codebase",
    "config configuration",
    "folder directory dir",
    "database db",
    "postgres postgresql",
    "test spec suite",
    "before prior ahead",
    "after following",
    "delete remove drop erase purge wipe clear",
    "environment env",
    "variable var",
    "production prod",
    "development dev",
    "deploy deployment ship rollout",
    "generate regenerate produce create",
    "build built compile rebuild",
    "edit modify change alter touch",
    "manual hand",
    "check verify validate validation",
    "limit cap capped maximum max most",
    "error exception",
    "flaky intermittent unreliable",
    "integer int whole",
    "zone timezone tz",
    "date timestamp datetime",
    "second sec secs",
    "minute min mins",
    "hour hr hrs",
    "millisecond ms",
    "nightly night",
    "daily day",
    "authentication auth authenticate",
    "documentation doc docs",
    "send sent emit",
    "fetch retrieve download",
    "install installation",
    "expire expiry expiration",
    "application app",
    "argument arg parameter param",
    "flag option",
)
CONCEPTS = {base_form(word): base_form(group.split()[0]) for group in _SYNONYMS for word in group.split()}
NUMBERS = {
    word: str(number)
    for number, words in enumerate(("zero", "one", "two twice", "three", "four", "five", "six", "seven", "eight"))
    for word in words.split()
} | {"nine": "9", "ten": "10", "twelve": "12", "twenty": "20", "thirty": "30", "sixty": "60", "hundred": "100"}

LIGHT = _base_forms(
    "need use run work store listen allow enable set project make made go goes went done given default"
    " application happen come take turn switch ensure"
    " mean value instance server service tool command code file folder variable environment number time way"
    " manage manager package team decide decision cause present exist located type format form able"
)
"""Words that a rewording adds or drops freely."""

HEDGES = _base_forms(
    "only sometimes occasionally except unless until formerly previously few some partly maybe old legacy delete false"
    " once yet almost free fix resolve revert undo plan try attempt seem unclear whether"
)
"""Added to a claim, one of these makes it another claim."""

DIRECTED = _base_forms(
    "need use call import wrap replace override overwrite trigger extend contain own precede follow inherit"
    " shadow generate read write send"
)
"""Verbs whose subject and object cannot trade places."""
RELATIONS = word_set("before after from to into than over without with above below")
OPPOSITES = [
    (word_set(one), word_set(other))
    for one, other in (
        ("up", "down"),
        ("in inside within", "out outside"),
        ("under within", "over"),
        ("first", "last"),
    )
]
"""Small words that mean little until the other claim has their opposite."""
PRESENT, PAST = word_set("is are"), word_set("was were")

_RIVALS = (
    "production staging development",
    "true false",
    "local remote",
    "read write",
    "add delete",
    "increase decrease reduce",
    "more less fewer",
    "fast slow",
    "faster slower",
    "high low",
    "above below",
    "limit minimum",
    "public private",
    "sync async",
    "client backend frontend",
    "manual automatic",
    "ascending descending",
    "upper lower",
    "uppercase lowercase",
    "tab space",
    "merge rebase squash",
    "push pull",
    "upgrade downgrade",
    "open closed",
    "unit integration",
    "millisecond second minute hour daily week month",
    "kb mb gb",
    "cent dollar euro",
    "integer float decimal string",
    "npm pnpm yarn bun",
    "pip uv poetry conda",
    "postgres mysql sqlite mongodb",
    "json yaml toml xml csv",
    "linux macos windows",
    "main master develop",
    "http https",
)
RIVALS = {base_form(word): group.split()[0] for group in _RIVALS for word in group.split()}
"""Each word's family. Two of one family exclude each other."""
