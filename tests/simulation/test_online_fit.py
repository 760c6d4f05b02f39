import runpy
from itertools import islice
from pathlib import Path

import pytest

FITS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/theory/fits.py"))


@pytest.mark.parametrize("case", FITS["CASES"])
def test_the_online_logistic_fit_stays_within_a_standard_error_of_the_exact_one(case):
    assert max(islice(FITS["logistic_errors"](case, seed=0), 28)) < 0.7
