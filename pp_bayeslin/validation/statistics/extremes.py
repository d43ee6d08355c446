"""Draws that the exact distribution could not have produced.

A bad run inflates its own standard errors, and so can hide from every comparison of averages. The bounds here, but
for the last, hold whatever the dependence between draws.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from pp_bayeslin.validation.statistics.chains import Mixing
from pp_bayeslin.validation.statistics.comparisons import Comparisons
from pp_bayeslin.validation.statistics.scores import Scores


def extremes(scores: Scores, run: Mixing) -> Iterator[Comparisons]:
    """The farthest draws, the typical draw's distance, and the first draws of the chains."""
    if scores.stray.any():
        worst = int(scores.stray.argmax())
        sentence = "a draw of {} lies where the exact distribution has no mass, {:.3g} sd outside its support"
        yield Comparisons(
            "extreme", np.zeros(1), [scores.part.distribution.names[worst]], scores.stray[[worst]], sentence
        )
    for columns in scores.every:
        if len(columns):
            farthest = np.maximum(columns.values.max(axis=(1, 2)), -columns.values.min(axis=(1, 2)))
            p = 2 * run.size * special.ndtr(-(farthest - 6 * columns.blur) / (1 + columns.blur))  # the union bound
            sentence = "a draw of {} lies at least {:.3g} sd from the exact centre"
            yield Comparisons("extreme", p, columns.labels, farthest, sentence)
    if not len(scores.white):
        return

    radius, blur, title = scores.radius.values[0], 2 * scores.radius.blur, [scores.title]
    farthest, typical = radius.max(keepdims=True)[0], np.median(radius, keepdims=True)[0]
    sentence = "a draw of {} is {:.3g} sd farther from the exact centre than a typical draw"
    yield Comparisons("overall", run.size * special.ndtr(blur - farthest), title, farthest, sentence)
    # Markov's inequality: half of all draws fall in a region of probability q with probability at most 2q.
    sentence = "the median distance of {} from the exact centre is off by {:+.3g} sd"
    yield Comparisons("overall", 4 * special.ndtr(blur - np.abs(typical)), title, typical, sentence)

    for count in (1, 8, 32, 128):
        if 4 * count <= run.length:
            start = radius[:, :count].mean(keepdims=True)[0]
            # Chains may share a starting point, so they count as independent only once they have forgotten it.
            apart = count >= 4 * run.window and not (run.copied or run.ensemble)
            variance = min(run.window / count, 1) / (run.chains if apart else 1)
            gap = (blur - start) / math.sqrt(variance)
            p = special.ndtr(gap) if count == 1 else special.stdtr(run.dof, gap)
            sentence = f"the first {count} draws of {{}} are on average {{:.3g}} sd farther out than typical draws"
            yield Comparisons("start", p, title, start, sentence)
