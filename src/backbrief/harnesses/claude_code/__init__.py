"""Claude Code: one JSON Lines file for each session and each subagent."""

from backbrief.harnesses.base import Harness
from backbrief.harnesses.claude_code.layout import companions, is_side_file, usual_places
from backbrief.harnesses.claude_code.reader import read, recognises

HARNESS = Harness(
    name="claude-code",
    version=5,
    usual_places=usual_places,
    recognises=recognises,
    read=read,
    companions=companions,
    is_side_file=is_side_file,
)
