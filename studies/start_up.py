"""The cost of importing the packages and of `--help`, as ratios to `import scipy.linalg` in the same run.

python studies/start_up.py
"""

import subprocess
import sys
import time

COMMANDS = {
    "import scipy.linalg": ["-c", "import scipy.linalg"],
    "import analytic": ["-c", "import analytic"],
    "import pp_bayeslin": ["-c", "import pp_bayeslin"],
    "pp-bayeslin --help": ["-m", "pp_bayeslin", "--help"],
}


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    rounds = [[seconds(arguments) for arguments in COMMANDS.values()] for _ in range(7)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for name, taken in zip(COMMANDS, best, strict=True):
        print(f"{name:22} {taken:.3f} s  {taken / best[0]:.2f} ×")
