"""How well commits are linked to sessions, against the links that a team's own tooling recorded.

    python -m benchmarks.accuracy.commit_links TEAM...

Each TEAM is a folder with `sessions/`, a clone in `repo/`, and `links.json`, which gives the native ids of the sessions
that were at work for each of some commits. Backbrief is shown only the first two.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.scratch_archive import scratch_archive

Links = Mapping[str, Sequence[str]]


def figures(found: Links, recorded: Links) -> str:
    right = [[each in recorded[sha] for each in found.get(sha, ())] for sha in recorded]
    good, links, hits = sum(map(sum, right)), sum(map(len, right)), sum(map(any, right))
    unjudged = sum(len(sessions) for sha, sessions in found.items() if sha not in recorded)
    return (
        f"{good} of {links} links right ({good / max(links, 1):.0%}), "
        f"{hits} of {len(recorded)} commits found ({hits / len(recorded):.0%}), {unjudged} links of other commits"
    )


def measure(team: Path) -> None:
    recorded = json.loads((team / "links.json").read_text())
    with scratch_archive({"fleet": {"scanSeconds": 86_400}}) as archive:
        archive.run("import", team / "sessions")
        first, again = (archive.run("link", team / "repo").seconds for _ in range(2))
        commits = json.loads(archive.run("commits", "--all", "--json").stdout)
    print(f"{team.name}: {len(commits):,} commits, linked in {first:.1f} s, and in {again:.1f} s with nothing new")
    for name, left_out in (("all links", None), ("without those by files and time", "files")):
        found = {
            commit["sha"]: [each["native_id"] for each in commit["sessions"] if each["ground"] != left_out]
            for commit in commits
        }
        print(f"  {name}: {figures(found, recorded)}", flush=True)


if __name__ == "__main__":
    for folder in sys.argv[1:] or sys.exit(__doc__):
        measure(Path(folder).resolve())
