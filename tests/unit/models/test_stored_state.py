import pytest

from fairseq_dlsm.models.stored_state import StoredState


@pytest.mark.parametrize(
    ("stored", "strength"),
    [
        ({"format": 2, "priors": ["a.pt", "b.pt"]}, 0),
        ({"format": 2, "strength": 0.3}, 0.3),
        ({"format": 2, "settings": {"negation": "keep"}}, 0.5),
        ({"format": 1, "priors": [{}, {}]}, 0.5),
        ({"format": 3}, 0.5),
    ],
)
def test_a_checkpoint_is_guided_only_if_a_flag_or_a_fit_chose_that(stored, strength):
    state = StoredState(["a", "b"], [], strength=0.5).to_checkpoint()
    assert StoredState.from_checkpoint(state | stored).strength == strength
