"""The paths, tickets, hashes and numbers in a summary, which a model must copy and never supply."""

import re
from collections.abc import Iterator

from backbrief.core.card.tickets import ticket_finder
from backbrief.core.claims.paths import path_in

_PATH_LIKE = re.compile(r"[\w~./@-]+")
_FOLDER = re.compile(r"(?:~|\.{1,2})?/[\w.-]+/[\w./-]+|(?:src|lib|docs|packages|scripts)/[\w./-]+|[\w.-]+/[\w./-]+/")
_HASH = re.compile(r"(?<![\w-])[0-9a-f]{7,64}(?![\w-])")
_REF = re.compile(r"e(?<!\we)\d+\b")
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)*")
_ROUNDED = re.compile(r"(?:\b(?:about|around|roughly|nearly|almost|over|some|approximately) |~)(\d[\d,]{0,12}0)\b")
_URL = re.compile(r"https?://[^\s)>,;]+")


def _plain(text: str) -> str:
    return text.lower().replace("\\\\", "/").replace("\\", "/")


class Literals:
    """Finds the literals in a text that a session lacks."""

    def __init__(self, session_text: str) -> None:
        # A call's arguments are JSON, where a line break is spelt with a letter that would join the next word.
        unescaped = _plain(re.sub(r"\\[nt]", " ", session_text)) if "\\" in session_text else ""
        self._text = f"{_plain(session_text)}\n{unescaped}"
        numbers = set(_NUMBER.findall(_REF.sub(" ", self._text)))
        self._numbers = {each.replace(",", "") for each in numbers}
        self._numbers |= {piece for each in numbers for piece in re.split("[,.]", each)[: None if "," in each else 1]}
        self._decimals = [float(each) for each in self._numbers if each.count(".") == 1]

    def unknown(self, text: str) -> Iterator[tuple[str, list[str]]]:
        """Yields each kind (`path`, `ticket`, `hash` or `number`) with those that the session lacks, if any."""
        finders = (self.unknown_paths, self.unknown_tickets, self.unknown_hashes, self.unknown_numbers)
        for kind, find in zip(("path", "ticket", "hash", "number"), finders, strict=True):
            if names := find(text):
                yield kind, names

    def unknown_paths(self, text: str) -> list[str]:
        words = (word.rstrip(".-") for word in _PATH_LIKE.findall(_URL.sub(" ", text).replace("\\", "/")))
        paths = [word for word in words if path_in(word) or (len(word) < 200 and _FOLDER.fullmatch(word))]
        paths += [url.rstrip(".") for url in _URL.findall(text)]
        return [path for path in dict.fromkeys(paths) if not self._has_path(path.lower())]

    def unknown_tickets(self, text: str) -> list[str]:
        tickets = dict.fromkeys(ticket_finder(None)(text))
        return [each for each in tickets if not any(map(self._has, _ticket_spellings(each.lower())))]

    def unknown_hashes(self, text: str) -> list[str]:
        hashes = (each for each in _HASH.findall(text.lower()) if not each.isalpha() and not each.isdigit())
        return [each for each in dict.fromkeys(hashes) if each not in self._text]

    def unknown_numbers(self, text: str) -> list[str]:
        rest = _HASH.sub(lambda found: found[0] * found[0].isdigit(), _REF.sub(" ", text.lower()))
        rest = re.sub(r"(?<![\d.])100%(?= (?:of|pass))|(?<=pass )100%", " ", rest)  # a way to say "all"
        rest = _ROUNDED.sub(lambda found: "" if self._is_near(int(found[1].replace(",", ""))) else found[0], rest)
        numbers = (each for each in _NUMBER.findall(rest) if sum(map(str.isdigit, each)) >= 3)
        return [each for each in dict.fromkeys(numbers) if not self._has_number(each.replace(",", ""))]

    def _has(self, name: str) -> bool:
        if name not in self._text:
            return False
        edge = rf"(?<![\w-]{re.escape(name)})" if name[0].isalnum() else ""
        return bool(re.search(rf"{re.escape(name)}{edge}(?!\w)", self._text))

    def _has_path(self, path: str) -> bool:
        path = path.removeprefix("./").removeprefix("~/").rstrip("/")
        if self._has(path):
            return True
        # The working folder joined to a relative path, or two files written as "a.py/b.py".
        cuts = [at for at, letter in enumerate(path) if letter == "/" and at and (path[0] == "/" or path_in(path[:at]))]
        return any(self._has(path[:at]) and self._has(path[at + 1 :]) for at in cuts)

    def _is_near(self, rounded: int) -> bool:
        whole = (int(each) for each in self._numbers if each.isdecimal() and len(each) < 16)
        return any(abs(each - rounded) <= rounded / 10 for each in whole)

    def _has_number(self, number: str) -> bool:
        if number in self._numbers or ("." in number and number in self._text):
            return True
        places = len(number.partition(".")[2])
        return number.count(".") <= 1 and any(f"{each:.{places}f}" == number for each in self._decimals)


def _ticket_spellings(ticket: str) -> list[str]:
    if not ticket.startswith("#"):
        return [ticket]
    leads = ("#", "pull/", "issues/", "merge_requests/", "issue ", "pr ", "request ", "ticket ", "view ", '"number": ')
    return [lead + ticket[1:] for lead in leads]
