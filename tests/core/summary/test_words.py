import pytest

from backbrief.core.summary.words import is_grounded, same_claim, vocabulary_of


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


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use pnpm, not npm", "use pnpm instead of npm."),
        ("The tests need Redis running", "Tests require a running Redis"),
        ("Run migrations before the tests", "Before tests, execute the migrations"),
        ("Prices are stored as integer cents", "The project stores prices as integer cents"),
        ("Don't commit the lockfile", "Never commit the lockfile"),
    ],
)
def test_a_rewording_is_the_same_claim(one, other):
    assert same_claim(one, other)
    assert same_claim(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use pnpm, not npm", "Use npm, not pnpm"),
        ("The tests need Redis", "The tests do not need Redis"),
        ("Always commit the lockfile", "Never commit the lockfile"),
        ("Caching is enabled in production builds", "Caching is disabled in production builds"),
        ("The shared parser is thread safe", "The shared parser is thread unsafe"),
        ("Run migrations before the tests", "Run migrations after the tests"),
        ("Run migrations before the tests", "Run the tests before migrations"),
        ("The API calls the worker", "The worker calls the API"),
        ("The API calls the worker", "The API is called by the worker"),
        ("The server listens on port 8080", "The server listens on port 8081"),
        ("The debug flag is on in production", "The debug flag is off in production"),
        ("Run the build with the cache", "Run the build without the cache"),
        ("Die Tests brauchen Redis lokal", "Die Tests brauchen kein Redis lokal"),
        ("测试需要本地数据库服务", "测试不需要本地数据库服务"),
        ("", ""),
    ],
)
def test_an_opposite_or_another_meaning_is_not(one, other):
    assert not same_claim(one, other)
    assert not same_claim(other, one)
