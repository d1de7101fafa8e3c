"""Sessions that teach facts, by way of a summarizer that is told what to find."""

from datetime import UTC, datetime, timedelta

from backbrief.context import open_archive
from backbrief.memory import listing
from backbrief.schemas.fact import FactStatus
from tests.support.archive import answer, import_files, summarize
from tests.support.claude_code import Transcript


class Teacher:
    def __init__(self, provider, folder):
        self.provider, self._folder = provider, folder

    def transcript(self, cwd="/home/dev/orchard"):
        return Transcript(cwd, datetime.now(UTC) - timedelta(hours=2)).prompt("Look into ORC-12")

    def store(self, transcript):
        import_files(transcript.write(self._folder))
        return transcript

    def teach(self, *claims, transcript=None, edits="parser.py"):
        """A session whose last event says the claims, and a summary that proposes them."""
        transcript = (transcript or self.transcript()).edit(edits).reply(" ".join(claims))
        return self.summarize(self.store(transcript), *claims)

    def summarize(self, transcript, *claims):
        def cite_the_reply(request):
            ref = [line for line in request.user.splitlines() if "] AGENT:" in line][-1][1:].partition("]")[0]
            found = [{"subject": "note", "claim": claim, "kind": "fact", "refs": [ref]} for claim in claims]
            return answer(request="Look into it.", done=[], facts=found)

        self.provider.script(cite_the_reply)
        assert summarize(transcript, force=True).result == "ok"
        return transcript


def inbox():
    return listing.list_facts(open_archive(), FactStatus.PROPOSED)


def claims(found):
    return [each["claim"] for each in found]
