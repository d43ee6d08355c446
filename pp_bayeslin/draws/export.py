"""An exact answer in ArviZ's container, for ArviZ's own plots and summaries."""

from math import prod
from numbers import Integral
from typing import Any

from analytic.distributions.protocol import Distribution, Exact, Seed
from analytic.errors import InputError
from pp_bayeslin.draws.run import check_size


def spans(distribution: Distribution) -> dict[str, slice]:
    """Where each variable lies among a distribution's coordinates."""
    start, found = 0, {}
    for name, shape in distribution.variables.items():
        found[name] = slice(start, start + prod(shape))
        start += prod(shape)
    return found


def to_arviz(exact: Exact, draws: int = 1000, chains: int = 4, seed: Seed = None) -> Any:
    """Independent draws from an exact answer, in ArviZ's container and under the answer's own names.

    Parameters
    ----------
    exact
        A posterior, a predictive, or any `Normal` with a vector mean. Unknown scales are drawn with the weights.
    draws, chains : int
        The draws in each chain, and the number of chains.
    seed : int or Generator, optional

    Returns
    -------
    InferenceData or DataTree
        Whichever the installed ArviZ uses. The draws are in its posterior group.

    Examples
    --------
    >>> import analytic as an
    >>> run = to_arviz(an.Normal([0, 1], sd=[1, 2], names=["a", "b"]), draws=100, seed=1)
    >>> run.posterior["w"].sel(weight="b").shape
    (4, 100)
    """
    from pp_bayeslin.compat.arviz import to_container

    if not hasattr(exact, "joint"):
        raise InputError(f"exact is of type {type(exact).__name__}; give a posterior, such as model.fit(X, y).")
    for name, count in (("draws", draws), ("chains", chains)):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} must be a whole number, at least 1; got {count!r}.")
    joint = exact.joint()
    check_size(int(chains) * int(draws) * len(joint.names), "to_arviz")
    sample = joint.sample((chains, draws), seed=seed)
    posterior, coords, dims = {}, {}, {}
    for name, span in spans(joint).items():
        shape, labels = joint.variables[name], joint.names[span]
        posterior[name] = sample[:, :, span].reshape(chains, draws, *shape)
        # ArviZ numbers the entries itself, and would show a label such as w[0] as w[w[0]].
        if len(shape) == 1 and not all(label.startswith(f"{name}[") for label in labels):
            dim = "weight" if name == "w" else f"{name}_entry"
            coords[dim], dims[name] = labels, [dim]
    return to_container(posterior, coords=coords, dims=dims)
