"""An estimate of the log evidence, against the exact value."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from analytic.arrays import finite
from analytic.errors import InputError
from pp_bayeslin.validation.pairing import Answer, is_exact

#: The share of alpha that the estimate gets; the draws keep the rest.
SHARE = 0.15


@dataclass(frozen=True)
class LogEvidence:
    """`blur` is the exact value's own error."""

    estimate: float
    standard_error: float
    exact: float
    blur: float

    @classmethod
    def read(cls, given: object, answers: Sequence[Answer]) -> "LogEvidence":
        pair = finite(given, "log_evidence")
        if pair.shape != (2,) or pair[1] <= 0:
            raise InputError(
                f"log_evidence must be (estimate, standard_error), with a positive error; it is {given!r}."
            )
        for answer in answers:
            if is_exact(answer) and (value := getattr(answer, "log_evidence", None)) is not None:
                blur = 10.0 ** -answer.joint().digits + 1e-12 * abs(value)
                return cls(float(pair[0]), float(pair[1]), float(value), 2 * blur)
        raise InputError(
            "log_evidence cannot be judged, since exact has none. Only a posterior under a proper prior has one."
        )

    @property
    def error(self) -> float:
        return self.estimate - self.exact

    @property
    def p(self) -> float:
        return float(2 * special.ndtr(-max(abs(self.error) - self.blur, 0) / self.standard_error))

    def __str__(self) -> str:
        return (
            f"The log evidence is {self.exact:.7g}; its estimate is off by {self.error:+.3g}, "
            f"with a standard error of {self.standard_error:.3g}."
        ) + " An estimate so uncertain can show only a gross error." * (self.standard_error > 1)
