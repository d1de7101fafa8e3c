import json
import re

import pytest

from backbrief.auth.tokens import create_token, revoke_token
from backbrief.schemas.api import MAX_UPLOAD_BYTES, Scope
from backbrief.schemas.errors import ConflictError, NotFoundError
from backbrief.web.app import create_app
from backbrief.web.routes import ROUTERS
from tests.support.archive import column, rows
from tests.support.cli import backbrief


def _routes():
    """Those in the OpenAPI document, and those that are listed but keep out of it."""
    documented = {(method.upper(), path) for path, item in create_app().openapi()["paths"].items() for method in item}
    listed = {(method, route.path) for router, _ in ROUTERS for route in router.routes for method in route.methods}
    return sorted((method, re.sub(r"\{.*?\}", "1", path)) for method, path in documented | listed)


def test_only_the_health_check_answers_without_a_good_token(api):
    guarded = [route for route in _routes() if route != ("GET", "/api/health")]
    assert ("GET", "/openapi.json") in guarded
    for method, path in (*guarded, ("GET", "/docs"), ("GET", "/api/health/")):
        for login in ("", "Bearer bb_wrong", f"Basic {api.token('admin')}", b"Bearer \xff\xfe"):
            response = api.request(method, path, scope=None, headers={"Authorization": login} if login else None)
            assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized"), path
    assert api.request("GET", "/api/health", scope=None).json() == {"ok": True}


def test_a_push_token_reads_nothing_and_a_read_token_pushes_nothing(api):
    for method, path in _routes():
        if method == "GET" and path != "/api/health":
            assert api.request(method, path, "push").status_code == 403, path
        if path.startswith("/api/push/"):
            assert api.request(method, path, "read").status_code == 403, path
            assert api.request(method, path, "admin", json={}).status_code == 400, path
    assert api.request("GET", "/openapi.json", "read").status_code == 200


def test_every_reference_in_the_openapi_document_resolves(api):
    response = api.request("GET", "/openapi.json")
    references = re.findall(r'"\$ref":"#/(.*?)"', response.text)
    assert any(reference.endswith("/Event") for reference in references)
    for reference in references:
        found = response.json()
        for step in reference.split("/"):
            found = found[step.replace("~1", "/")]


def test_a_refusal_comes_before_the_body(api):
    def status(token, size):
        return api.status_before_body("/api/push/batches", {"Authorization": f"Bearer {token}", "Content-Length": size})

    assert status("bb_wrong", 1000) == 401
    assert status(api.token("read"), 1000) == 403
    assert status(api.token("push"), MAX_UPLOAD_BYTES + 1) == 413


def test_an_unknown_host_name_is_refused_until_the_config_allows_it(api, configure):
    def ask(host):
        return api.request("GET", "/openapi.json", headers={"Host": host})

    assert 'Add "archive.test" to web.allowedHosts' in ask("archive.test:443").json()["error"]["message"]
    configure({"web": {"allowedHosts": ["Archive.Test"]}})
    assert {ask(host).status_code for host in ("archive.test:443", "LOCALHOST", "[::1]:80")} == {200}
    assert {ask(host).status_code for host in ("localhost.other.test", "a@localhost", "localhost/x", "")} == {400}


def test_an_outage_of_the_database_and_a_broken_config_are_503(api, configure, monkeypatch, tmp_path):
    api.token("admin")
    with monkeypatch.context() as patch:
        patch.setenv("DATABASE_URL", f"postgresql:///backbrief?host={tmp_path}")
        down = api.request("GET", "/openapi.json")
    assert api.request("GET", "/no/such/route").json() == {"error": {"code": "not_found", "message": "Not Found"}}
    configure({"web": {"prot": 1}})
    broken = api.request("GET", "/openapi.json", scope=None)

    for response in (down, broken):
        assert (response.status_code, response.json()["error"]["code"]) == (503, "unavailable")
        assert "/" not in response.json()["error"]["message"]


def test_a_token_is_printed_once_stored_hashed_and_refused_once_revoked(api):
    made = backbrief("token", "create", "laptop", "--scope", "READ")
    assert re.fullmatch(r"bb_[\w-]{43}\n", made.stdout), made.stderr
    login = {"Authorization": f"Bearer {made.stdout.strip()}"}
    assert made.stdout[3:20] not in str(rows("SELECT * FROM api_tokens"))
    assert api.request("GET", "/openapi.json", None, login).status_code == 200

    assert backbrief("token", "revoke", "laptop").returncode == 0

    assert api.request("GET", "/openapi.json", None, login).status_code == 401
    [listed] = json.loads(backbrief("token", "list", "--json").stdout)
    assert set(listed) == {"name", "scope", "host", "user", "created_at", "last_used_at", "revoked_at"}
    assert (listed["name"], listed["scope"]) == ("laptop", "read")
    assert (listed.pop("host"), listed.pop("user")) == (None, None)
    assert all(listed.values())


def test_a_name_belongs_to_one_token_until_that_is_revoked(archive):
    create_token(archive, "laptop", Scope.PUSH)
    with pytest.raises(ConflictError, match="already named laptop"):
        create_token(archive, "laptop", Scope.READ)
    revoke_token(archive, "laptop")
    with pytest.raises(NotFoundError):
        revoke_token(archive, "laptop")
    create_token(archive, "laptop", Scope.READ)
    assert column("SELECT scope FROM api_tokens WHERE revoked_at IS NULL") == ["read"]
