"""pp-bayeslin targets: list the benchmark's posteriors, or write them out for other languages."""

import argparse
from math import prod

from pp_bayeslin.cli.model import add_json_argument
from pp_bayeslin.cli.output import console, emit_json, table, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="these targets only (default: all)")
    parser.add_argument("--export", metavar="FOLDER", help="write each one's Stan program, data and exact answer")
    add_json_argument(parser)
    parser.epilog = "Draws of an exported target are judged by: pp-bayeslin check --target NAME --from FILE..."


def run(args: argparse.Namespace) -> int:
    from pp_bayeslin.targets import TARGETS, get_target
    from pp_bayeslin.targets.export import export

    targets = [get_target(name) for name in args.names or TARGETS]
    entries = []
    for target in targets:
        dim = sum(map(prod, target.variables.values()))
        entry = {"name": target.name, "dim": dim, "rows": len(target.y), "difficulty": target.difficulty}
        entries.append(entry | {"form": target.form, "variables": target.variables})
        if args.export is not None:
            entries[-1]["files"] = paths = list(map(str, export(target, args.export)))
            tell(f"Wrote {', '.join(paths)}")
    if args.json:
        emit_json({"targets": entries})
    elif args.export is None:
        rows = [[entry[key] for key in ("name", "dim", "rows", "difficulty")] for entry in entries]
        grid = table(["target", "dim", "rows", "what makes it hard"], rows, text=(0, 3))
        grid.columns[0].no_wrap = True
        console().print(grid)
    if args.export is not None:
        name = targets[0].name if len(targets) == 1 else "NAME"
        tell(f"Judge your draws with: pp-bayeslin check --target {name} --from FILE...")
    return 0
