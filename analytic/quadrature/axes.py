"""Two changes of variable: a scale θ to the whole line t, and t to a coordinate u in which nodes are evenly spaced.

The trapezoid rule converges exponentially on a smooth function that vanishes at both ends. Taking logs provides the
ends; the stretch then puts nodes close together at each mode and ever further apart in the tails.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from analytic.arrays import Array

_KNEE = 2.5  # widths from a mode at which the spacing starts to grow


@dataclass(frozen=True)
class Unbounded:
    """t = log θ, or the logit of θ's place in a bounded support."""

    low: float = 0.0
    high: float = np.inf

    def scale(self, t: Array) -> Array:
        return (
            np.exp(np.maximum(t, -700))
            if np.isinf(self.high)
            else self.low + (self.high - self.low) * scipy.special.expit(t)
        )

    def line(self, theta: Array) -> Array:
        with np.errstate(divide="ignore"):
            above = np.log(np.maximum(theta - self.low, 0))
            return above if np.isinf(self.high) else above - np.log(np.maximum(self.high - theta, 0))

    def log_slope(self, t: Array) -> Array:
        """log dθ/dt."""
        return t if np.isinf(self.high) else np.log(self.high - self.low) - np.logaddexp(0, t) - np.logaddexp(0, -t)


@dataclass(frozen=True, eq=False)
class Stretch:
    """u = Σ asinh((t − centre) / width), summed over the modes, up to constants."""

    centres: Array
    widths: Array

    def even(self, t: Array) -> Array:
        return _KNEE * np.arcsinh((np.asarray(t)[..., None] - self.centres) / (_KNEE * self.widths)).sum(-1)

    def slope(self, t: Array) -> Array:
        """du/dt."""
        return (1 / np.hypot(self.widths, (np.asarray(t)[..., None] - self.centres) / _KNEE)).sum(-1)

    def line(self, u: Array) -> Array:
        # At the answer some mode supplies at least its share of u and some at most, which brackets it.
        ends = self.centres + _KNEE * self.widths * np.sinh(np.asarray(u)[..., None] / (_KNEE * len(self.centres)))
        low, high = ends.min(-1), ends.max(-1)
        for _ in range(64 * (len(self.centres) > 1)):
            middle = (low + high) / 2
            below = self.even(middle) < u
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return (low + high) / 2


@dataclass(frozen=True, eq=False)
class Axis:
    """`count` nodes, `step` apart in u. A *position* counts nodes from the first, and may be fractional."""

    unbounded: Unbounded
    stretch: Stretch
    start: float
    step: float
    count: int

    def line_at(self, position: Array) -> Array:
        return self.stretch.line(self.start + self.step * position)

    def scale_at(self, position: Array) -> Array:
        return self.unbounded.scale(self.line_at(position))

    def position_of(self, theta: Array) -> Array:
        return (self.stretch.even(self.unbounded.line(theta)) - self.start) / self.step

    def log_spacing(self, t: Array) -> Array:
        """log dt/dposition, the trapezoid rule's weight."""
        return np.log(self.step / self.stretch.slope(t))
