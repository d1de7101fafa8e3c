"""Codex: one rollout file for each thread, in three generations of the format."""

from backbrief.harnesses.base import Harness
from backbrief.harnesses.codex.layout import is_side_file, usual_places
from backbrief.harnesses.codex.reader import read, recognises

HARNESS = Harness(
    name="codex", version=4, usual_places=usual_places, recognises=recognises, read=read, is_side_file=is_side_file
)
