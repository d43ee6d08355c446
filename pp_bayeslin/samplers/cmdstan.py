"""Finding CmdStan, and compiling each program once."""

import hashlib
import logging
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analytic import InputError


def find_cmdstan() -> Path:
    """CMDSTAN if it is set; else a conda environment's CmdStan, or the newest that `install_cmdstan` left."""
    if given := os.environ.get("CMDSTAN"):
        places = [Path(given)]
    else:
        places = [Path(prefix, "bin", "cmdstan") for prefix in (os.environ.get("CONDA_PREFIX"), sys.prefix) if prefix]
        places += sorted(Path.home().glob(".cmdstan/cmdstan-*"), key=os.path.getmtime, reverse=True)
    for place in places:
        if (place / "makefile").is_file():
            return place.resolve()
    raise InputError(
        f"the sampler stan needs CmdStan, which {f'is not at CMDSTAN={given}' if given else 'was not found'}. "
        "Install it with: conda install -c conda-forge cmdstan (or set CMDSTAN to its folder)"
    )


@contextmanager
def _toolchain(home: Path) -> Iterator[None]:
    """Conda's CmdStan was built by the compiler beside it, which an environment that is not active does not offer."""
    before = {name: os.environ.get(name) for name in ("CXX", "PATH")}
    if compiler := next(home.parent.glob("*-conda-*-c++"), None):
        os.environ.update(CXX=str(compiler), PATH=f"{home.parent}{os.pathsep}{before['PATH'] or ''}")
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def compiled(code: str) -> Any:
    """A `CmdStanModel` of that program. Executables are kept in PP_BAYESLIN_CACHE, or ~/.cache/pp_bayeslin."""
    import cmdstanpy

    log = logging.getLogger("cmdstanpy")
    if not log.handlers:  # it would add one of its own, which reports every chain
        log.addHandler(logging.NullHandler())
    home = find_cmdstan()
    cmdstanpy.set_cmdstan_path(str(home))
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pp_bayeslin")
    key = hashlib.sha256(f"{home}{cmdstanpy.cmdstan_version()}{code}".encode()).hexdigest()[:16]
    program = Path(os.environ.get("PP_BAYESLIN_CACHE") or usual, f"stan_{key}{'.exe' * (os.name == 'nt')}").resolve()
    if not program.exists():
        try:
            program.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {program.parent}: {error.strerror}; set PP_BAYESLIN_CACHE") from None
        # It is built elsewhere and renamed, so that a run which is killed leaves no half of one.
        with tempfile.TemporaryDirectory() as folder, _toolchain(home):
            source, draft = Path(folder, "target.stan"), program.with_name(f".{secrets.token_hex(8)}.part")
            source.write_text(code)
            shutil.copy(cmdstanpy.compile_stan_file(source), draft)
            draft.replace(program)
    return cmdstanpy.CmdStanModel(exe_file=program)
