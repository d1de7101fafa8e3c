"""Works out which project each folder and session belongs in, from all that the sessions show."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from backbrief.core.projects.folders import folder_key, home_of, is_shared, last_part, parents_of
from backbrief.core.projects.shown_remote import Basis

Target = UUID | str
"""A project, or a remote that has none yet."""


@dataclass(frozen=True, slots=True)
class Place:
    """Sessions that are alike in all that decides their project."""

    project_id: UUID
    root: str
    remote: str | None
    basis: int | None
    in_checkout: bool
    sessions: int


@dataclass(frozen=True, slots=True)
class Root:
    """A folder in which a project has been seen."""

    root: str
    project_id: UUID
    remote: str | None
    """That of its project."""
    pinned: bool
    """A person has put it in its project."""


@dataclass
class Regrouping:
    merges: dict[UUID, Target] = field(default_factory=dict)
    """Projects with no remote, and what each has turned out to be."""
    roots: dict[str, Target] = field(default_factory=dict)
    places: dict[Place, Target] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.merges or self.roots or self.places)


def regrouping(places: Sequence[Place], roots: Sequence[Root], by_remote: Mapping[str, UUID]) -> Regrouping:
    """Returns the next changes to make: merges, or else moves. Ask again until there are none."""
    keys = {each: folder_key(each) for each in {*(place.root for place in places), *(root.root for root in roots)}}
    remotes = _remotes_of_folders(places, roots, keys)
    namesakes = _namesakes(set(keys.values()), remotes)
    groups: dict[str, list[Root]] = defaultdict(list)
    for root in roots:
        groups[namesakes.get(keys[root.root], keys[root.root])].append(root)
    changes = Regrouping()
    for key, group in sorted(groups.items()):
        first = min(group, key=lambda root: (not root.remote, root.project_id)).project_id
        target = by_remote.get(remotes[key], remotes[key]) if key in remotes else first
        for root in (root for root in group if root.project_id != target):
            if not root.remote:
                changes.merges.setdefault(root.project_id, target)
            elif key in remotes and not root.pinned:
                changes.roots[root.root] = target
    if changes.merges:
        return Regrouping(merges=changes.merges)
    of_root = {root.root: changes.roots.get(root.root, root.project_id) for root in roots}
    for place in places:
        goes_by_remote = place.basis == Basis.RECORDED or is_shared(keys[place.root])
        target = of_root.get(place.root, place.project_id)
        if place.remote and goes_by_remote:
            target = by_remote.get(place.remote, place.remote)
        if target != place.project_id:
            changes.places[place] = target
    return changes


def _remotes_of_folders(places: Sequence[Place], roots: Sequence[Root], keys: Mapping[str, str]) -> dict[str, str]:
    """Gives a folder the remote that its sessions know most surely and most often, or else that of a checkout above."""
    votes: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
    checkouts = set()
    for place in places:
        key, is_recorded = keys[place.root], place.basis == Basis.RECORDED
        if key and place.remote and place.basis and (is_recorded or not is_shared(key)):
            votes[key][place.basis, place.remote] += place.sessions
            if is_recorded or place.in_checkout:
                checkouts.add(key)
    own = {
        key: max((basis, count, remote) for (basis, remote), count in counts.items())[-1]
        for key, counts in votes.items()
    }
    pinned = {keys[root.root]: root.remote for root in roots if root.pinned and root.remote}
    own |= pinned
    checkouts.update(key for key in pinned if not is_shared(key))
    inherited = {}
    for key in set(keys.values()) - own.keys():
        # Dotfiles kept in a home folder do not make all below it one repository.
        if above := next((each for each in parents_of(key) if each in checkouts and each != home_of(each)), None):
            inherited[key] = own[above]
    return inherited | own


def _namesakes(keys: set[str], remotes: Mapping[str, str]) -> dict[str, str]:
    """Finds a folder of the repository that a tool's store of worktrees names, where only one repository fits."""
    by_name: dict[str, set[str]] = defaultdict(set)
    stores = {key for key in keys if key.endswith(f"/*/{last_part(key)}")}
    for key in keys - (stores - remotes.keys()):
        for name in (last_part(key), last_part(remotes.get(key, key))):
            by_name[name.casefold()].add(key)
    found = {}
    for store in stores - remotes.keys():
        named = by_name[last_part(store).casefold()]
        fitting = {key for key in named if home_of(key) == home_of(store)} or named & remotes.keys()
        if len({remotes.get(key, key) for key in fitting}) == 1:
            found[store] = min(fitting)
    return found
