import pytest

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import Format

THIRD = Format((lambda old: {**old, "size": 2 * old["size"]}, lambda old: {**old, "size": old["size"] + 1}))


@pytest.mark.parametrize(("version", "size"), [(1, 11), (2, 6), (3, 5)])
def test_only_the_later_steps_run_and_in_order(version, size):
    stored = {"format": version, "size": 5}
    assert THIRD.upgrade(stored, "a.json") == THIRD.stamp({"size": size})
    assert stored == {"format": version, "size": 5}


@pytest.mark.parametrize(
    ("stored", "message"),
    [({"format": 4}, "newer format 4"), ({}, "damaged"), ({"format": "1"}, "damaged"), ({"format": 1}, "lacks 'size'")],
)
def test_what_cannot_be_upgraded_is_refused_by_name(stored, message):
    with pytest.raises(UserError, match=f"a.json .*{message}"):
        THIRD.upgrade(stored, "a.json")
