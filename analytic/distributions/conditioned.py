"""The moments of quantities conditioned through an n × n covariance, in as much precision as they turn out to need."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from analytic.arrays import Array
from analytic.distributions.normal import Moments
from analytic.distributions.spread import Frame, Spread, frame_from_cov
from analytic.precision.conditioning import Conditioning, precision_plan
from analytic.precision.digits import climb, require_digits
from analytic.precision.factor import Singular
from analytic.precision.wide import Number


class _Marginals(NamedTuple):
    mean: Array
    var: Array
    var_error: float
    digits: float
    words: int


class Conditioned(ABC):
    """Observations of a Gaussian. A subclass says what their covariances are; this finds the precision."""

    advice: str

    def __init__(self, rows: int) -> None:
        self.rows, self._by_words = rows, dict[int, Conditioning]()
        self.ladder, self.wanted = precision_plan(rows)
        self.fitted = self.climb(self.at, "The posterior")
        self.ladder = self.ladder[self.ladder.index(self.fitted.words) :]

    @abstractmethod
    def _condition(self, words: int) -> Conditioning: ...

    @abstractmethod
    def _prior(self, quantities: Any, words: int) -> tuple[Number, Number, Number]:
        """The quantities' covariances with the observations, their prior means and their prior variances."""

    @abstractmethod
    def _prior_cov(self, quantities: Any, words: int) -> Number: ...

    def at(self, words: int) -> Conditioning:
        if words not in self._by_words:
            self._by_words[words] = self._condition(words)
        return self._by_words[words]

    def climb(self, compute: Any, what: str) -> Any:
        """Compute with ever more words until there are enough digits, and say so if there never are."""
        try:
            result = climb(compute, self.ladder, self.wanted)
        except Singular:
            result = None
        require_digits(result.digits if result else 0.0, what, self.advice)
        return result

    def _marginals(self, quantities: Any, words: int) -> _Marginals:
        step = max(2**22 // (max(self.rows, 1) * words**3), 64)
        blocks = [quantities[i : i + step] for i in range(0, max(len(quantities), 1), step)]
        means, variances, errors, digits = zip(
            *(self.at(words).marginals(*self._prior(block, words)) for block in blocks), strict=True
        )
        return _Marginals(np.concatenate(means), np.concatenate(variances), max(errors), min(digits), words)

    def _cov(self, quantities: Any, marginals: _Marginals) -> Array:
        words = marginals.words
        cov = self.at(words).covariance(self._prior(quantities, words)[0], self._prior_cov(quantities, words))
        cov[np.diag_indices(len(cov))] = marginals.var  # the same numbers, but for the order of a sum
        return cov

    def _frame(self, quantities: Any, marginals: _Marginals) -> Frame:
        return frame_from_cov(self._cov(quantities, marginals), marginals.var_error)

    def moments_of(self, quantities: Any) -> Moments:
        """The quantities must slice like a sequence, and are kept until their covariance is asked for."""
        found = self.climb(partial(self._marginals, quantities), "The predictive")
        cov, frame = partial(self._cov, quantities, found), partial(self._frame, quantities, found)
        return Moments(found.mean, Spread(np.sqrt(found.var), cov, frame), found.digits)
