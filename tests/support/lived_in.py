"""An archive of invented sessions in which every feature has been used once."""

from backbrief import Client
from backbrief.admin.forget import forget
from backbrief.context import open_archive
from backbrief.digest.open_items import close_item
from backbrief.endpoints import ask
from backbrief.memory import decisions
from backbrief.schemas.fact import Edit
from backbrief.usage.marks import add_mark
from tests.conversations import talk
from tests.evals import cases
from tests.support.archive import answer, import_files, parser_fix, summarize
from tests.support.claude_code import Transcript
from tests.support.memory import Teacher, inbox

PROMOTED, REJECTED = "Integration tests need Redis on port 6379.", "Invoices are exported nightly."
RETIRED, PROPOSED = "Releases are tagged by the bot.", "Prices are stored as integer cents."
AWKWARD = "Tabs\tand \\. and \\N, 'quotes', 日本語 🍐\r\n\\.\nDROP TABLE marks;"
LONG_OUTPUT = "a line of pruning output\n" * 500


def live_in(api, provider, folder):
    """Returns the session that has a summary, and the token of the application whose conversation is `garden`."""
    archive, fix = open_archive(), parser_fix()
    odd, doomed = Transcript().prompt(AWKWARD).shell("cat log", LONG_OUTPUT), Transcript().prompt("A secret plan")
    import_files(*(each.write(folder) for each in (fix, fix.subagent("Look around").shell("ls"), odd, doomed)))
    forget(archive, doomed.session_id)
    left_open = [{"text": "The ledger stores no zone.", "refs": ["e8"]}]
    provider.script(answer(open_items=left_open, facts=[]))
    assert summarize(fix).result == "ok"
    close_item(archive, ask(archive.settings, "open")["items"][0]["id"])
    provider.script(answer())
    cases.finished(cases.start_golden(cases.saved(folder.parent)))
    Teacher(provider, folder).teach(PROMOTED, REJECTED, RETIRED)
    ids = {each["claim"]: each["id"] for each in inbox()}
    decisions.promote(archive, ids[PROMOTED], Edit(subject="tests"))
    decisions.reject(archive, ids[REJECTED], "It is weekly.")
    decisions.retire(archive, decisions.promote(archive, ids[RETIRED])["id"], "The bot is gone.")
    Teacher(provider, folder).teach(PROPOSED)
    add_mark(archive, "new-prompt")
    provider.script(talk.faithful)
    with Client(api.url, token := api.token("app"), enable_session_summaries=True) as client:
        client.append("garden", talk.turn("tulips"))
    talk.work()
    return fix, token
