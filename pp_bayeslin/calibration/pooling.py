"""Errors against each replicate's exact posterior, pooled over the replicates.

Each average below has expectation 0 for any chain that is in equilibrium, however slowly it mixes. Replicates are
independent, so Student's t across them needs no estimate of autocorrelation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from analytic.arrays import Array
from analytic.distributions.protocol import Distribution

#: Unknown scales make each draw's score costly.
_MOST_DRAWS = 400


class Errors(NamedTuple):
    """For each coordinate, with u the exact CDF at the draws: the averages of u − ½, and of |u − ½| − ¼.

    `joint` is the second of these over all the whitened coordinates, which errors in correlation disturb.
    """

    location: Array
    spread: Array
    joint: float


def errors(exact: Distribution, draws: Array, free: NDArray[np.bool_]) -> Errors:
    """For draws with a row each, of which the `free` coordinates are not fixed by the prior."""
    rows = draws[:: -(-len(draws) // _MOST_DRAWS)]
    marginal = scipy.special.ndtr(exact.normal_scores(rows)[:, free]) - 0.5
    white = scipy.special.ndtr(exact.whiten(rows)) - 0.5
    return Errors(marginal.mean(0), np.abs(marginal).mean(0) - 0.25, float(np.abs(white).mean() - 0.25))


def pooled(replicates: Sequence[Errors], centres: Array, names: Sequence[str]) -> tuple[float, str]:
    """A p-value, corrected for the number of averages, and the most surprising of them in words.

    `centres` is each replicate's exact median or mean. An error toward the prior changes sign with the data, and
    would cancel; multiplied by the side on which the posterior lies, it adds up.
    """
    location, spread, joint = (np.array(part) for part in zip(*replicates, strict=True))
    outward = location * np.sign(centres - np.median(centres, axis=0))
    families = [
        (location, names, "too low", "too high"),
        (spread, names, "too narrow", "too wide"),
        (outward, names, "pulled toward the prior", "pushed away from the prior"),
        (spread.mean(1)[:, None], ["the unknowns"], "too narrow", "too wide"),
        (outward.mean(1)[:, None], ["the unknowns"], "pulled toward the prior", "pushed away from the prior"),
        (joint[:, None], ["the unknowns, taken jointly,"], "too narrow", "too wide"),
    ]
    findings = []
    for values, subjects, low, high in families:
        standard_error = np.maximum(values.std(0, ddof=1), 1e-12) / np.sqrt(len(values))
        for t, subject in zip(values.mean(0) / standard_error, subjects, strict=True):
            findings.append((abs(t), f"the draws of {subject} are {high if t > 0 else low}"))
    t, words = max(findings)
    p = 2 * len(findings) * scipy.special.stdtr(len(replicates) - 1, -t)
    return min(float(p), 1.0), words
