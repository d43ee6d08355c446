"""Many comparisons as one p-value, and the size of the errors that they would have caught."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pp_bayeslin.validation.statistics.chains import Mixing
from pp_bayeslin.validation.statistics.comparisons import compare
from pp_bayeslin.validation.statistics.extremes import extremes
from pp_bayeslin.validation.statistics.scores import Scores

#: Each family's share of alpha, divided equally among its members. Bonferroni's bound holds under any dependence, so
#: w, f* and y* may come from the same run; the shares keep 20,000 correlations from drowning out 200 means.
_SHARES = {
    "mean": 0.22,
    "sd": 0.22,
    "covariance": 0.08,
    "overall": 0.14,
    "shape": 0.2,
    "dependence": 0.06,
    "extreme": 0.05,
    "start": 0.03,
}


@dataclass(frozen=True)
class Finding:
    """The worst comparison of one family in one part, with its p-value corrected for all the others."""

    part: int
    p: float
    sentence: str
    #: The coordinate, if it is about one's mean or sd, which a reader can find in the table.
    coordinate: str | None


class Evidence:
    """All that the draws say against the exact answer. `runs` has the facts about each part's chains."""

    def __init__(self, parts: Sequence[Scores], runs: Sequence[Mixing]) -> None:
        self.runs = runs
        made = [
            (i, c)
            for i, (part, run) in enumerate(zip(parts, runs, strict=True))
            for c in (*compare(part, run), *extremes(part, run))
        ]
        self._moments = [(c.family, c.moments, runs[i]) for i, c in made if c.moments]
        self._estimates = sum(c.tried for _, c in made if c.moments)
        self._counts: Counter[str] = Counter()
        for _, c in made:
            self._counts[c.family] += max(c.tried, len(c.p))
        worst: dict[tuple[int, str, bool], Finding] = {}
        for i, c in made:
            j = int(np.lexsort((-np.abs(c.values), c.p))[0])
            p = min(float(c.p[j]) * self._counts[c.family] / _SHARES[c.family], 1.0)
            key = i, c.family, c.moments is not None
            if key not in worst or p < worst[key].p:
                worst[key] = Finding(i, p, c.sentence.format(c.labels[j], c.values[j]), c.labels[j] if key[2] else None)
        self.findings = sorted(worst.values(), key=lambda finding: finding.p)

    @property
    def p(self) -> float:
        return self.findings[0].p if self.findings else 1.0

    def detectable(self, alpha: float, longer: float = 1.0) -> tuple[float, float]:
        """The errors in a mean (in sds) and an sd (relative) that fail nine times in ten, in the worst coordinate.

        They are on top of any bias that is excused. `longer` asks the same of a run that many times as long.
        """
        power, errors = special.ndtri(0.9), {"mean": 0.0, "sd": 0.0}
        for family, moments, run in self._moments:
            dof = run.dof * longer
            critical = -special.stdtrit(dof, alpha * _SHARES[family] / self._counts[family] / 2)
            # The threshold is noisy too, being a multiple of an estimated standard error.
            reach = critical + power * math.sqrt(1 + critical**2 / (4 * dof))
            gap = float((reach * np.sqrt(moments.tau / (run.size * longer)) + 2 * moments.blur).max())
            errors[family] = max(errors[family], gap if family == "mean" else _sd_error(gap))
        # However short the run, a shift that puts a single draw out of reach is caught.
        level = alpha * _SHARES["extreme"] / max(self._counts["extreme"], 1) / (2 * self.runs[0].size * longer)
        return min(errors["mean"], float(power - special.ndtri(level))), errors["sd"]

    def largest_errors(self, alpha: float) -> tuple[tuple[float, float], tuple[float, float]]:
        """Intervals for the largest error in a mean and in an sd. Both hold at once, with probability 1 − alpha."""
        bounds = {"mean": (0.0, 0.0), "sd": (0.0, 0.0)}
        for family, moments, run in self._moments:
            margin = -special.stdtrit(run.dof, alpha / self._estimates / 2) * moments.error
            low, high = moments.estimate - margin, moments.estimate + margin
            if family == "sd":
                low, high = (np.sqrt(np.maximum(variance, 0)) - 1 for variance in (low, high))
            least, most = np.maximum(low, -high) - 2 * moments.blur, np.maximum(high, -low) + 2 * moments.blur
            bounds[family] = max(bounds[family][0], float(least.max())), max(bounds[family][1], float(most.max()))
        return bounds["mean"], bounds["sd"]


def _sd_error(gap: float) -> float:
    """The relative error of an sd, too wide or too narrow, that opens this gap in the comparison of squares."""
    if gap * math.sqrt(2) >= 1:
        return math.inf
    wide = math.sqrt(-special.lambertw(-math.exp(-1 - gap**2), -1).real) - 1  # solves v − 1 − log v = gap²
    return max(wide, 1 - math.sqrt(1 - gap * math.sqrt(2)))
