"""Secrets as an agent meets them: in a shell line, or in what that printed."""

import json
from dataclasses import asdict

import pytest

from backbrief.core.batching import to_batches
from backbrief.core.redact import Redactor
from backbrief.schemas.event import Action, Cursor, Event, Kind, SessionInfo
from tests.core.secret_shapes import SHAPES, chosen, generated, hexadecimal, letters, uuid

REDACTOR = Redactor()
COMMIT = hexadecimal(40)


def call(text, action=Action.SHELL, **fields):
    return Event(kind=Kind.TOOL_CALL, action=action, call_id="c1", text=text, **fields)


def result(text, call_id="c1"):
    return Event(kind=Kind.TOOL_RESULT, call_id=call_id, text=text)


def stored(*events, cursor=None):
    [batch] = to_batches([SessionInfo(native_id="s"), *events], cursor or Cursor(), "test", REDACTOR.redact)
    return [keyed.event.text for keyed in batch.events]


@pytest.mark.parametrize(
    ("command", "output", "secret"), [each[1:] for each in SHAPES], ids=[each[0] for each in SHAPES]
)
def test_a_secret_goes_and_a_second_redaction_finds_nothing(command, output, secret):
    texts = stored(call(command.replace("§", secret)), result(output.replace("§", secret)))
    assert not any(part in text for text in texts for part in (secret[:10], secret[-10:]))
    assert stored(call(texts[0]), result(texts[1])) == texts


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git rev-parse HEAD", COMMIT),
        ("git log --grep token", f"commit {COMMIT}\n    Rotate the token\n{COMMIT}"),
        ("cat auth/token.go", f'const fixture = "{COMMIT}"'),
        ("grep -rn password src", "src/login.py:12:def check_password2Factor(user):\nsrc/a.ts:1200:12:warning:unused"),
        ("go test ./auth -run TestToken", "--- PASS: TestOAuth2TokenRefresh (0.00s)\nok"),
        ("docker run -d shop", hexadecimal(64)),
        ("uuidgen", uuid()),
        ("mktemp", "/tmp/tmp.Xk3fQ9zLp2"),
        ("kubectl get secrets", "NAME   TYPE     DATA   AGE\ndb     Opaque   2      14d"),
        ("kubectl logs auth-7d9f8b6c5d-x2k9q", f"login ok request_id={letters(20)}"),
        ("gh auth token", "Unauthorized"),
        ("gh pr view 12 --json author", '{"author": {"login": "Builder2024"}, "title": "Fix token leak shop#1797"}'),
        ("cat ~/.ssh/id_ed25519.pub", f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5{letters(48)} key"),
        ("cat go.sum", f"golang.org/x/oauth2 v0.20.0 h1:{letters(43)}="),
        ("cat package-lock.json", f'"node_modules/js-tokens": {{\n  "integrity": "sha512-{letters(86)}=="'),
        ("npm run build", "dist/auth-B7xQ2kLp.js  12 kB\ndist/token-Zk39XqLw7R.js.map"),
        (f"stripe customers retrieve cus_{letters(14)}", f'{{"auth": null, "id": "{letters(20)}"}}'),
        ("cat README.md", "| name | token |\n|---|---|\n| limit | 4096 |\nBYPASS=true COMPASS=north API_KEYS=[]"),
        ("cat config.js", 'const limit = options.maxTokens || "4096"; get("password", "email")'),
    ],
)
def test_hashes_ids_and_names_stay(command, output):
    assert stored(call(command), result(output)) == [command, output]


def test_only_the_result_of_the_call_that_asked_is_taken_for_its_secret():
    texts = stored(call("heroku auth:token"), result(COMMIT, call_id="c0"), result(COMMIT))
    assert texts[1:] == [COMMIT, "[REDACTED:secret]"]


def test_a_file_named_for_a_secret_is_known_through_a_reading_tool():
    read = call("{}", Action.READ, paths=("/srv/shop/config/master.key",))
    assert stored(read, result(f"     1→{hexadecimal(32)}\n"))[1] == "     1→[REDACTED:secret]\n"


def test_a_result_that_comes_in_a_later_reading_is_known_by_its_call():
    cursor = Cursor(offset=100)
    stored(call("pass show shop/db"), cursor=cursor)
    resumed = Cursor(**json.loads(json.dumps(asdict(cursor))))
    assert stored(result(chosen()), cursor=resumed) == ["[REDACTED:secret]"]


@pytest.mark.parametrize(
    "frame",
    [
        "     1\tmachine api.example\n     2\t  login dev\n     3\t  password §\n     4\tmachine b",
        "db.example:5432:shop:app:§\nnext",
        "  password: ${DB_PASSWORD:-§}\n",
        "kind: Secret\nmetadata:\n  name: mail\ndata:\n  relay: §\ntype: Opaque",
        "| user | password |\n|---|---|\n| dev | § |\n",
        "The token is §, so use it.",
    ],
)
def test_only_the_secret_goes_also_inside_a_json_string(frame):
    for text in (frame, json.dumps(frame), frame.replace("\n", "\r\n")):
        before, after = text.replace(r"\u00a7", "§").split("§")
        redacted = REDACTOR.redact(before + generated() + after)
        assert redacted in {f"{before}[REDACTED:{kind}]{after}" for kind in ("password", "secret", "token")}
