import pytest

from backbrief.admin.forget import forget
from backbrief.memory import decisions, listing
from backbrief.memory.reindex import rebuild_indexes
from backbrief.schemas.fact import ERASED, Edit
from tests.support.archive import column, id_of
from tests.support.filling import contents
from tests.support.memory import claims, inbox

CLAIM = "The client Nightjar pays invoices late."


def mentioning(archive, word):
    return [name for name, found in contents(archive.engine).items() if word in str(found).lower()]


def reject(archive):
    decisions.reject(archive, inbox()[0]["id"], "Nightjar is nobody's business.")


def retire(archive):
    decisions.retire(archive, decisions.promote(archive, inbox()[0]["id"])["id"], "Nightjar pays on time now.")


@pytest.mark.parametrize("decide", [reject, retire])
def test_the_words_go_and_the_fact_does_not_come_back(archive, teacher, decide):
    doomed = teacher.teach(CLAIM)
    decide(archive)

    assert forget(archive, doomed.session_id)["erased_facts"] == 1

    rebuild_indexes(archive)
    assert (mentioning(archive, "nightjar"), column("SELECT key FROM fact_keys")) == ([], [])
    assert claims(listing.list_facts(archive, None)) == [ERASED]
    teacher.teach(CLAIM, "Our client Nightjar is paying its invoices late.", "Nightjar pays invoices late.")
    assert inbox() == []
    others = ["The client Nightjar never pays invoices late.", "The client Heron pays invoices late."]
    teacher.teach(*others)
    assert sorted(claims(inbox())) == sorted(others)


@pytest.mark.parametrize(("decide", "proposed"), [(reject, 0), (retire, 1)])
def test_only_a_rejection_reaches_a_claim_that_says_more_or_changes_a_word(archive, teacher, decide, proposed):
    doomed = teacher.teach(CLAIM)
    decide(archive)
    forget(archive, doomed.session_id)
    teacher.teach("The client Nightjar pays invoices late in December.")
    assert len(inbox()) == proposed
    teacher.teach("Invoices are paid late by the client Nightjar.")
    assert len(inbox()) == 2 * proposed


def test_a_fact_that_another_session_gave_too_takes_its_words(archive, teacher):
    doomed, other = teacher.teach(CLAIM), teacher.teach("The client pays invoices late.")
    reject(archive)
    forget(archive, doomed.session_id)

    [kept] = listing.list_facts(archive, None)
    assert (kept["status"], kept["claim"]) == ("rejected", "The client pays invoices late.")
    assert (kept["session_id"], mentioning(archive, "nightjar")) == (str(id_of(other)), [])
    forget(archive, other.session_id)
    assert mentioning(archive, "invoices") == []


def test_a_superseded_wording_goes_and_what_stands_in_memory_stays(archive, teacher):
    doomed = teacher.teach(CLAIM)
    decisions.supersede(
        archive, decisions.promote(archive, inbox()[0]["id"])["id"], Edit(claim="One client pays late.")
    )
    assert claims(forget(archive, doomed.session_id)["promoted_facts"]) == ["One client pays late."]
    assert mentioning(archive, "nightjar") == []
