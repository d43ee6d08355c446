"""Four to ten unknowns: scrambled Sobol points with importance weights, doubled until the scrambles agree."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy

from analytic import book
from analytic.arrays import Array, batches
from analytic.errors import AccuracyWarning, InputError
from analytic.integration.integral import CHEAP, Numerical
from analytic.integration.rules import Rule, weighted_quantiles
from analytic.integration.survey import Survey
from analytic.integration.transport import Transport
from analytic.latent import line_at, log_slope_at

_SCRAMBLES, _FIRST, _MOST_NODES = 8, 2**11, 2**22
#: The points are dealt out in this many equal parts, each to one map. Every part of a Sobol sequence is itself even.
_PARTS = 64
_MOST_MODES = 16


@dataclass(frozen=True)
class _Proposal:
    """A mixture of maps, with the number of parts that each gets."""

    maps: Sequence[Transport]
    parts: Sequence[int]

    def points(self, u: Array) -> tuple[Array, Array]:
        """Points from uniforms, whose first column chooses the map; and each map's term of the log density."""
        owner = np.searchsorted(np.cumsum(self.parts), u[:, 0] * sum(self.parts), side="right")
        z = scipy.special.ndtri(np.clip(u[:, 1:], 1e-12, 1 - 1e-12))
        t, terms = np.empty(z.shape), np.empty((len(self.maps), len(z)))
        for i, own in enumerate(self.maps):
            t[owner == i], terms[i, owner == i] = own.forward(z[owner == i])
        for i, other in enumerate(self.maps):
            terms[i, owner != i] = other.logpdf(t[owner != i])
        return t, terms + np.log(np.divide(self.parts, sum(self.parts)))[:, None]


class _Curve:
    """The normal score of one quantity, tabulated from weighted points, with exponential tails beyond them."""

    def __init__(self, values: Array, weights: Array) -> None:
        some = slice(None, None, len(values) // 30_000 | 1)
        knots = weighted_quantiles(values[some], weights[some], scipy.special.ndtr(np.linspace(-4, 4, 161)))
        knots = np.union1d(knots, np.linspace(knots[15], knots[-16], 400))  # even ones too, for a gap between modes
        mass = np.cumsum(np.bincount(np.searchsorted(knots, values), weights, len(knots) + 1))[:-1]
        scores = scipy.special.ndtri(np.clip(mass, 1e-9, 1 - 1e-9)) + np.linspace(0, 1e-9, len(mass))
        beyond = np.linspace(0, 8, 81)[1:]
        tails = []
        for end, side in ((0, -1), (-1, 1)):
            slope = abs(knots[end] - np.interp(scores[end] - side, scores, knots))
            z = scores[end] + side * beyond
            tails.append((z, knots[end] + slope * (z**2 - scores[end] ** 2) / (2 * scores[end])))
        self._scores = np.concatenate([tails[0][0][::-1], scores, tails[1][0]])
        self._knots = np.concatenate([tails[0][1][::-1], knots, tails[1][1]])

    def score(self, x: Array) -> Array:
        return np.interp(x, self._knots, self._scores)

    def value(self, score: Array) -> Array:
        return np.interp(score, self._scores, self._knots)


class Sobol(Numerical):
    """The error is three standard errors, from the spread of the scrambles, of the worst mean, sd or CDF."""

    tolerance, promised, far = 1e-3, 3.0, 1e-3

    def __init__(self, survey: Survey) -> None:
        super().__init__(survey)
        self._proposal, size = self._fitted_proposal(), len(self.unknowns)
        self._several = sum(survey.weight(mode) > -5 for mode in survey.modes) > 1
        self._curves: dict[tuple[int, str, int], _Curve] = {}
        sequences = [self._sequence(seed) for seed in range(_SCRAMBLES)]
        self._theta, self._log_weights = np.empty((_SCRAMBLES, 0, size)), np.empty((_SCRAMBLES, 0))
        while True:
            count = max(self._log_weights.shape[1], _FIRST)
            t, log_weights = zip(*(self._weighted(sequence.random(count)) for sequence in sequences), strict=True)
            self._theta = np.concatenate([self._theta, self.latent.theta_at(np.array(t))], axis=1)
            self._log_weights = np.concatenate([self._log_weights, log_weights], axis=1)
            self.error, total = self._error(), self._log_weights.size
            # The error is itself an estimate, and that of θ alone: the vector may differ more between modes than θ
            # does. So a margin is taken where that costs little.
            margin = 1 if total * self.latent.operations > 20 * CHEAP else 0.5 if self._several else 0.7
            if self.error < self.tolerance * margin or 2 * total > min(survey.most_nodes, _MOST_NODES):
                break
        self.log_normaliser = float(scipy.special.logsumexp(self._log_weights) - np.log(total))
        self.rounding = self.rounding_on(self._rule(count=2**8))

    def _sequence(self, seed: int) -> scipy.stats.qmc.Sobol:
        return scipy.stats.qmc.Sobol(len(self.unknowns) + 1, seed=seed)

    def _weighted(self, u: Array) -> tuple[Array, Array]:
        t, terms = np.empty((len(u), len(self.unknowns))), np.empty(len(u))
        for rows in batches(len(u), 256):
            t[rows], parts = self._proposal.points(u[rows])
            terms[rows] = np.logaddexp.reduce(parts)
        return t, self.latent.log_density(t) - terms

    def _fitted_proposal(self) -> _Proposal:
        """A map fitted to each mode that holds mass, and wide ones over those and over the faint modes."""
        survey = self.survey
        shapes = [mode for mode in survey.peaks if survey.weight(mode) > -6]
        faint = [mode for mode in survey.peaks if -14 < survey.weight(mode) <= -6]
        if len(shapes) + len(faint) > _MOST_MODES:
            raise InputError(
                f"the posterior has more than {_MOST_MODES} modes, which is the most that can be integrated with four "
                "unknowns or more. Fix one of them, or give it a prior that agrees with the data."
            )
        faint += [mode for mode in survey.bulges if survey.weight(mode) > -14][:8]
        # A faint mode far out may hold much of a variance, and then needs as many points as one that holds the mass.
        maps, emphasis = (
            [Transport.around(mode, 1.2) for mode in shapes],
            survey.growth(np.array([m.at for m in shapes])),
        )
        shares = scipy.special.softmax([survey.weight(mode) / 2 for mode in shapes])

        def proposal(wide_parts: int) -> _Proposal:
            wide = [Transport.around(mode, 1.3) for mode in (*shapes, *faint)]
            parts = [max(wide_parts // len(shapes), 1)] * len(shapes) + [
                max(16 // len(faint), 1) if survey.weight(m) > -5 else 1 for m in faint
            ]
            own = 1 + np.diff(np.round(np.cumsum([0, *shares]) * (_PARTS - sum(parts) - len(shapes)))).astype(int)
            return _Proposal([*maps, *wide], [*own, *parts])

        count, largest = 2**11, 2**13 if len(self.unknowns) < 6 else 2**15
        for attempt in range(12):
            t, terms = proposal(8).points(self._sequence(100 + attempt).random(count * 2 ** int(np.log2(len(shapes)))))
            log_weights = self.latent.log_density(t) - np.logaddexp.reduce(terms)
            own = scipy.special.log_softmax(np.logaddexp(terms[: len(maps)], terms[len(maps) : 2 * len(maps)]), axis=0)
            shares, even = (
                scipy.special.softmax((scipy.special.logsumexp(log_weights + own, axis=1) + emphasis) / 2),
                1.0,
            )
            log_weights += self._log_importance(t, log_weights)
            for i in np.flatnonzero(shares > 1e-4):
                weights, power = _tempered(log_weights + own[i], 20 * len(self.unknowns))
                maps[i], shape = Transport.fit(t[weights > 1e-12], weights[weights > 1e-12])
                shapes[i], even = shape, min(even, power)
            if even == 1 and count >= largest:
                break
            count = min(count * (4 if even == 1 else 1), largest)
        return proposal(2)

    def _log_importance(self, t: Array, log_weights: Array) -> Array:
        """A skewed unknown's sd is decided far out, so the maps put more points there than the mass asks for."""
        rule, squares = Rule(self.latent.theta_at(t), scipy.special.softmax(log_weights)), [np.zeros(len(t))]
        for axis, (unknown, order) in enumerate(zip(self.unknowns, self.survey.orders, strict=True)):
            for power in [p for p in (1.0, *unknown.aliases.values()) if 2 * p <= order]:
                with np.errstate(all="ignore"):
                    mean, sd = rule.moments(axis, power)
                    squares.append(np.nan_to_num(((rule.theta[:, axis] ** power - mean) / sd) ** 2, posinf=0))
        return np.log(np.hypot(1, np.minimum(np.max(squares, axis=0), 1e4) / 4))

    def _rule(self, scrambles: slice = slice(None), count: int | None = None) -> Rule:
        log_weights = self._log_weights[scrambles, :count]
        kept = log_weights > log_weights.max() - 700
        return Rule(self._theta[scrambles, :count][kept], scipy.special.softmax(log_weights[kept]))

    def _error(self) -> float:
        each = [self._rule(slice(i, i + 1)) for i in range(_SCRAMBLES)]
        cuts = np.array(
            [weighted_quantiles(x, each[0].weights, np.array([0.16, 0.5, 0.84])) for x in each[0].theta.T]
        ).T
        cdfs = [np.concatenate([rule.weights @ (rule.theta < cut) for cut in cuts]) for rule in each]
        totals = scipy.special.logsumexp(self._log_weights, axis=1)
        found = np.column_stack([self.disagreement(self._rule(), each), cdfs, totals])
        return 3 * float(found.std(0, ddof=1).max()) / _SCRAMBLES**0.5

    def rules(self) -> list[Callable[[], Rule]]:
        count = self._log_weights.shape[1]
        counts = {*(n for n in (2**10, 2**12, 2**14, 2**16) if n < count), count // 2, count}
        return [partial(self._rule, slice(None), n) for n in sorted(counts)]

    def _candidates(self, operations: float) -> Iterator[Rule]:
        """A small rule has few points in a faint mode, and two such rules may agree by chance."""
        return (rule() for rule in self.rules()[-2:]) if self._several else super()._candidates(operations)

    def _curve(self, i: int, sign: str = "", j: int = 0) -> _Curve:
        """Of one unknown on the line; or of the sum or the difference of two unknowns' normal scores."""
        if (i, sign, j) not in self._curves:
            theta, weights = self.finest
            values = self._pair(self._node_scores, i, sign, j) if sign else self.unknowns[i].line(theta[:, i])
            self._curves[i, sign, j] = _Curve(np.clip(values, -1e300, 1e300), weights)
        return self._curves[i, sign, j]

    def _scores(self, theta: Array, keep: Sequence[int]) -> dict[int, Array]:
        return {i: self._curve(i).score(self.unknowns[i].line(theta[..., k])) for k, i in enumerate(keep)}

    @cached_property
    def _node_scores(self) -> dict[int, Array]:
        return self._scores(self.finest.theta, range(len(self.unknowns)))

    @staticmethod
    def _pair(scores: dict[int, Array], i: int, sign: str, j: int) -> Array:
        return scores[i] + scores[j] if sign == "+" else scores[i] - scores[j]

    def uniforms(self, theta: Array, keep: Sequence[int]) -> Array:
        return scipy.special.ndtr(self._scores(theta, keep[:1])[keep[0]])[..., None]

    def dependence_scores(self, theta: Array, keep: Sequence[int]) -> dict[tuple[int, str, int], Array]:
        scores, pairs = self._scores(theta, keep), [(i, s, j) for i, j in itertools.combinations(keep, 2) for s in "+-"]
        return {pair: self._curve(*pair).score(self._pair(scores, *pair)) for pair in pairs}

    def quantile(self, p: Array, axis: int) -> Array:
        return self.unknowns[axis].value(self._curve(axis).value(scipy.special.ndtri(p)))

    def logpdf(self, theta: Array, keep: Sequence[int]) -> Array:
        if len(keep) == len(self.unknowns):
            return self.latent.log_joint(theta) - self.log_normaliser
        if len(keep) > 1:
            raise InputError(
                "with four unknowns or more, there is a density for all of them or for one, but not for some"
            )
        message = "With four unknowns or more, the density of one has only about 2 correct digits. Its cdf has more."
        warnings.warn(message, AccuracyWarning, stacklevel=4)
        kept, curve = [self.unknowns[keep[0]]], self._curve(keep[0])
        z = curve.score((t := line_at(kept, theta))[:, 0])
        with np.errstate(divide="ignore"):
            log_slope = np.log((curve.value(z + 0.2) - curve.value(z - 0.2)) / 0.4)
        return book.log_normal(z**2, 2 * log_slope, 1) - log_slope_at(kept, t)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Nodes picked by weight, and moved off them by steps of Metropolis and Hastings, which keep the posterior."""
        log_weights = self._log_weights.ravel()
        picks = rng.choice(len(log_weights), count, p=scipy.special.softmax(log_weights))
        theta, log_weights = self._theta.reshape(len(log_weights), -1)[picks], log_weights[picks]
        for _ in range(4):
            t, fresh = self._weighted(rng.random((count, theta.shape[1] + 1)))
            taken = -rng.exponential(size=count) < fresh - log_weights
            theta[taken], log_weights[taken] = self.latent.theta_at(t[taken]), fresh[taken]
        return theta


def _tempered(log_weights: Array, fewest: float) -> tuple[Array, float]:
    """Weights raised to the highest power, up to 1, that leaves them worth that many points; and that power."""
    for power in 0.7 ** np.arange(40):
        weights = scipy.special.softmax(power * log_weights)
        if 1 / (weights @ weights) >= fewest:
            break
    return weights, float(power)
