"""Stan's NUTS, through CmdStanPy, on the target's own Stan program."""

import re
import tempfile
from pathlib import Path

import cmdstanpy  # noqa: F401  (imported here, so that no clock counts it)

from pp_bayeslin.samplers.cmdstan import compiled
from pp_bayeslin.samplers.job import Output, Task, hamiltonian
from pp_bayeslin.targets.stan import to_stan


def stan(task: Task) -> Output:
    program = to_stan(task.target)
    with tempfile.TemporaryDirectory() as folder:
        fit = compiled(program.code).sample(
            program.data,
            chains=task.chains,
            parallel_chains=1,
            seed=task.seed,
            iter_warmup=task.tune,
            iter_sampling=task.draws,
            save_warmup=True,
            sig_figs=18,
            output_dir=folder,
            show_progress=False,
        )
        shapes = {name: (task.chains, task.draws, *shape) for name, shape in task.target.variables.items()}
        values = {name: fit.stan_variable(program.names.get(name, name)).reshape(size) for name, size in shapes.items()}
        table = fit.draws(inc_warmup=True)
        texts = [path.read_text() for path in Path(folder).glob("*.csv")]
    seconds = sum(float(total) for text in texts for total in re.findall(r"(\S+) seconds \(Total\)", text))
    steps, diverged = (table[:, :, fit.column_names.index(name)].T for name in ("n_leapfrog__", "divergent__"))
    return hamiltonian(values, seconds, steps, diverged, task.draws)
