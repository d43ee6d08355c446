"""What any numerical integrator must know before it lays its nodes: the modes, and how far out the moments reach."""

import numpy as np

from analytic.arrays import Array
from analytic.errors import InputError
from analytic.integration.modes import Mode, Search
from analytic.integration.tails import improper, integrable, measured_tails, moment_limits
from analytic.latent import LatentGaussian, affordable_nodes, values_at

#: A mode this far below the highest, in the log of its share of the mass or of a variance, is left out.
_FAINT = 36.0


class Survey:
    """The modes by falling mass, then any far bulges that hold little mass but much of a variance.

    Attributes
    ----------
    limits, orders
        For each unknown, the power below which it has moments, and the highest that is needed and exists.
    typical
        θ at the mode of most mass.
    """

    def __init__(self, latent: LatentGaussian) -> None:
        self.latent, self.unknowns = latent, latent.unknowns
        self.most_nodes = affordable_nodes([unknown.name for unknown in self.unknowns], latent.operations)
        tails = latent.tails()
        search = Search(latent.log_density, self.unknowns, latent.guesses(), latent.operations)
        modes = search.modes()
        if not modes:
            raise InputError(
                "the posterior cannot be computed: its density is 0 or lost to rounding wherever it was sought"
            )
        self.best, self.reach = modes[0], search.reach
        for mode in modes:
            if mode.cut and mode.height > self.best.height - 15:
                raise self._against_an_edge(mode)
        self.typical = latent.theta_at(self.best.at)
        self.tails = measured_tails(latent, self.best) if tails is None else tails
        self.limits = moment_limits(self.tails, len(self.unknowns))
        needed = [2 * max([1, *unknown.aliases.values()]) for unknown in self.unknowns]
        self.orders = np.array([
            max(order for order in (0, 0.5, 1, 2, 4) if integrable(order, limit) and order <= most)
            for limit, most in zip(self.limits, needed, strict=True)
        ])  # fmt: skip
        bulges = [
            mode._replace(height=mode.height - self.growth(mode.at[None])[0])
            for mode in search.modes(self.growth, modes)
        ]
        self.peaks, self.bulges = (
            [mode for mode in found if not mode.cut and self.weight(mode) > -_FAINT]
            for found in (modes, [bulge for bulge in bulges if bulge.log_mass < self.best.log_mass - 5])
        )
        self.modes = [*self.peaks, *self.bulges]

    def weight(self, mode: Mode) -> float:
        """The log of a mode's part in the mass or in some moment, whichever is larger, beside the best mode's."""
        return mode.log_mass + float(self.growth(mode.at)) - self.best.log_mass

    def growth(self, t: Array) -> Array:
        """The log of how much more each point counts towards some moment than towards the mass."""
        return np.maximum.reduce(self.growths(t))

    def growths(self, t: Array) -> Array:
        """The same, with a first row of zeros for the mass and then a row for each unknown's highest moment."""
        found = np.zeros((len(self.unknowns) + 1, *t.shape[:-1]))
        for i, unknown in enumerate(self.unknowns):
            offsets, side = t[..., i] - self.best.at[i], 1 if np.isinf(unknown.high) else -1
            if unknown.bounds < 2:
                size = side * offsets if unknown.bounds else np.log(np.hypot(1, offsets / (3 * self.best.sds[i])))
                found[i + 1] = self.orders[i] * np.maximum(size, 0)
        return found

    def unsettled(self, axis: int, upwards: bool) -> InputError:
        unknown = self.unknowns[axis]
        end = f"{unknown.low:g}".replace("-inf", "minus infinity")
        return improper([unknown.name], upwards, "or spreads over more powers of ten than can be followed", end)

    def _against_an_edge(self, mode: Mode) -> InputError:
        probes = mode.at + 0.01 * np.vstack([mode.root, -mode.root])
        blocked = ~np.isfinite(self.latent.log_density(probes))
        if not blocked.any():
            offsets = (
                mode.at
                - [u.line(np.asarray(g)[:1])[0] for u, g in zip(self.unknowns, self.latent.guesses(), strict=True)]
            ) / self.reach
            return self.unsettled(
                axis := int(np.abs(np.nan_to_num(offsets, posinf=0, neginf=0)).argmax()), offsets[axis] > 0
            )
        where = ", ".join(
            f"{u.name} = {x:.3g}" for u, x in zip(self.unknowns, values_at(self.unknowns, mode.at), strict=True)
        )
        return InputError(
            f"the posterior cannot be integrated: its density is still rising at {where}, beyond which it is 0 or lost "
            "to rounding. If y can be fitted almost exactly, give the noise a prior that vanishes at 0, such as "
            "InverseGamma, or fix it."
        )
