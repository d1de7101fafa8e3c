import pytest

from backbrief.core.atomic_write import replacing, write_atomically


def test_a_file_is_replaced_whole_and_is_private(tmp_path):
    path = tmp_path / "state.json"
    path.write_text("old")
    write_atomically(path, "néw")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ("néw".encode(), 0o600)


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "state.json"
    path.write_text("old")

    def write_half():
        with replacing(path) as draft:
            draft.write(b"ne")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_half()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("state.json", "old")]
