"""Under which conditions a wrong formula is right."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from pp_bayeslin.derivations.formulas.attempt import Attempt
from pp_bayeslin.derivations.formulas.problems import Problem


def _is_diagonal(p: Problem) -> bool:
    return np.array_equal(p.prior_cov, np.diag(p.prior_cov.diagonal()))


_CONDITIONS: dict[str, Callable[[Problem], bool]] = {
    "σ = 1": lambda p: p.noise_sd == 1,
    "Σₚ is diagonal": _is_diagonal,
    "Σₚ is a multiple of I": lambda p: _is_diagonal(p) and np.ptp(p.prior_cov.diagonal()) == 0,
    "Σₚ = I": lambda p: np.array_equal(p.prior_cov, np.eye(len(p.prior_cov))),
    "there is one weight": lambda p: p.shape[1] == 1,
    "there is one observation": lambda p: p.shape[0] == 1,
    "there is one new point": lambda p: p.shape[2] == 1,
    "n = N (as many observations as weights)": lambda p: p.shape[0] == p.shape[1],
    "n ≥ N (at least as many observations as weights)": lambda p: p.shape[0] >= p.shape[1],
    "n > N (more observations than weights)": lambda p: p.shape[0] > p.shape[1],
    "n ≤ N (no more observations than weights)": lambda p: p.shape[0] <= p.shape[1],
    "n < N (fewer observations than weights)": lambda p: p.shape[0] < p.shape[1],
    "σ ≤ 1": lambda p: p.noise_sd <= 1,
    "σ ≥ 1": lambda p: p.noise_sd >= 1,
    "there is more than one weight": lambda p: p.shape[1] > 1,
    "there is more than one observation": lambda p: p.shape[0] > 1,
    "there is more than one new point": lambda p: p.shape[2] > 1,
}
#: A condition that fewer problems meet could hold by chance.
_FEWEST = 3


def holds_when(attempts: Sequence[Attempt], has_new_points: bool) -> str | None:
    """Such as "right only when Σₚ is diagonal"; None if no simple condition marks out problems that it gets right."""
    right = np.array([a.fault is None for a in attempts])
    names = [name for name in _CONDITIONS if has_new_points or "new point" not in name]
    met = {name: np.array([_CONDITIONS[name](a.problem) for a in attempts]) for name in names}
    sufficient = {}
    for terms in (terms for count in (1, 2, 3) for terms in combinations(names, count)):
        where = np.logical_and.reduce([met[name] for name in terms])
        if where.sum() >= _FEWEST and right[where].all():
            sufficient[terms] = where
    chosen: list[tuple[str, ...]] = []
    # A wrong formula comes within the tolerance now and then by luck, and no condition need account for that.
    left = np.array([a.fault is None and max(a.errors.values()) < 1e-9 for a in attempts])
    while sufficient and len(chosen) < 3:
        best = max(sufficient, key=lambda terms: ((sufficient[terms] & left).sum(), -len(terms)))
        if not (sufficient[best] & left).any():
            break
        chosen.append(best)
        left &= ~sufficient[best]
    if not chosen:
        return None
    return f"right {'when' if left.any() else 'only when'} " + ", or when ".join(map(" and ".join, chosen))
