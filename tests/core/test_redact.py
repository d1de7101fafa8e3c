"""Every secret here is invented, and put together at run time so that no scanner takes this file for a leak."""

import json
import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backbrief.core.redact import Redactor

REDACTOR = Redactor()
ALNUM = string.ascii_letters + string.digits
COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"
UUID = "3f2b8c1e-7a4d-4e0b-9c55-1d2e3f4a5b6c"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(length + seed).choices(alphabet, k=length))


TOKENS = [
    ("anthropic_key", "sk-" + "ant-api03-" + noise(93, ALNUM + "-_") + "AA"),
    ("openai_key", "sk-" + "proj-" + noise(120, ALNUM + "-_")),
    ("openai_key", "sk-" + noise(48)),
    ("openrouter_key", "sk-" + "or-v1-" + noise(64, "0123456789abcdef")),
    ("together_key", "tgp_" + "v1_" + noise(43)),
    ("google_key", "AI" + "za" + noise(35)),
    ("google_key", "ya" + "29." + noise(80)),
    ("aws_key_id", "AK" + "IA" + noise(16, string.ascii_uppercase)),
    ("github_token", "gh" + "p_" + noise(36)),
    ("github_token", "github" + "_pat_" + noise(22) + "_" + noise(59)),
    ("gitlab_token", "gl" + "pat-" + noise(20)),
    ("slack_token", "xo" + "xb-" + noise(12, string.digits) + "-" + noise(24)),
    ("stripe_key", "sk_" + "live_" + noise(24)),
    ("npm_token", "np" + "m_" + noise(36)),
    ("pypi_token", "py" + "pi-AgEIcHlwaS5vcmc" + noise(60)),
    ("huggingface_token", "h" + "f_" + noise(34)),
    ("backbrief_token", "b" + "b_" + noise(42, ALNUM + "-_") + "-"),
    ("jwt", "ey" + "J" + noise(30) + ".ey" + "J" + noise(50) + "." + noise(43)),
    ("api_key", "gs" + "k_" + noise(52)),
    ("api_key", "S" + "G." + noise(22) + "." + noise(43)),
    ("api_key", "sk-" + "lf-" + UUID),
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("frame", ["@", "é @ ü", "KEY_OF_MINE=@\r\n", 'api_key: "@"', r"a\n@\nb", "\x1b[32m@\x1b[0m"])
def test_a_token_known_by_its_shape_is_named_wherever_it_stands(kind, token, frame):
    text = frame.replace("@", token)
    assert REDACTOR.redact(text) == frame.replace("@", f"[REDACTED:{kind}]")
    assert REDACTOR.kinds_in(text) == [kind]


# § stands for the secret.
ANY_VALUE = {
    "password": [
        "export DB_PASSWORD=§",
        "PGPASSWORD=§ psql -h db",
        "docker run -e MYSQL_PWD=§ mysql",
        "\ufeffSMTP_PASS='§'\r\nPORT=25\r\n",
        "db:\n  password: §\n  port: 5432",
        "    12\t  password: §  # rotate",
        "+  POSTGRES_PASSWORD: §",
        "password: |\n  §\nuser: app",
        "- name: DB_PASSWORD\n  value: §\n",
        '{"user": "app", "password": "§"}',
        '{"name": "DB_PASSWORD", "value": "§"}',
        '[db]\npassword = "§"',
        "[db]\npassword = §\n",
        "spring.datasource.password=§",
        'connect(user="app", password="§")',
        'password: str = "§"',
        "const dbPassword = '§';",
        'password := "§"',
        "'password' => '§',",
        'os.environ["DB_PASSWORD"] = "§"',
        'monkeypatch.setenv("DB_PASSWORD", "§")',
        "**Password:** `§`",
        "curl --user 'deploy:§' example.com",
        "<password>§</password>",
        "Server=db;Password=§;Database=shop",
        "host=db password=§ dbname=shop",
        "postgresql://app:§@db.example:5432/shop",
        "redis://:§@cache.example",
        "https://example.com/login?user=a&password=§&next=1",
        "tool --password § --verbose",
        "tool --db-password=§",
        '["tool", "--password", "§"]',
        "curl -sS -u deploy:§ https://example.com",
        "mysql -u root -p§ shop",
        "sshpass -p § ssh host",
        "docker login -u me -p § registry.example",
        "redis-cli -h cache -a § ping",
        "ENV DB_PASSWORD §",
        "CREATE USER app WITH PASSWORD '§';",
        "machine example.com login me password §",
    ],
    "secret": ["client_secret=§&grant_type=code", "JWT_SECRET=§"],
    "token": ["TOKEN=§", "vault --token §", "//registry.example/:_authToken=§", "https://example.com/?token=§"],
    "api_key": ['curl -H "X-Api-Key: §" example.com', "> x-goog-api-key: §\r\n", "SECRET_KEY_BASE=§", "API Key: §"],
    "aws_secret": ["aws_secret_access_key = §", "aws configure set aws_secret_access_key §"],
    "authorization": ["Authorization: Bearer §", '{"authorization": "Basic §"}', "-H 'Proxy-Authorization: token §'"],
}
RANDOM_VALUE = {
    "token": ['token = "§"', "token: §", "https://§@example.com/a.git", "https://example.com/f?sv=1&sig=§"],
    "secret": ["STRIPE_KEY=§", "API_KEY_BACKUP=§", "openai_key = '§'", '{"auth": "§"}'],
    "authorization": ["Authorization: §", "sent Bearer § upstream"],
    "aws_secret": ['"SecretAccessKey": "§"'],
    "slack_webhook": ["https://hooks.slack" + ".com/services/§"],
}


def cases(frames):
    return [(kind, frame) for kind, group in frames.items() for frame in group]


def assert_replaced(frame, value, kind):
    """Also inside a JSON string, and inside one in another."""
    text, expected = frame.replace("§", value), frame.replace("§", f"[REDACTED:{kind}]")
    for _ in range(3):
        assert REDACTOR.redact(text) == expected
        assert REDACTOR.redact(expected) == expected
        text, expected = json.dumps(text, ensure_ascii=False), json.dumps(expected, ensure_ascii=False)


@pytest.mark.parametrize(("kind", "frame"), cases(ANY_VALUE))
def test_any_literal_in_a_secrets_place_goes_and_the_rest_stays(kind, frame):
    for value in ("sword" + "fish", "hunter" + "2", noise(32), COMMIT):
        assert_replaced(frame, value, kind)


@pytest.mark.parametrize(("kind", "frame"), cases(RANDOM_VALUE))
def test_a_name_with_other_uses_loses_only_a_random_value(kind, frame):
    assert_replaced(frame, "T01/B02/" * (kind == "slack_webhook") + noise(40), kind)
    if "Access" not in frame:
        assert REDACTOR.kinds_in(frame.replace("§", "keyword")) == []


@pytest.mark.parametrize(
    ("frame", "value"),
    [
        ('password = "§" # note', r"two \"quoted\" words"),
        ("PASSWORD='§'", "correct horse battery staple"),
        ("PASSWORD=§\nNEXT=1", "p@$$w0rd!#(x"),
        ("password: §", "пароль"),
        ("password: §", "summer.time9"),
        ("s3://id:§@bucket", "ab/" + noise(37)),
        ("PASSWORD=§", "/abc/" + noise(35)),
        ("DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=§", "swordfish"),
        ("password: \x1b[32m§\x1b[0m", "hunter2"),
        ("amqp://app:§@queue.example/", "p@ss:w%2Frd"),
        ('{"password": "§', "cut-off-he"),
        ("PASSWORD=§ run", noise(20_000)),
        ('password="§" run', noise(20_000)),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_an_awkward_password_goes_whole(frame, value):
    assert REDACTOR.redact(frame.replace("§", value)) == frame.replace("§", "[REDACTED:password]")


def test_every_cookie_in_a_header_goes():
    assert_replaced("curl -H 'Cookie: §' example.com", f"theme=dark; sid={noise(24)}", "cookie")


@pytest.mark.parametrize(
    "text",
    [
        f"commit {COMMIT}\n[main {COMMIT[:7]}] Rotate the token",
        f'{{"id": "{UUID}", "key": "{COMMIT}", "idempotency_key": "{UUID}", "next_page_token": "{noise(20)}"}}',
        f"CACHE_KEY={COMMIT} SECRET_ID={UUID}",
        "token = get_token()",
        "token = tokens[0]",
        "password: str",
        "password: SecretStr\n",
        "api_key: str | None = None",
        "def f(self, password=None):",
        "login(user, password=password)",
        "login(password=args.password)",
        "Settings(API_KEY=config.key, DEBUG=1)",
        "self.password = password",
        "secret = load_secret\n",
        "{\n  password: hashed\n}",
        "{ password: input, user }",
        'if password == "": return',
        'input("Password: ").strip()',
        'print("password: " + masked + "!")',
        'type={shown ? "password" : "text"}',
        '{"password": "Password is too short"}',
        'fields = ["password", "email"]',
        "max_tokens=100 tokens: 512 token: 2048 MAX_TOKEN=4096",
        'eos_token = "<|endoftext|>"',
        'api_key=os.environ["OPENAI_API_KEY"]',
        'API_KEY=os.getenv("KEY")',
        'api_key = "OPENAI_API_KEY"',
        "apiKey: process.env.API_KEY",
        'TOKEN=$TOKEN PASSWORD="${DB_PASSWORD:-}" SECRET=$(cat f)',
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "id-token: write",
        'curl -u "$USER:$PASS" -H "Authorization: Bearer $TOKEN"',
        'headers = {"Authorization": f"Bearer {token}"}',
        "export OPENAI_API_KEY=sk-... OTHER_API_KEY=your-key-here PASSWORD=******** SECRET=<secret>",
        "postgresql://<user>:<password>@<host>/db https://example.com:8080/a@b git@example.com:a/b.git",
        "PWD=/Users/Ab1c2d/shop OLDPWD=/tmp PRIVATE_KEY=~/.ssh/id_ed25519 PASSWORD_FILE=/run/secrets/db",
        "--- PASS: TestParse2Json3Way (0.00s)",
        "tests/test_auth.py::test_token PASSED\ntests/test_password.py:12: AssertionError",
        "cat: /etc/passwd: Permission denied",
        "Use the --password option, or --token TOKEN, or --password-stdin.",
        "mysql -u root -p shop; mkdir -p build; docker run -u 1000:1000 -p 80:80 app",
        "task-scheduler-with-a-very-long-name sk-learn-is-not-a-key-at-all hf_hub_download npm_config_cache",
        noise(80) + "-r" + "8_" + noise(60),
        "[REDACTED:password] password=[REDACTED:jwt] password=[REDAC",
    ],
)
def test_ordinary_text_and_code_stay(text):
    assert REDACTOR.redact(text) == text


BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
KEY_LINES = [noise(64, ALNUM + "+/", seed) for seed in range(6)] + [noise(18) + "=="]


@pytest.mark.parametrize("prefix", ["", "+", "    ", "    {}\t", "{}→", "keys/id.pem:{}:", "web-1  | "])
@pytest.mark.parametrize("newline", ["\n", "\r\n", r"\n", r"\\n"])
@pytest.mark.parametrize(
    "lines",
    [
        [BEGIN, *KEY_LINES, END],
        [BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", "", *KEY_LINES, END],
        [BEGIN, *KEY_LINES],
        [*KEY_LINES, END],
    ],
    ids=["whole", "encrypted", "no end", "no start"],
)
def test_a_private_key_goes_however_it_is_printed(prefix, newline, lines):
    key = newline.join(prefix.format(number) + line for number, line in enumerate(lines, 1))
    result = REDACTOR.redact(f"the file:\n{key}\nsee commit {COMMIT}")
    assert result.count("[REDACTED:private_key]") == 1
    assert not any(line[:8] in result or line[-8:] in result for line in KEY_LINES)
    assert result.startswith("the file:\n")
    assert result.endswith(f"\nsee commit {COMMIT}")


def test_a_key_cut_off_in_its_first_line_goes():
    assert REDACTOR.redact(f"{BEGIN}\nMIIEowIBAAKC") == "[REDACTED:private_key]"


def test_code_that_only_names_a_keys_markers_stays():
    code = f'if text.startswith("{BEGIN}") and text.endswith("{END}"):'
    assert REDACTOR.redact(code) == code


def test_secret_values_of_the_environment_go_wherever_they_stand():
    redactor = Redactor.from_environment(
        {
            "DEPLOY_TOKEN": 'odd "valüe"/1\n',
            "vendor_key": noise(20),
            "DATABASE_URL": "postgresql://app:tr0ub%40dor@db/shop",
        }
    )
    for text in ('odd "valüe"/1', r"odd \"val\u00fce\"/1", "odd%20%22val%C3%BCe%22%2F1", noise(20), "tr0ub@dor"):
        assert redactor.redact(f"saw x{text}x") == "saw x[REDACTED:known_secret]x"


def test_paths_flags_and_everyday_words_of_the_environment_stay():
    environ = {
        "PWD": "/home/dev/shop2a3b",
        "SSH_AUTH_SOCK": "/tmp/agent.1234",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/app/key.json",
        "POSTGRES_PASSWORD": "postgres",
        "MAX_THINKING_TOKENS": "10000000",
        "SHOW_PASSWORD": "true",
        "EMPTY_TOKEN": "",
        "GIT_COMMIT": COMMIT,
    }
    text = " ".join(environ.values())
    assert Redactor.from_environment(environ).redact(text) == text


def test_a_known_value_does_not_eat_placeholders():
    assert Redactor(["secret", "REDACTED"]).redact("a secret") == "a [REDACTED:known_secret]"


def test_kinds_are_listed_once_in_order():
    assert REDACTOR.kinds_in(f"PASSWORD=abc1 {TOKENS[0][1]} PASSWORD=abc2") == ["password", "anthropic_key"]


def test_lone_surrogates_and_nul_pass_through():
    assert REDACTOR.redact("\ud83d\0 PASSWORD=ab\udc00cd \ud83d") == "\ud83d\0 PASSWORD=[REDACTED:password] \ud83d"


def test_each_of_very_many_secrets_goes():
    assert REDACTOR.redact("PASSWORD=abc1&" * 5_000) == "PASSWORD=[REDACTED:password]&" * 4_999 + (
        "PASSWORD=[REDACTED:password]"
    )


def test_tokens_joined_by_hyphens_all_go():
    assert REDACTOR.redact(("gh" + "p_" + noise(36) + "-") * 40) == "[REDACTED:github_token]-" * 40


PIECES = [
    *("password", "TOKEN", "api_key", "--secret ", "Authorization: Bearer ", "Cookie: a=", "curl -u a:", "mysql -p"),
    *("=", ": ", '"', "'", "\\", "\\n", "\n", " ", "&", ";", "@", "://", "a:", "[", "]", "-", "é", "\ud800", "hunter2"),
    *(BEGIN, END, KEY_LINES[0], "[REDACTED:token]", *(token for _, token in TOKENS[::4])),
]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = REDACTOR.redact(text)
    assert REDACTOR.redact(once) == once
    assert REDACTOR.kinds_in(once) == []
