"""The empty neck of a funnel: a scale whose small values the sampler does not reach."""

import math

import numpy as np
from scipy import special

from analytic.distributions.protocol import Array
from pp_bayeslin.validation.statistics.chains import Mixing
from pp_bayeslin.validation.statistics.scores import MEAN_MAGNITUDE, SD_MAGNITUDE, Scores

#: The neck is this lowest share of a scale's mass. It counts as empty with under a quarter of its draws.
_NECK = 0.02


def empty_neck(scores: Scores, run: Mixing) -> dict[str, str]:
    """The cause, if a scale's lower tail is missing while its upper half has the right shape."""
    if (i := _neck(scores, run)) is None:
        return {}
    name, x, z = scores.part.names[i], scores.part.draws[..., i], _scores_of(scores, i)
    if (unreached := float(special.ndtr(z.min()))) >= _NECK / 2:
        detail = f"{name} never gets below {x.min():.2g}, where {unreached:.0%} of its mass lies"
    else:
        detail = f"Only {np.mean(z < special.ndtri(_NECK)):.2%} of the draws of {name} lie in its lowest {_NECK:.0%}"
    governed = _governed(scores, i)
    return {"funnel_neck": f"{detail}; try the non-centred form of {governed}." if governed else f"{detail}."}


def sticks_in_neck(scores: Scores, run: Mixing) -> bool:
    """Whether every stuck chain stands where that scale is small. Sticking is then a symptom of the funnel."""
    if (i := _neck(scores, run)) is None:
        return False
    chains = np.split(_scores_of(scores, i).ravel(), scores.part.lengths.cumsum()[:-1])
    visits = (np.unique(chains[chain], return_counts=True) for chain in run.stuck if chain < len(chains))
    return all(values[counts.argmax()] < 0 for values, counts in visits)


def _neck(scores: Scores, run: Mixing) -> int | None:
    """The coordinate of the scale that lacks most of its lower tail."""
    found = []
    for i in scores.positive_scales if scores.part.weights is None else ():
        z = _scores_of(scores, i)
        upper, below, above = z[z > 0], special.ndtr(z.min()), special.ndtr(-z.max())
        if not len(upper) or np.mean(z < special.ndtri(_NECK)) >= _NECK / 4:
            continue
        # A funnel slows the chain, so slowness cannot be asked to excuse it; but a slow chain misses both tails.
        lopsided = bool(_governed(scores, i)) and below > 5 * above and below * run.size > 10
        shaped = abs(upper.mean() - MEAN_MAGNITUDE) < 4 * SD_MAGNITUDE * math.sqrt(run.slowest / len(upper))
        if shaped and (lopsided or _NECK * run.size > 2 * run.slowest):
            found.append((below, i))
    return max(found)[1] if found else None


def _scores_of(scores: Scores, i: int) -> Array:
    return scores.every[0].values[int(scores.free[:i].sum())]


def _governed(scores: Scores, i: int) -> str:
    """What has this scale in its own prior, in words; nothing for the noise."""
    exact, owner = scores.part.exact, scores.part.owners[i]
    if (scale_of := getattr(exact, "scale_of", None)) is not None:
        return " and ".join(scale_of.get(owner, ()))
    return "" if owner in ("noise_sd", "noise_var") else "what it scales"
