"""Why draws failed: named rival explanations, each tested against the draws."""
