"""Many comparisons as one p-value, and the size of the errors that they would have caught."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pp_bayeslin.validation.statistics.chains import Mixing, assess
from pp_bayeslin.validation.statistics.comparisons import Comparisons, compare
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
    #: Whether it is about one coordinate's mean or sd, which a reader can find in the table.
    plain: bool


class Evidence:
    """All that the draws say against the exact answer."""

    def __init__(self, parts: Sequence[Scores], ensemble: bool = False, run: Mixing | None = None) -> None:
        self.run = run or assess(parts, ensemble)
        made = [(i, c) for i, part in enumerate(parts) for c in (*compare(part, self.run), *extremes(part, self.run))]
        self._comparisons: list[Comparisons] = [c for _, c in made]
        self._counts: Counter[str] = Counter()
        for c in self._comparisons:
            self._counts[c.family] += max(c.tried, len(c.p))
        worst: dict[tuple[int, str, bool], Finding] = {}
        for i, c in made:
            j = int(np.lexsort((-np.abs(c.values), c.p))[0])
            p = min(float(c.p[j]) * self._counts[c.family] / _SHARES[c.family], 1.0)
            key = i, c.family, c.tau is not None
            if key not in worst or p < worst[key].p:
                worst[key] = Finding(i, p, c.sentence.format(c.labels[j], c.values[j]), plain=key[2])
        self.findings = sorted(worst.values(), key=lambda finding: finding.p)

    @property
    def p(self) -> float:
        return self.findings[0].p if self.findings else 1.0

    @property
    def count(self) -> int:
        return self._counts.total()

    def detectable(self, alpha: float, longer: float = 1.0) -> tuple[float, float]:
        """The errors in a mean (in sds) and an sd (relative) that fail nine times in ten, in the worst coordinate.

        `longer` asks the same of a run that many times as long.
        """
        power, errors = special.ndtri(0.9), {"mean": 0.0, "sd": 0.0}
        for c in self._comparisons:
            if c.tau is None or c.blur is None:
                continue
            dof = self.run.dof * longer
            critical = -special.stdtrit(dof, alpha * _SHARES[c.family] / self._counts[c.family] / 2)
            # The threshold is noisy too, being a multiple of an estimated standard error.
            reach = critical + power * math.sqrt(1 + critical**2 / (4 * dof))
            gap = float((reach * np.sqrt(c.tau / (self.run.size * longer)) + 2 * c.blur).max())
            errors[c.family] = max(errors[c.family], gap if c.family == "mean" else _sd_error(gap))
        # However short the run, a shift that puts a single draw out of reach is caught.
        level = alpha * _SHARES["extreme"] / max(self._counts["extreme"], 1) / (2 * self.run.size * longer)
        return min(errors["mean"], float(power - special.ndtri(level))), errors["sd"]


def _sd_error(gap: float) -> float:
    """The relative error of an sd, too wide or too narrow, that opens this gap in the comparison of squares."""
    if gap * math.sqrt(2) >= 1:
        return math.inf
    wide = math.sqrt(-special.lambertw(-math.exp(-1 - gap**2), -1).real) - 1  # solves v − 1 − log v = gap²
    return max(wide, 1 - math.sqrt(1 - gap * math.sqrt(2)))
