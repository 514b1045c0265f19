"""Fitting a confidence to verdicts."""

import numpy as np
import pytest

from fairseq_dlsm.rewriting.confidence import Logistic


def test_many_verdicts_replace_the_weights_and_few_hardly_move_them():
    start, truth = Logistic(1, {"x": 1, "y": 0, "fixed": 2}), Logistic(-1, {"x": -2, "y": 0.05, "fixed": 2})
    rows = [{"x": x, "y": 5 + 20 * y, "fixed": 1} for x, y in np.random.default_rng(0).normal(size=(4000, 2))]
    verdicts = [truth(row, {}) for row in rows]
    assert start.refitted(rows, verdicts).to_state() == pytest.approx(truth.to_state(), rel=0.05)
    few = start.refitted(rows[:3], verdicts[:3], penalty=300)
    assert few != start and few.to_state() == pytest.approx(start.to_state(), abs=0.1)
    assert start.refitted([], []) == start == Logistic.from_state(start.to_state())
