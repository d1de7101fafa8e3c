import pytest

from backbrief.core.memory.known_context import KnownContext
from backbrief.core.memory.paraphrase import paraphrase_score
from backbrief.core.memory.similarity import Similarity, compare, lookup_keys
from backbrief.schemas.summary import FactCandidate


def pairs(text):
    return pytest.mark.parametrize(("one", "other"), [line.strip().split(" | ") for line in text.strip().splitlines()])


def similarity(one, other):
    found = compare(one, other)
    assert compare(other, one) is found
    return found


def meet(one, other):
    return bool(set(lookup_keys("project", one)) & set(lookup_keys("project", other)))


@pairs("""
    Use pnpm, not npm | use pnpm instead of npm.
    The tests need Redis running | Tests require a running Redis
    The tests need Redis running on port 6379 | Redis must be running on port 6379 for the tests to work
    The tests need Redis | The suite fails without Redis
    The tests need Redis | Redis is required for the tests
    Run migrations before the tests | Before tests, execute the migrations
    Run migrations before the tests | Migrations have to be applied prior to running the test suite
    Run migrations before the tests | Run the tests after the migrations
    Prices are stored as integer cents | The project keeps prices in whole cents
    Don't commit the lockfile | The lock file should never be committed
    The parser reads dates as UTC | Dates are interpreted as UTC by the parser
    The API listens on port 8080 | Port 8080 is where the API is served
    Caching is disabled in production | In production, caching is not enabled
    Requests time out after 30s | Requests time out after thirty seconds
    Retry logic lives in src/net/retry.py | The retry logic is located in `net/retry.py`
    Set DATABASE_URL before running the tests | DATABASE_URL must be set before the tests are run
    Never edit generated files by hand | Generated files must not be modified manually
    The project uses uv for dependencies | Dependencies are managed with uv
    We chose Postgres over MySQL for JSON support | Postgres was picked instead of MySQL because of its JSON support
    The exporter needs the TZ variable set to UTC | Set TZ=UTC when running the exporter
    The retry limit for webhooks is 5 | Webhooks are retried at most five times
    Die Tests brauchen Redis lokal | die Tests brauchen Redis lokal!
    测试需要本地数据库服务 | 测试需要本地数据库服务。
""")
def test_a_rewording_is_the_same_claim(one, other):
    assert similarity(one, other) is Similarity.SAME
    assert meet(one, other)


@pairs("""
    Use pnpm, not npm | Use npm, not pnpm
    Use pnpm not npm | Use npm not pnpm
    Use pnpm for installs | Use yarn for installs
    The tests need Redis | The tests do not need Redis
    The tests need Redis | Redis is optional for the tests
    The tests need Redis | The tests pass without Redis
    The tests need Redis but not Kafka | The tests need Kafka but not Redis
    Always commit the lockfile | Never commit the lockfile
    Caching is enabled in production builds | Caching is disabled in production builds
    Caching is enabled | Caching is disabled
    The shared parser is thread safe | The shared parser is thread unsafe
    The export is compressed | The export is uncompressed
    The deploy succeeded on staging | The deploy failed on staging
    Run migrations before the tests | Run migrations after the tests
    Run migrations before the tests | Run the tests before migrations
    The API calls the worker | The worker calls the API
    The API calls the worker | The API is called by the worker
    The billing queue feeds the mail queue | The mail queue feeds the billing queue
    Copy data from staging to production | Copy data to staging from production
    The database listens on port 5432 | The database listens on port 5433
    The database listens on port 5432 | Port 5433 is where the db is served
    The cache expires after 5 minutes | The cache expires after 5 hours
    The client has timeout 30 and retries 5 | The client has timeout 5 and retries 30
    Settings are loaded from config/dev.toml | Settings are loaded from config/prod.toml
    Builds need Python >= 3.11 | Builds need Python < 3.11
    Jobs are queued in Redis | Jobs are queued in Kafka
    Staging uses Postgres and production uses SQLite | Staging uses SQLite and production uses Postgres
    The debug flag is on in production | The debug flag is off in production
    Run the build with the cache | Run the build without the cache
    The linter requires tabs | The linter rejects tabs
    The deploy script restarts the billing worker | The deploy script forgets to restart the billing worker
    The invoice exporter parses dates correctly | The invoice exporter parses dates incorrectly
    The invoice exporter parses dates in UTC | The invoice exporter wrongly parses dates in UTC
    Commit the lockfile with each release | It is a mistake to commit the lockfile with each release
    Scale the worker pool up at night | Scale the worker pool down at night
    Users are opted in to telemetry by default | Users are opted out of telemetry by default
    Run the linter inside the Docker container | Run the linter outside the Docker container
    Keep the request timeout under 30 seconds | Keep the request timeout over 30 seconds
    The first matching route wins in the router | The last matching route wins in the router
    Upgrade pydantic to version 2 for the API | Downgrade pydantic to version 2 for the API
    Die Tests brauchen Redis lokal | Die Tests brauchen kein Redis lokal
    测试需要本地数据库服务 | 测试不需要本地数据库服务
""")
def test_an_opposite_meaning_or_another_value_is_a_conflict(one, other):
    assert similarity(one, other) is Similarity.CONFLICT
    assert meet(one, other)


@pairs("""
    The parser reads dates as UTC | The exporter reads dates as UTC
    The parser reads dates as UTC | The parser mangles dates as UTC
    Admins can delete invoices | Only admins can delete invoices
    The team uses Docker for local builds | The team abandoned Docker for local builds
    The worker used to poll the queue | The worker polls the queue
    Node 18 is supported | Support for Node 18 was dropped
    The billing worker retries failed webhooks | Failed webhooks are discarded by the billing worker
    You may squash commits | You must squash commits
    The deploy script restarts the billing worker | The deploy script once restarted the billing worker
    The deploy script restarts the billing worker | The deploy script will restart the billing worker
    The payment retry feature was merged to main | The payment retry feature has yet to be merged to main
    Redis is the cache for session tokens | Redis was the cache for session tokens
    The parser has a bug with leap years | The parser's bug with leap years is fixed
    The export job leaks memory on large files | The export job's memory leak on large files was resolved
    The build uses a lock for the asset cache | The build uses a lock-free asset cache
    The tests need Redis | Invoices are exported nightly
    it is | it is
""")
def test_another_claim_is_neither_merged_nor_covered_by_a_rejection(one, other):
    assert similarity(one, other) not in (Similarity.SAME, Similarity.CLOSE)


@pairs("""
    The parser reads dates as UTC | The parser reads dates as UTC, because the ledger stores no zone
    The tests need Redis | The tests need Redis on port 6380
    Use pnpm for installs | Use pnpm for installs, never npm
""")
def test_a_claim_that_says_more_is_close(one, other):
    assert similarity(one, other) is Similarity.CLOSE
    assert meet(one, other)


def retells(one, other):
    (subject, claim), (new_subject, new_claim) = one.split(": "), other.split(": ")
    found = FactCandidate(subject=new_subject, claim=new_claim, kind="fact", refs=[])
    return bool(paraphrase_score(subject, claim, found, f"Done.\n{claim}. The parser is slow on large files."))


@pairs("""
    tests: The tests need Redis running | tests: Start a local Redis server before invoking pytest
    setup: Integration tests need Redis on port 6379 | Redis: Integration tests get an error unless Redis is up
    parser: The parser reads dates as UTC | parser: Timestamps with no offset are assumed to be universal time
    prices: Prices are stored as integer cents | prices: Monetary amounts use the smallest currency unit
    rate limit: Stripe limits requests to 100 per second | rate limiting: Stripe throttles callers above 100 a second
    branching: Pull requests are squash merged into main | git workflow: Each PR lands on main as one squashed commit
""")
def test_new_words_for_the_same_sentence_are_a_retelling(one, other):
    assert retells(one, other)


@pairs("""
    parser: The parser reads dates as UTC | parser: Large files slow the parser
    parser: The parser reads dates as UTC | parser: The parser never reads dates as UTC
    parser: The parser reads dates as UTC | releases: Tags are signed
""")
def test_another_sentence_meaning_or_subject_is_no_retelling(one, other):
    assert not retells(one, other)


@pytest.mark.parametrize(
    "text",
    [
        "# Rules\r\n\r\n- Be brief.\r\n- Run the migrations\r\n  before the **tests**; they are slow otherwise.\r\n",
        "Be brief\nAlways run migrations before tests\nNever push",
        '[{"claim": "Never push.", "subject": "git"}, {"claim": "Run migrations before tests.", "kind": "fact"}]',
        "- db: Run migrations before tests. (session 1a2b3c4d, e8)",
    ],
)
def test_a_claim_is_found_in_what_the_agent_was_told_but_its_opposite_is_not(text):
    told = KnownContext([text])
    assert told.says("Migrations must be applied before the test suite")
    assert not told.says("Run migrations after the tests")
    assert not told.says("Run migrations with --fake before the tests")
