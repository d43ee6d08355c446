"""Whether a posterior over scales is proper, and which of its moments exist.

Far out, prior and evidence are both powers of the scales, and the powers change only where scales overtake one
another. So it is enough to look along each direction in which some set of the sds grows, or shrinks, together.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from analytic.errors import InputError
from analytic.unknown.family import Together
from analytic.unknown.problem import Problem

#: Mass that falls faster than this power has every moment that is ever reported.
_LIGHT = 5


def improper(names: Sequence[str], upwards: bool, doubt: str = "") -> InputError:
    which = " and ".join(names)
    advice = "with a lighter tail, such as HalfNormal" if upwards else "that vanishes at 0, such as InverseGamma"
    return InputError(
        f"the posterior is improper{f', {doubt}' * bool(doubt)}: its mass does not fall off with {which} going to "
        f"{'infinity' if upwards else '0'}. Give {which} a prior {advice}, or add rows."
    )


def heavy_tails(problem: Problem) -> dict[Together, float]:
    """The power at which the mass falls along each heavy direction. Raises if in some direction it does not fall."""
    names, tails = list(problem.unknowns), {}
    from_priors = np.array([prior.tail_indices for prior in problem.unknowns.values()]) * problem.powers[:, None]
    for size in range(1, len(names) + 1):
        for which in itertools.combinations(range(len(names)), size):
            down, up = from_priors[list(which)].sum(0)
            # As any scale but the noise vanishes, the evidence levels off and only the prior is left.
            if problem.noise.prior and 0 in which and np.isfinite(down):
                down += problem.decay_downwards(which)
            if up < _LIGHT:
                up += problem.decay_upwards(which)
            if min(down, up) <= 0:
                raise improper([names[i] for i in which], upwards=down > 0)
            if up < _LIGHT:
                tails[which] = float(up)
    return tails


def moment_limits(problem: Problem, tails: dict[Together, float]) -> list[float]:
    """The power below which each scale has moments."""
    decays = [min((d for which, d in tails.items() if i in which), default=np.inf) for i in range(len(problem.powers))]
    return list(decays / problem.powers)
