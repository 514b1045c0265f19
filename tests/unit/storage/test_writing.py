import pytest

from fairseq_dlsm.storage import whole_file


@pytest.mark.parametrize("sole_writer", [False, True])
def test_a_file_is_whole_or_as_it_was(tmp_path, sole_writer):
    path = tmp_path / "file"
    with whole_file(path, sole_writer=sole_writer) as partial:
        partial.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path, sole_writer=sole_writer) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_two_writers_do_not_share_a_file(tmp_path):
    with whole_file(tmp_path / "file") as first, whole_file(tmp_path / "file") as second:
        first.write_text("first")
        second.write_text("second")
    assert (tmp_path / "file").read_text() == "first"
