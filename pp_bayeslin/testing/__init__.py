"""For test suites: assertions that hold a sampler to an exact answer, and samplers that are wrong on purpose."""

from pp_bayeslin.testing.assertions import assert_matches, assert_sampler
from pp_bayeslin.testing.faults import FAULTS, wrong_draws

__all__ = ["FAULTS", "assert_matches", "assert_sampler", "wrong_draws"]
