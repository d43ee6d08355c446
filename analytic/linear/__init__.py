"""The weight-space view (GPML 2.1.1 and 2.1.2)."""
