import io
import os
import random
import resource
import signal
import tracemalloc

import pytest
import zstandard

from backbrief.admin.backups import back_up, check, restore
from backbrief.schemas.errors import BackbriefError
from backbrief.store.backup.file import BackupReader, BadBackupError, writing
from tests.support.archive import column, rows
from tests.support.filling import contents


def test_a_cut_at_any_length_and_a_change_to_any_byte_are_refused(released):
    whole = released.read_bytes()
    for at in (*range(64), *range(64, len(whole), 37), *range(len(whole) - 64, len(whole))):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            with pytest.raises(BadBackupError):
                BackupReader(io.BytesIO(damaged))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: whole[:-1], "is cut short"),
        (lambda whole: whole + b"\n", "does not end with its checksum"),
        (lambda whole: whole[:99] + b"edited" + whole[105:], "checksum does not match"),
        (lambda whole: b"PGDMP" + whole, "is not a Backbrief backup"),
        (zstandard.compress, "is not a Backbrief backup"),
        (lambda whole: whole[:24] + b"\2" + whole[25:], "newer Backbrief (format 2)"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is_before_any_archive_is_made(released, run, tmp_path, change, cause):
    (tmp_path / "bad").write_bytes(change(released.read_bytes()))
    code, out, err = run("restore", tmp_path / "bad")
    assert (code, out, cause in err) == (1, "", True), err
    assert not os.path.lexists(f"{os.environ['BACKBRIEF_HOME']}/postgres")


def test_a_file_can_be_checked_with_no_archive_and_read_with_plain_zstandard(released, run, tmp_path):
    code, out, _ = run("restore", "--check", released)
    assert (code, "6 sessions, 26 events, 4 summaries" in out) == (0, True)
    assert (run("restore", tmp_path / "missing")[0], run("restore", tmp_path)[0]) == (2, 1)
    with zstandard.ZstdDecompressor().stream_reader(released.read_bytes(), read_across_frames=True) as stream:
        assert stream.read().startswith(b'{"revision":"0010"')


def forged(released, path, change):
    """With a true checksum. `change` gets the manifest, and each table's rows."""
    with released.open("rb") as source, path.open("wb") as target:
        reader = BackupReader(source)
        tables = {part.table: b"".join(reader.rows(part.rows)) for part in reader.manifest.parts}
        change(reader.manifest, tables)
        with writing(target, reader.manifest) as write:
            write(b"".join(tables.values()))
    return path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: setattr(manifest, "revision", "9999"), "newer Backbrief .*schema 9999"),
        (lambda manifest, _: setattr(manifest.parts[0], "table", "marks; DROP TABLE marks"), "list of contents"),
        (lambda manifest, _: setattr(manifest.parts[0], "table", "pg_authid"), "not those of schema 0010"),
        (lambda manifest, _: manifest.parts[0].columns.pop(), "not those of schema 0010"),
        (lambda _, tables: tables.update(marks=b"x\tDROP TABLE marks;\n"), "a row of marks that the database refuses"),
        (lambda _, tables: tables.update(marks=b"\\.\n"), "marks has not the 1 rows"),
        (lambda _, tables: tables.popitem(), "fewer rows"),
        (lambda _, tables: tables.update(more=b"DROP TABLE marks;\n"), "more rows"),
    ],
)
def test_a_forged_file_changes_nothing_however_late_it_fails(archive, released, tmp_path, change, cause):
    rows("INSERT INTO hosts (name) VALUES ('here')")
    before = contents(archive.engine)
    with pytest.raises(BackbriefError, match=cause):
        restore(archive, forged(released, tmp_path / "forged", change))
    assert contents(archive.engine) == before


def test_a_backup_replaces_a_file_only_when_told_to_and_never_a_pipe(archive, run, tmp_path):
    (file := tmp_path / "old").write_text("the only copy")
    os.mkfifo(tmp_path / "pipe")
    assert (run("backup", file)[0], file.read_text()) == (1, "the only copy")
    assert run("backup", tmp_path / "pipe", "--force")[0] == 1
    assert "Cannot write" in run("backup", tmp_path / "no" / "folder")[2]
    assert (run("backup", file, "--force")[0], check(file)["rows"]["marks"]) == (0, 0)


def test_a_full_disk_leaves_the_earlier_backup_and_nothing_else(archive, tmp_path):
    (file := tmp_path / "old").write_text("the only copy")
    rows("INSERT INTO marks (name) SELECT md5(CAST(n AS text)) FROM generate_series(1, 30000) AS n")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(BackbriefError, match="Cannot write"):
            back_up(archive, file, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert ([each.name for each in tmp_path.iterdir()], file.read_text()) == (["old"], "the only copy")
    assert column("SELECT count(*) FROM marks") == [30000]


def test_memory_does_not_grow_with_the_archive(archive, move, tmp_path):
    text = random.Random(0).randbytes(10_000).hex()
    rows(
        "INSERT INTO digest_narratives SELECT n, '{}', to_jsonb(:text || n) FROM generate_series(1, 1500) n", text=text
    )
    new = move()
    tracemalloc.start()
    back_up(archive, tmp_path / "backup")
    restore(new, tmp_path / "backup")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15_000_000 < 30_000_000 < column("SELECT sum(length(paragraph::text)) FROM digest_narratives")[0]
