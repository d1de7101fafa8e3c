"""Finds the files that may be transcripts, and tells whether one has changed, without opening any."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backbrief.harnesses.registry import all_harnesses
from backbrief.settings import Config, Settings

_NEVER_ENTERED = {".git", "node_modules", ".venv", "__pycache__"}


def watched_places(settings: Settings) -> list[Path]:
    if settings.config.sources is not None:
        return [settings.resolve(path) for path in settings.config.sources]
    return [place for harness in all_harnesses().values() for place in harness.usual_places()]


def find_files(places: Iterable[Path]) -> list[Path]:
    """Lists possible transcripts, each once under its real path. A place that is a file counts whatever its name."""
    return [path for path, is_named in candidates(places).items() if is_named or may_be_transcript(path)]


def candidates(places: Iterable[Path]) -> dict[Path, bool]:
    """Finds every file with a transcript's ending, side files too, and says whether it is itself one of `places`."""
    found: dict[Path, bool] = {}
    for place in places:
        real = Path(os.path.realpath(place))
        if real.is_dir():
            found |= {path: found.get(path, False) for path in _walk(real)}
        elif real.is_file():
            found[real] = True
    return found


def may_be_transcript(path: Path) -> bool:
    return not any(harness.is_side_file(path) for harness in all_harnesses().values()) and path.is_file()


class Stamper:
    """Makes a file's stamp, which changes with the file, its companions, its reader and the excluded projects."""

    def __init__(self, config: Config) -> None:
        self._harnesses = all_harnesses()
        self._excluded = sorted(glob for glob, rule in config.projects.items() if rule.exclude)

    def stamp(self, path: Path, harness_name: str | None) -> str:
        harness = self._harnesses.get(harness_name or "")
        readers = [harness] if harness else self._harnesses.values()
        files = [path, *sorted(harness.companions(path))] if harness else [path]
        facts = ([(reader.name, reader.version) for reader in readers], self._excluded, list(map(_measure, files)))
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _measure(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _walk(folder: Path) -> Iterator[Path]:
    suffixes = tuple({suffix for harness in all_harnesses().values() for suffix in harness.suffixes})
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _NEVER_ENTERED)
        if names:
            yield from map(Path(parent).joinpath, sorted(name for name in names if name.lower().endswith(suffixes)))
