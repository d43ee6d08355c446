"""Integration over up to three positive scales, by the trapezoid rule on axes that are stretched to suit it."""
