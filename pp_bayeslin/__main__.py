"""``python -m pp_bayeslin`` is ``pp-bayeslin``."""

import sys

from pp_bayeslin.cli import main

if __name__ == "__main__":
    sys.exit(main())
