"""The command line. A command is a module with ``add_arguments(parser)`` and ``run(args) -> int``.

Only the command that is run is imported, and it imports what is heavy inside `run`, so that ``--help`` is quick.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from analytic.errors import InputError
from pp_bayeslin.cli.process import guarded

COMMANDS = {
    "fit": "the exact posterior of a regression, and its predictions",
    "check": "judge a sampler, or files of draws, against the exact posterior",
    "demo": "see NUTS pass and ADVI fail on real data",
    "identities": "check the identities of GPML 2.1 by computing both sides",
    "targets": "list and export benchmark posteriors with exact answers",
    "bench": "rank samplers on the benchmark posteriors",
    "sbc": "simulation-based calibration of a sampler",
}
_STATUSES = "Exit status: 0 pass, 1 fail, 2 bad input, 3 inconclusive, 4 the sampler or the program broke."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: object, **also_unused: object) -> NoReturn:
        from importlib.metadata import version

        print(f"pp-bayeslin {version('pp-bayeslin')}")
        parser.exit()


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    about = "The answer key for Bayesian regression: exact posteriors, and a verdict on anybody's draws."
    parser = _Parser(prog="pp-bayeslin", description=about, epilog=_STATUSES, allow_abbrev=False)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, epilog=_STATUSES, allow_abbrev=False)
        if name == chosen:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)

    def run() -> int:
        if not words:
            _parser(None).print_help(sys.stderr)
            raise InputError("name a command; `pp-bayeslin demo` is a good first one")
        parser = _parser(words[0])
        try:
            args = parser.parse_args(words)
        except SystemExit:  # --help and --version
            return 0
        return int(import_module(f"{__name__}.{args.command}").run(args))

    return guarded(run, as_json="--json" in words and not {"-h", "--help"} & set(words))
