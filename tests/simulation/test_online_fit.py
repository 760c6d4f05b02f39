from itertools import islice

import pytest

from benchmarks.theory.fits import CASES, logistic_errors


@pytest.mark.parametrize("case", CASES)
def test_the_online_logistic_fit_stays_within_a_standard_error_of_the_exact_one(case):
    assert max(islice(logistic_errors(case, seed=0), 28)) < 0.7
