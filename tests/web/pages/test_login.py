import os
import re
import subprocess
from tempfile import TemporaryFile

import httpx
import pytest

from backbrief.auth.tokens import hashed, revoke_token
from backbrief.settings import load_settings
from backbrief.web.pages import actions, facts, login, operations, reports, sessions, standup
from tests.support.archive import column, id_of, rows
from tests.support.cli import BACKBRIEF, backbrief
from tests.support.pages import PAGES, form_key, link_to, log_in, text_of


def _routes(*modules):
    listed = ((method, route.path) for each in modules for route in each.router.routes for method in route.methods)
    return [(method, re.sub(r"\{.*?\}", "1", path)) for method, path in listed]


def test_no_page_or_button_answers_without_a_login_or_to_a_push_token(api):
    for method, path in _routes(actions, facts, operations, reports, sessions, standup):
        refused = api.request(method, path, scope=None)
        assert (refused.status_code, "backbrief login" in text_of(refused)) == (401, True), path
        assert api.request(method, path, "push").status_code == 403, path


def test_a_link_logs_in_once_and_leaves_no_code_behind(api, client):
    link = link_to(api)
    stored = str(rows("SELECT * FROM logins"))
    first = client.get(link)

    private = first.headers["location"].rstrip("/")
    assert (first.status_code, len(private)) == (303, 23)
    assert re.search(f"HttpOnly.*Path={private}; SameSite=lax$", first.headers["set-cookie"])
    assert (client.get(f"{private}/").status_code, client.get("/").status_code) == (200, 401)
    again = api.request("GET", link, scope=None)
    assert (again.status_code, "set-cookie" in again.headers) == (401, False)
    assert link.partition("=")[2] not in stored
    assert next(iter(client.cookies.values())) not in str(rows("SELECT * FROM logins"))


def test_a_link_and_a_cookie_end_in_time_and_neither_stands_for_the_other(api, client):
    log_in(client, api)
    [(name, cookie)], link = client.cookies.items(), link_to(api)
    assert api.request("GET", "/", None, {"Cookie": f"{name}={link.partition('=')[2]}"}).status_code == 401
    assert api.request("GET", f"/login?code={cookie}", None).status_code == 401

    rows("UPDATE logins SET expires_at = expires_at - interval '11 minutes'")
    assert (api.request("GET", link, None).status_code, client.get("/").status_code) == (401, 200)
    rows("UPDATE logins SET expires_at = expires_at - interval '30 days'")
    assert client.get("/").status_code == 401


def test_a_cookie_is_secure_behind_https_and_never_opens_the_api(api, client):
    proxied = api.request("GET", link_to(api), None, {"X-Forwarded-Proto": "https"})
    assert re.fullmatch("__Host-backbrief=.*; Secure", proxied.headers["set-cookie"])
    log_in(client, api)
    [(name, cookie)] = client.cookies.items()
    assert api.request("GET", "/api/sessions", None, {"Cookie": f"{name}={cookie}"}).status_code == 401
    assert client.get("/api/sessions").status_code == 404


def test_a_cookie_that_an_earlier_version_sent_to_every_port_opens_nothing(api):
    rows("INSERT INTO logins VALUES (:sha256, 'cookie', NULL, now() + interval '1 day')", sha256=hashed("0" * 64))

    assert api.request("GET", "/", None, {"Cookie": f"backbrief_login={'0' * 64}"}).status_code == 401


def test_revoking_a_token_ends_its_cookies(api, client):
    for refused in ("bb_wrong", api.token("push")):
        assert client.post("/login", data={"token": refused}).status_code == 401
    done = client.post("/login", data={"token": f" {api.token('read')}\n", "back": "/usage?by=hour"})
    page = done.headers["location"]
    assert (page.endswith("/usage?by=hour"), client.get(page).status_code) == (True, 200)
    revoke_token(api.archive, "read")
    assert client.get(page).status_code == 401


def test_logging_out_ends_a_copy_of_the_cookie_too(api, client):
    log_in(client, api)
    [(name, cookie)] = client.cookies.items()
    client.post("/logout", data={"key": form_key(client)})
    assert not client.cookies
    assert api.request("GET", "/", None, {"Cookie": f"{name}={cookie}"}).status_code == 401


def test_a_reader_sees_no_buttons_and_cannot_write(api, client, summarized):
    log_in(client, api, "read")
    for path in (*PAGES, f"/sessions/{id_of(summarized)}"):
        assert re.findall(r'method="post" action="/-/\w+(.*?)"', client.get(path).text) == ["/logout"], path
    key = form_key(client)
    assert {client.post(path, data={"key": key}).status_code for _, path in _routes(actions)} == {403}


def test_a_cookie_writes_only_from_the_archives_own_page(api, client):
    log_in(client, api)
    key = form_key(client)
    for _, path in _routes(actions, login):
        for data, headers in (
            ({}, {}),
            ({"key": "é" * 64}, {}),
            ({"key": key}, {"Sec-Fetch-Site": "same-site"}),
            ({"key": key}, {"Origin": "http://127.0.0.1:1"}),
        ):
            assert client.post(path, data={"name": "forged", **data}, headers=headers).status_code == 403, path
    assert client.post("/compare/marks", data={"name": "own", "key": key}).status_code == 303
    assert column("SELECT name FROM marks") == ["own"]
    foreign = client.post("/login", data={"token": api.token("admin")}, headers={"Sec-Fetch-Site": "cross-site"})
    assert foreign.status_code == 403


def test_no_redirect_leaves_the_server(api, client):
    for back in ("//other.test", "https://other.test", "/\\other.test", "/\t/other.test", "/a\r\nX: y", "/a\n"):
        done = client.post("/login", data={"token": api.token("read"), "back": back})
        assert re.fullmatch(r"/-/\w+/", done.headers["location"])


@pytest.mark.parametrize("host", ["localhost", "other.test"])
def test_every_answer_has_the_strict_headers(api, host):
    for path, scope in (("/", "read"), ("/", None), ("/static/pages.css", None), ("/api/sessions", "read")):
        response = api.request("GET", path, scope, {"Host": host})
        policy = response.headers["content-security-policy"]
        assert ("default-src 'none'" in policy, "frame-ancestors 'none'" in policy) == (True, True)
        assert "unsafe" not in policy
        assert response.headers["x-content-type-options"] == "nosniff"
        assert response.headers["referrer-policy"] == "no-referrer"
        assert (response.status_code == 400) == (host == "other.test")


def test_up_prints_a_link_each_time_and_logs_none(archive, fleet):
    outputs = [fleet.up().stdout, fleet.up().stdout, backbrief("login").stdout]
    links = [re.search(r"http://\S+/login\?code=\w+", output)[0] for output in outputs]

    with httpx.Client(follow_redirects=True, timeout=60) as browser:
        for link in links:
            browser.cookies.clear()
            first_page = browser.get(link)
            assert "No sessions yet" in text_of(first_page)
        fleet_page = browser.get(first_page.url.join("fleet"))
        assert "Fleet healthy" in text_of(fleet_page)
        assert f'href="http://127.0.0.1:{load_settings().config.flower.port}"' in fleet_page.text
        assert backbrief("login", "--revoke-all").returncode == 0
        assert browser.get(fleet_page.url).status_code == 401
    with TemporaryFile("w+") as journal:
        stream = os.fstat(journal.fileno())
        as_a_service = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([*BACKBRIEF, "up", "--detach"], stdout=journal, env=as_a_service, check=True)
        journal.seek(0)
        assert re.search(r"For a link that logs in: .*login\n$", journal.read())
    logs = "".join(path.read_text() for path in (load_settings().home / "logs").iterdir())
    assert logs
    assert not any(link.partition("=")[2] in logs for link in links)
