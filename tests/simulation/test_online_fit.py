from itertools import islice

import pytest

import almoner as al
from benchmarks.theory.fits import CASES, logistic_errors, ordered_errors


@pytest.mark.parametrize("case", CASES)
def test_the_online_logistic_fit_stays_within_a_standard_error_of_the_exact_one(case):
    assert max(islice(logistic_errors(case, seed=0), 28)) < 0.7


@pytest.mark.parametrize(
    ("make", "most"), [(al.LogisticUCB, 1), (al.LogisticThompson, 1), (al.EffectThompson, 1.5)]
)
def test_any_order_of_rows_gives_the_exact_fit_within_sampling_error(make, most):
    assert max(ordered_errors(make, seed=0, rows=100_000).values()) < most
