import json
import os

from tests.support.cli import backbrief

READER = """
from backbrief.harnesses.base import Harness
from backbrief.schemas.event import Event, Kind, SessionInfo

def read(path, cursor):
    yield SessionInfo(native_id=path.stem)
    for line in path.read_text().splitlines()[1:]:
        yield Event(kind=Kind.PROMPT, text=line)

HARNESS = Harness(
    name="diary", version=1, usual_places=list, suffixes=(".diary",), read=read,
    recognises=lambda sample: sample.head.startswith(b"DIARY"),
)
"""


def test_another_package_adds_a_harness_through_an_entry_point(archive, tmp_path):
    package = tmp_path / "site" / "diary_reader-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: diary-reader\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[backbrief.harnesses]\ndiary = diary_reader:HARNESS\n")
    (package.parent / "diary_reader.py").write_text(READER)
    (tmp_path / "days").mkdir()
    (tmp_path / "days" / "monday.diary").write_text("DIARY\nwater the plums\nwater the plums\n")

    backbrief("import", tmp_path / "days", env={"PYTHONPATH": f"{package.parent}:{os.environ.get('PYTHONPATH', '')}"})

    [session] = json.loads(backbrief("sessions", "--json").stdout)
    assert (session["harness"], session["native_id"], session["metrics"]["prompts"]) == ("diary", "monday", 2)
