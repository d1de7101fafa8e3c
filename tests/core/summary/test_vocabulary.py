import pytest

from backbrief.core.summary.vocabulary import is_grounded, vocabulary_of


@pytest.mark.parametrize(
    ("session", "own", "foreign"),
    [
        ("we store prices as integer cents", "Prices are stored in cents", "Invoices are exported nightly"),
        ("Die Migrationen brauchen eine Datenbank", "Migration braucht Datenbanken", "Rechnungen kommen nachts"),
        ("Миграции требуют запущенную базу", "Миграциям требуется запущенная база", "Счета уходят ночью"),
        ("価格は整数のセントで保存されます", "価格はセントで保存", "請求書を毎晩送信する"),
    ],
)
def test_a_text_is_grounded_when_most_of_its_words_are_the_sessions(session, own, foreign):
    assert is_grounded(own, vocabulary_of(session))
    assert not is_grounded(foreign, vocabulary_of(session))


def test_a_text_without_words_is_not_grounded():
    assert not is_grounded("it is", vocabulary_of("it is"))
