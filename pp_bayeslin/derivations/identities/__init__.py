"""Each step of GPML 2.1, checked by computing its two sides separately."""

from pp_bayeslin.derivations.identities.catalogue import IDENTITIES, TOLERANCE, Identity, Outcome, verify

__all__ = ["IDENTITIES", "TOLERANCE", "Identity", "Outcome", "verify"]
