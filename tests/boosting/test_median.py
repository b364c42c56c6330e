import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoboost.boosting.median import FEW_MEMBERS, weighted_median

median = jax.jit(weighted_median)


@pytest.mark.parametrize("members", [5, FEW_MEMBERS + 6])
@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**31), decimals=st.sampled_from([0, 6]))
def test_whole_votes_give_the_median_of_repeated_values(members, seed, decimals):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy((members, 2, 9)).round(decimals).astype(np.float32)
    votes = np.append(1, rng.integers(0, 4, members - 1))
    expected = np.median(np.repeat(values, votes, axis=0), axis=0)
    found = median(values, votes[:, None, None].astype(np.float32))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_many_members_may_be_infinite_or_nan_and_the_middle_one_has_the_gradient():
    values, votes = np.tile(np.arange(31.0)[:, None, None], 3), np.ones((31, 1, 1))
    values[[0, -1], 0, 1], values[3, 0, 2] = (-np.inf, np.inf), np.nan
    np.testing.assert_array_equal(median(values, votes), [[15, 15, np.nan]])
    slopes = jax.grad(lambda v: median(v, votes)[0, 0])(values)
    np.testing.assert_array_equal(slopes[:, 0, 0], np.arange(31) == 15)


def test_a_negligible_vote_between_two_halves_leaves_them_tied():
    values, votes = np.float32([[0, 0.1, 10], [1, 1e-7, 1]])[:, :, None, None]
    assert median(values, votes) == 5 == -median(-values, votes)
