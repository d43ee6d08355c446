"""For test suites: an assertion that draws match an exact answer, and samplers that are wrong on purpose."""

from pp_bayeslin.testing.assertions import assert_matches
from pp_bayeslin.testing.faults import FAULTS, wrong_draws

__all__ = ["FAULTS", "assert_matches", "wrong_draws"]
