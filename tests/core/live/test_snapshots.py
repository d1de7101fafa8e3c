"""From a terminal's bytes to the text that may leave it."""

import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backbrief.core.live.emulator import Emulator
from backbrief.core.live.snapshot import HISTORY_ROWS, snapshot_text
from backbrief.core.redact import Redactor
from backbrief.schemas.live import MAX_SNAPSHOT_CHARS
from tests.support.corpus import CORPUS, needs_corpus

KEY = "sk-ant-api03-" + "Zq7Lm2Xw9Rt4Vb8Nc3Kd6Hf1Jg5Py0Se" * 2
TOKEN = "ghp_" + "R8u2Kx7Qm4Vt9Ln3Bc6Wd1Zy5Hs0Jf8Pe2Ga"
REDACT = Redactor(["plum-orchard-lantern-42"]).redact
FAILING_COMMANDS = """\
$ echo "héllo"
héllo
downloading 100%
$ ls missing.txt
ls: cannot access 'missing.txt': No such file or directory
$ python3 -c "assert 6 == 7"
Traceback (most recent call last):
  File "<string>", line 1, in <module>
AssertionError"""


def sent(emulator):
    return snapshot_text(emulator.lines(), REDACT)


def fed(*writes, columns=40, rows=6):
    emulator = Emulator(columns, rows)
    for write in writes:
        emulator.feed(write if isinstance(write, bytes) else write.replace("\n", "\r\n").encode())
    return emulator


def leaks(secret, text):
    squeezed = "".join(text.replace("│", "").split())
    return [secret[i : i + 8] for i in range(len(secret) - 7) if secret[i : i + 8] in squeezed]


@needs_corpus
@pytest.mark.parametrize(
    ("name", "screen"),
    [
        ("failing-commands-v2", FAILING_COMMANDS),
        ("failing-commands-v3", FAILING_COMMANDS),
        ("markers-input", "start\nmiddle\nmore\nend\ndone"),
        ("resizing", "hello world!"),
        ("simple", "\n".join(["hello"] * 11)),
    ],
)
def test_a_recording_renders_as_it_was_seen(name, screen):
    path = CORPUS / "asciinema" / f"{name}.cast"
    header, *events = (json.loads(line) for line in path.read_text().splitlines() if line[:1] in ("[", "{"))
    size = header.get("term") or {"cols": header["width"], "rows": header["height"]}
    emulator = Emulator(size["cols"], size["rows"])
    for _, code, data in events:
        if code == "o":
            emulator.feed(data.encode())
        elif code == "r":
            emulator.resize(*map(int, data.split("x")))
    assert sent(emulator) == screen


@pytest.mark.parametrize(
    ("output", "screen"),
    [
        ("10%\r55%\r100%\n", "100%"),
        ("old\nrows\n\x1b[2J\x1b[Hnew", "new"),
        ("a\nb\nc\n\x1b[2A\x1b[2Kx\x1b[J", "a\nx"),
        ("shell\n\x1b[?1049h\x1b[Heditor", "editor"),
        ("shell\n\x1b[?1049h\x1b[Heditor\x1b[?1049lback", "shell\nback"),
        ("⚠️ careful 日本語", "⚠ careful 日本語"),
        ("\x1b[>1u\x1b[<u\x1b[?u\x1b[4:3m\x1b[2 q\x1b[>4;2m\x1b[?2026$pplain\x1b[38:2::1:2:3m", "plain"),
        ("\x1b]0;title\x07\x1b]52;c;Y2xpcA==\x1b\\\x1bP+q544e\x1b\\\x1b_Gf=1;AAAA\x1b\\shown", "shown"),
        ("\x1b[1;2;3;4Aodd \x1b[7Kbut shown", "odd but shown"),
        ("\x1b[1;3r\x1b[3;1H1\n2\n3\n4\x1b[r\x1b[4;1Hbox", "1\n2\n3\n4\nbox"),
    ],
)
def test_output_renders_the_same_however_it_is_cut_into_writes(output, screen):
    data = output.replace("\n", "\r\n").encode()
    assert sent(fed(data)) == screen
    assert sent(fed(*(bytes([byte]) for byte in data))) == screen


@pytest.mark.parametrize("secret", [KEY, TOKEN, "plum-orchard-lantern-42"])
def test_a_secret_split_across_two_writes_shows_at_no_moment(secret):
    for cut in range(1, len(secret)):
        emulator = fed("found " + secret[:cut], columns=100)
        assert not leaks(secret, sent(emulator)), cut
        emulator.feed(f"\x1b[1m{secret[cut:]} in it\r\n".encode())
        assert sent(emulator).startswith("found [REDACTED:")
        assert not leaks(secret, sent(emulator))


@pytest.mark.parametrize("secret", [KEY, TOKEN, "plum-orchard-lantern-42"])
def test_a_secret_that_the_terminal_wraps_or_scrolls_or_resizes_is_removed(secret):
    for indent in range(0, 30, 3):
        emulator = fed("." * indent + f" {secret}\n", columns=30, rows=4)
        for step in range(6):
            assert "[REDACTED:" in sent(emulator)
            assert not leaks(secret, sent(emulator))
            emulator.feed(b"more\r\n")
            if step < 2:
                emulator.resize(17 + 25 * step, 4 - step)


@pytest.mark.parametrize("frame", ["{}", "  {}", "│ {:36} │"])
@pytest.mark.parametrize(
    ("line", "secret"),
    [
        (f"The key is {KEY} as you asked", KEY),
        (f"Here it comes, at last: {TOKEN}", TOKEN),
        ("curl -H 'Authorization: Bearer f81Kq0Zr7Lm2Xw9Rt4Vb8Nc3'", "f81Kq0Zr7Lm2Xw9Rt4Vb8Nc3"),
    ],
)
def test_a_secret_that_a_program_wraps_itself_is_removed(frame, line, secret):
    by_words = textwrap.wrap(line, 36, break_on_hyphens=False)
    by_width = [line[start : start + 36] for start in range(0, len(line), 36)]
    for rows in (by_words, by_width):
        text = sent(fed("".join(frame.format(row) + "\n" for row in rows), "\nnext\n"))
        assert not leaks(secret, text), text
        assert text.endswith("\nnext")


def test_full_rows_with_no_secret_between_them_stay_apart():
    rows = ["a line that fills its row to the end", f"{TOKEN}", "", "and then another"]
    assert sent(fed("\n".join(rows) + "\n")).split("\n") == [rows[0], "[REDACTED:github_token]", *rows[2:]]


def test_a_private_key_that_began_far_above_the_snapshot_is_removed():
    body = "".join(f"MIIEv{index:03}ADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n" for index in range(100))
    assert "ADANBgkq" not in sent(fed("-----BEGIN PRIVATE KEY-----\n", body, columns=80))


def test_the_tail_of_a_secret_whose_head_is_gone_is_not_sent():
    emulator = fed(f"{KEY}\n")
    for _ in range(HISTORY_ROWS + 8):
        emulator.feed(b"\r\n")
        assert not leaks(KEY, sent(emulator))
    emulator.skip()
    emulator.feed(f"{KEY[20:]} and on\r\n".encode())
    assert sent(emulator) == "… and on"


def test_a_snapshot_is_the_end_of_the_output_and_small():
    text = sent(fed("".join(f"row {index} " + "word " * 30 + "\n" for index in range(200)), columns=200))
    assert len(text) == MAX_SNAPSHOT_CHARS
    assert text.split("\n")[-1].startswith("row 199")


SEQUENCES = st.builds(
    "\x1b[{}{}{}".format,
    st.sampled_from(["", "?", ">"]),
    st.text("0123469;", max_size=4),
    st.characters(min_codepoint=64, max_codepoint=126),
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(SEQUENCES | st.text(max_size=30) | st.tuples(st.integers(0, 12), st.integers(0, 6)), max_size=20))
def test_after_any_output_the_terminal_still_renders(steps):
    emulator = Emulator(10, 4)
    for step in steps:
        emulator.resize(*step) if isinstance(step, tuple) else emulator.feed(step.encode())
        assert "\x1b" not in sent(emulator)
    emulator.resize(20, 4)
    emulator.feed(b"\x07\x18\x07\x1bcfine")
    assert sent(emulator) == "fine"
