"""Draws that the exact distribution could not have produced.

A bad run inflates its own standard errors, and so can hide from every comparison of averages. The bounds on the
farthest and the typical draw hold whatever the dependence between draws.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from pp_bayeslin.validation.parts import NEGLIGIBLE
from pp_bayeslin.validation.statistics.chains import Mixing
from pp_bayeslin.validation.statistics.comparisons import Comparisons
from pp_bayeslin.validation.statistics.scores import Scores


def extremes(scores: Scores, run: Mixing) -> Iterator[Comparisons]:
    """The farthest draws, the typical draw's distance, and the first draws of the chains."""
    part = scores.part
    if scores.stray.any():
        worst = int(scores.stray.argmax())
        sentence = "a draw of {} lies where the exact distribution has no mass"
        sentence += ", {:.3g} sd outside its support" if np.isfinite(scores.stray[worst]) else ""
        yield Comparisons("extreme", np.zeros(1), [part.names[worst]], scores.stray[[worst]], sentence)
    # By Markov's inequality, a draw of weight w is at most 1/w times as likely to lie anywhere as an exact one.
    chances = run.size / (1.0 if run.weights is None else NEGLIGIBLE)
    for columns in scores.every:
        if len(columns):
            low, high = (end(columns.values, axis=(1, 2), where=part.counted, initial=0) for end in (np.min, np.max))
            farthest = np.maximum(high, -low)
            p = 2 * chances * special.ndtr(-(farthest - 6 * columns.leeway) / (1 + columns.leeway))  # the union bound
            sentence = "a draw of {} lies at least {:.3g} sd from the exact centre"
            yield Comparisons("extreme", p, columns.labels, farthest, sentence)
    if run.short and run.length > 1 and run.independent and run.weights is None:
        yield from _ends(scores)
    if not len(scores.white):
        return

    radius, blur, title = scores.radius.values[0], 2 * scores.radius.leeway, [scores.title]
    farthest, typical = radius[part.counted].max(keepdims=True), part.quantile(radius[..., None], 0.5)
    sentence = "a draw of {} is {:.3g} sd farther from the exact centre than a typical draw"
    yield Comparisons("overall", chances * special.ndtr(blur - farthest), title, farthest, sentence)
    # Markov's inequality again: half of all draws fall in a region of probability q with probability at most 2q.
    sentence = "the median distance of {} from the exact centre is off by {:+.3g} sd"
    yield Comparisons("overall", 4 * special.ndtr(blur - np.abs(typical)), title, typical, sentence)

    for count in (1, 8, 32, 128):
        if 4 * count <= run.length and run.weights is None:
            start = part.by_chain(radius)[:, :count].mean(keepdims=True)[0]
            # Chains may share a starting point, so they count as independent only once they have forgotten it.
            apart = count >= 4 * run.window and run.independent and not (run.ensemble or run.interacting)
            variance = min(run.window / count, 1) / (run.chains if apart else 1)
            gap = (blur - start) / math.sqrt(variance)
            p = special.ndtr(gap) if count == 1 else special.stdtr(run.dof, gap)
            first = "the chains' first" if count == 1 else f"the first {count}"
            sentence = f"{first} draws of {{}} are on average {{:.3g}} sd farther out than typical draws"
            yield Comparisons("start", p, title, start, sentence)


def _ends(scores: Scores) -> Iterator[Comparisons]:
    """The first draws of many short chains, and their last: each set is an independent sample if the run is right."""
    for columns in filter(len, (scores.marginal, scores.white)):
        for end, at in (("first", 0), ("last", -1)):
            z, leeway, labels = scores.part.by_chain(columns.values)[..., at], 2 * columns.leeway, columns.labels
            n, mean, spread = z.shape[1], z.mean(axis=1), np.sqrt(np.square(z).mean(axis=1))
            p = 2 * special.ndtr((leeway - np.abs(mean)) * math.sqrt(n))
            yield Comparisons("start", p, labels, mean, f"the chains' {end} draws of {{}} are {{:+.3g}} sd off")
            wide, narrow = n * np.square([spread / (1 + leeway), spread + leeway])
            p = 2 * np.minimum(special.chdtrc(n, wide), special.chdtr(n, narrow))
            sentence = f"the chains' {end} draws of {{}} have {{:.3g}} times the exact spread"
            yield Comparisons("start", p, labels, spread, sentence)
