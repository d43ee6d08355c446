"""The function-space view (GPML 2.12 and section 2.2)."""
