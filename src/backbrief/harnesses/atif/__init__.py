"""ATIF, the Agent Trajectory Interchange Format, into which Harbor converts the runs of many harnesses."""

from backbrief.harnesses.atif.documents import companions, read, recognises
from backbrief.harnesses.base import Harness

HARNESS = Harness(name="atif", version=3, usual_places=tuple, recognises=recognises, read=read, companions=companions)
