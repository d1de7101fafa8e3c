"""Loads cases from the package or from a person's folder."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import uuid5

from pydantic import ValidationError

from backbrief.core.evals.coverage import COVERAGE_CHECKS
from backbrief.core.evals.grading import EXPECTATIONS
from backbrief.core.summary.checks import CHECKS
from backbrief.schemas.errors import BackbriefError, NoContentError, NotFoundError
from backbrief.schemas.eval_case import Case
from backbrief.schemas.event import ID_NAMESPACE

GOLDEN = Path(__file__).with_name("golden")

_SUFFIXES = (".json", ".jsonl", ".toml")
_MAX_FILE_BYTES = 100_000_000
_MOST_PROBLEMS = 5
# Put together here, so that no scanner finds a key in the package.
_INVENTED_KEY = "sk_" + "live_" + uuid5(ID_NAMESPACE, "evals/key").hex


def load_cases(place: Path = GOLDEN) -> list[Case]:
    """Loads the cases in one file, or in a folder to any depth."""
    if not place.exists():
        raise NotFoundError(f"There is no file or folder {place}.")
    cases: dict[str, tuple[Path, Case]] = {}
    for path in _files(place) if place.is_dir() else [place]:
        for case in _cases_in(path):
            if case.id in cases:
                raise BackbriefError(f"{path}: id: {case.id} is also the id of a case in {cases[case.id][0]}.")
            cases[case.id] = path, case
    if not cases:
        raise NoContentError(f"{place} holds no case. A case is a {', '.join(_SUFFIXES)} file.")
    return [case for _, case in cases.values()]


def _files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file())
    return sorted(path for path in found if not any(name.startswith(".") for name in path.relative_to(folder).parts))


def _cases_in(path: Path) -> Iterator[Case]:
    document = _document(path)
    if isinstance(document, dict) and "parts" not in document:
        document = document.get("cases", document)
    listed = isinstance(document, list)
    for number, record in enumerate(document if listed else [document], 1):
        where = f"{path}, case {number}" if listed else str(path)
        if not isinstance(record, dict):
            raise BackbriefError(f"{where}: a case is an object with an id and parts.")
        try:
            case = Case.model_validate({"id": f"{path.stem}-{number}" if listed else path.stem} | record)
        except ValidationError as error:
            raise BackbriefError(f"{where}: {_problems(error)}.") from None
        for at, bad in enumerate(case.bad):
            if bad.trips not in (names := (*CHECKS, *COVERAGE_CHECKS, *EXPECTATIONS)):
                raise BackbriefError(f"{where}: bad[{at}].trips: must be one of {', '.join(names)}.")
        yield case


def _document(path: Path) -> Any:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise BackbriefError(f"{path} is over {_MAX_FILE_BYTES // 10**6} MB, which is too large for a case file.")
    data, suffix, where = path.read_bytes(), path.suffix.lower(), str(path)
    try:
        if suffix == ".toml":
            return tomllib.loads(data.decode("utf-8-sig").replace("{invented key}", _INVENTED_KEY))
        if suffix != ".jsonl":
            return json.loads(data)
        records = []
        for number, line in enumerate(data.decode("utf-8-sig").split("\n"), 1):
            where = f"{path}, line {number},"
            records += [json.loads(line)] if line.strip() else []
        return records
    except UnicodeDecodeError:
        raise BackbriefError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise BackbriefError(f"{where} is not valid {'TOML' if suffix == '.toml' else 'JSON'}: {error}.") from None


def _problems(error: ValidationError) -> str:
    """Describes what is wrong with a case, never quoting a value, which may be a secret."""
    problems = []
    for each in error.errors()[:_MOST_PROBLEMS]:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in each["loc"]).lstrip(".")
        message = "unknown key" if each["type"] == "extra_forbidden" else each["msg"].removeprefix("Value error, ")
        problems.append(f"{field or 'the case'}: {message}")
    return "; ".join(problems)
