import numpy as np
import pytest

import analytic as an
from pp_bayeslin.testing import assert_matches, wrong_draws

EXACT = an.Normal([1.0, -1.0], cov=[[1.0, 0.6], [0.6, 1.0]], names=["slope", "bias"])


def test_right_draws_give_the_result_back():
    result = assert_matches({"beta": EXACT.sample((4, 1000), seed=0)}, EXACT, var={"w": "beta"})
    assert (result.verdict, result.alpha) == ("pass", 1e-4)


def test_the_message_has_the_cause_and_the_table():
    with pytest.raises(AssertionError, match=r"(?s)FAIL: too_narrow.*exact sd.*slope.*bias"):
        assert_matches(wrong_draws("too_narrow", EXACT, (4, 2000), seed=0), EXACT)


def test_a_run_too_short_to_fail_does_not_count_as_a_success():
    with pytest.raises(AssertionError, match=r"(?s)INCONCLUSIVE.*draws\s+in\s+all\s+are\s+needed"):
        assert_matches(EXACT.sample((2, 30), seed=0), EXACT)


def test_wrong_draws_are_seeded_and_are_what_they_claim():
    x = wrong_draws("mean_field", EXACT, (2, 20_000), seed=1)["w"]
    np.testing.assert_array_equal(x, wrong_draws("mean_field", EXACT, (2, 20_000), seed=1)["w"])
    np.testing.assert_allclose(np.cov(x.reshape(-1, 2).T), (1 - 0.6**2) * np.eye(2), atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("typo", EXACT), "fault must be one of"),
        (("prior_ignored", EXACT), "needs a linear model's posterior"),
        (("funnel_neck", EXACT), "needs a posterior with an unknown scale"),
        (("too_wide", EXACT, 1000), "size must be"),
    ],
)
def test_a_fault_that_cannot_be_planted_is_refused(arguments, message):
    with pytest.raises(an.InputError, match=message):
        wrong_draws(*arguments)
