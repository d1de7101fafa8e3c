import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

from backbrief import AsyncClient, BackbriefError, Client
from backbrief.auth.tokens import create_token, revoke_token, rotate_token
from backbrief.client.remote import DeniedError, RefusedError
from backbrief.schemas.api import Scope
from backbrief.schemas.conversation import MAX_RUN_BYTES
from backbrief.schemas.errors import ConflictError, NotFoundError
from backbrief.web.app import create_app
from tests.conversations.talk import assistant, calling, result, turn, user, work
from tests.support.archive import column, rows
from tests.support.web import Api

KEY = "sk-ant-api03-" + "q7Zr2Lm9Xw4Kp8Vb" * 5


def test_importing_the_package_loads_nothing_and_the_client_no_server_library():
    script = (
        "import sys, backbrief; print(*sys.modules); from backbrief import AsyncClient, Client; print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    bare, with_client = (set(line.split()) for line in printed.splitlines())
    assert not bare & {"httpx", "pydantic", "backbrief.client"}
    assert "httpx" in with_client
    assert not with_client & {"sqlalchemy", "psycopg", "celery", "kombu", "redis", "fastapi", "starlette", "uvicorn"}


def test_any_id_is_a_conversation_of_its_own(client):
    ids = ["a", "A", "a/", "a/runs", "a/../a", "..", ".", "/", "a%2F", "a?b=1#c", " a ", "a\n", "a\0", "a\ufffd"]
    ids += ["summaries", "чат 🙂", "🙂" * 500]
    for each in ids:
        client.append(each, [user(each)])
    assert [client.get_context(each).messages for each in ids] == [[user(each)] for each in ids]
    with pytest.raises(RefusedError, match="1 to 500 characters"):
        client.get_context("")


def test_a_token_reaches_only_the_conversations_that_it_made(api, client):
    client.append("mine", turn("tulips"))
    work()
    with Client(api.url, create_token(api.archive, "rival", Scope.APP), enable_session_summaries=True) as rival:
        assert rival.get_context("mine") == rival.get_context("never used")
        assert rival.get_session_summary("mine") is None
        with pytest.raises(NotFoundError):
            rival.summarize("mine")
        assert rival.append("mine", turn("roses")).number == 1
        assert rival.get_context("mine").messages == turn("roses")
        assert (client.summarize_all().enqueued, rival.summarize_all().enqueued) == (0, 1)
    assert client.get_context("mine").runs == 1


def test_conversations_follow_a_rotated_token_and_not_its_name(api, client):
    client.append("chat", turn("tulips"))
    with Client(api.url, rotate_token(api.archive, "app")) as rotated:
        assert rotated.get_context("chat").runs == 1
    with pytest.raises(DeniedError):
        client.get_context("chat")
    revoke_token(api.archive, "app")
    with Client(api.url, create_token(api.archive, "app", Scope.APP)) as namesake:
        assert namesake.get_context("chat").runs == 0


def test_the_app_scope_opens_the_conversation_routes_and_no_other(api):
    paths = create_app().openapi()["paths"]
    for path, method in [(each, verb) for each in paths for verb in paths[each] if each != "/api/health"]:
        ours = path.startswith("/api/conversations")
        for scope in ("read", "push") if ours else ("app",):
            assert api.request(method, path.replace("{", "").replace("}", ""), scope).status_code == 403, path
        if ours:
            assert "$ref" in json.dumps(next(iter(paths[path][method]["responses"].values())))


def test_a_run_sent_twice_is_stored_once_and_its_id_takes_no_other(client):
    first, again = (client.append("chat", turn("tulips"), run_id="r") for _ in range(2))
    with pytest.raises(ConflictError, match="other messages"):
        client.append("chat", turn("roses"), run_id="r")
    client.append("chat", turn("tulips"))

    assert (first.created, again.created, again.number) == (True, False, 1)
    assert client.get_context("chat").messages == turn("tulips") * 2
    assert column("SELECT count(*) FROM archive_messages") == [4]


def test_both_clients_retry_an_append_whose_answer_was_lost(archive):
    requests = []

    def losing_every_other_answer(app):
        async def proxy(scope, receive, send):
            async def lose(message):
                await send(message | {"status": 502} if "status" in message else message)

            requests.extend([scope["method"]] if scope.get("method") == "POST" else [])
            await app(scope, receive, lose if scope.get("method") == "POST" and len(requests) % 2 else send)

        return proxy

    async def go_on(api):
        async with AsyncClient(api.url, api.token("app")) as client:
            await client.append("chat", turn("roses"))
            return await client.get_context("chat"), await client.get_session_summary("chat")

    with Api(archive, losing_every_other_answer) as api, Client(api.url, api.token("app")) as client:
        client.append("chat", turn("tulips"))
        context, summary = asyncio.run(go_on(api))

    assert len(requests) == 4
    assert (context.messages, summary) == (turn("tulips") + turn("roses"), None)


def test_runs_sent_at_once_stay_whole_and_in_the_order_of_their_numbers(client):
    with ThreadPoolExecutor(8) as pool:
        sent = list(pool.map(lambda n: client.append("chat", turn(n % 12), run_id=str(n % 12)), range(24)))

    in_order = sorted((each.number, each.run_id) for each in sent if each.created)
    assert [number for number, _ in in_order] == list(range(1, 13))
    expected = [message for _, run_id in in_order for message in turn(run_id)]
    assert client.get_context("chat").messages == expected
    assert column("SELECT text FROM archive_messages ORDER BY seq") == [message["content"] for message in expected]


def test_messages_come_back_whole_and_as_a_chat_api_takes_them(client):
    class SdkReply(BaseModel):
        role: str = "assistant"
        content: str = "From an SDK."
        refusal: None = None

    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA/AKIAQ7ZR2LM9XW4KP8VB/" + "A" * 900}}
    whole = [
        {"role": "user", "name": "ana", "content": [{"type": "text", "text": "What is this?\0\r\n"}, picture]},
        assistant("long " * 20_000) | {"name": "writer", "x_trace": {"z": 1, "a": [2.5, None, 10**30]}},
    ]
    client.append("chat", [*whole, assistant("Checked.") | {"tool_calls": None}, SdkReply()], agent="Fact Checker")

    signed = [assistant(text) | {"name": "Fact_Checker"} for text in ("Checked.", "From an SDK.")]
    assert client.get_context("chat").messages == whole + signed


def test_secrets_are_stored_nowhere_and_arguments_still_parse(client, model):
    arguments = json.dumps({"password": 73519024, "key": KEY, "city": "Oslo"})
    use = {"type": "tool_use", "id": "u", "name": "login", "input": {"password": "hunter22x", "id": KEY}}
    sent = [user(f"Use {KEY} for Oslo."), calling("c", arguments=arguments), result("c", KEY), assistant([use])]
    client.append("chat", sent, summary_prompt=f"Mind {KEY}")
    work()

    tables = ("conversations", "conversation_runs", "archive_messages", "agent_summaries")
    stored = str([rows(f"SELECT * FROM {table}") for table in tables]) + str(model.requests[0].body)
    assert not [secret for secret in (KEY, "hunter22x", "73519024") if secret in stored]
    messages = client.get_context("chat", add_session_summary_to_context=False).messages
    assert messages[0] == user("Use [REDACTED:anthropic_key] for Oslo.")
    assert json.loads(messages[1]["tool_calls"][0]["function"]["arguments"])["city"] == "Oslo"


def test_bad_input_is_named_and_stores_nothing(api, client):
    def run(**changes):
        return json.dumps({"run_id": "r", "messages": [user("Tulips?")]} | changes)

    deep = json.loads("[" * 60 + "]" * 60)
    for body, words in (
        ("{", "Invalid JSON"),
        ("", "run_id"),
        (run(messages=[]), "at least 1"),
        (run(messages=[user("x")] * 1001), "at most 1000"),
        (run(messages=[{"role": "robot"}]), "messages.0.role"),
        (run(messages=[user("\ud800")]), "Invalid JSON"),
        (run(messages=[user("x") | {"n": float("nan")}]), "NaN"),
        (run(messages=[user("x") | {"n": deep}]), "nested"),
        (run(messages=[user("x") | {"n": [0] * 100_001}]), "100,000 JSON values"),
        (run(messages=[result("never made")]), "append the call first"),
        (run(options={"summary_chain": "http://127.0.0.1:1"}), "No chain is named"),
        (run(options={"summary_chain": [{"provider": "command", "command": "true"}]}), "summary_chain"),
        (run(options={"baseUrl": "http://127.0.0.1:1"}), "baseUrl"),
        (run(options={"summary_format": "custom"}), "needs a summary_prompt"),
        (run(options={"summary_prompt": "x" * 4001}), "4,000"),
        (run(options={"num_history_runs": -1}), "num_history_runs"),
    ):
        response = api.request("POST", "/api/conversations/chat/runs", "app", content=body)
        assert (response.status_code, words in response.text) == (400, True), response.text
    assert (
        api.request("POST", "/api/conversations/c/runs", "app", content=b" " * (MAX_RUN_BYTES + 1)).status_code == 413
    )
    assert api.request("GET", f"/api/conversations/c/context?num_history_runs={10**30}", "app").status_code == 400
    with pytest.raises(TypeError, match="num_history_run is no option"):
        client.get_context("chat", num_history_run=2)
    with pytest.raises(BackbriefError, match="cannot be written as JSON"):
        client.append("chat", [user(object())])
    assert column("SELECT count(*) FROM archive_sessions") == [0]


def test_odd_but_valid_messages_are_taken_and_summarized(client):
    odd = [
        {"role": "assistant", "tool_calls": [{}, {"id": "\0", "function": {"name": "bash", "arguments": '"\\ud800"'}}]},
        {"role": "tool"},
        assistant([{"type": "tool_use", "id": [1], "name": 2}, {"type": "\0"}, {"type": "text", "text": None}]),
        user([{"type": "tool_result", "tool_use_id": [1], "content": [3, {"type": 4}], "is_error": True}]),
        user("") | {"name": "", "\0": "\0"},
    ]
    client.append("chat", odd, run_id="\0", agent="\0")
    client.append("empty", [user("")])
    nested = [calling("c", arguments="[" * depth + "]" * depth) for depth in range(900, 1000)]
    client.append("deep", nested, enable_session_summaries=False)

    assert work() == ["ok"]
    assert client.get_context("chat", add_history_to_context=True).runs_covered == 1
