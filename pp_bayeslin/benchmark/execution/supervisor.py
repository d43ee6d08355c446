"""The parent's side of a worker process: hand it a run, hold it to its time limit, and survive its death."""

import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from pp_bayeslin.benchmark.plan import Order
from pp_bayeslin.benchmark.results import Record

#: A run gets one core, so that seconds are comparable, and sums come out the same on any number of workers.
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS")


class Worker:
    """A process that makes runs one after another, until one of them breaks it or it is stopped."""

    def __init__(self) -> None:
        self._folder, self._stopping = Path(tempfile.mkdtemp(prefix="pp_bayeslin_")), threading.Lock()
        self._answers: SimpleQueue[Any] = SimpleQueue()
        environment = {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false", **os.environ, **dict.fromkeys(_THREADS, "1")}
        environment |= {"TMPDIR": str(self._folder), "PYTHONPATH": os.pathsep.join(sys.path)}
        # In sessions of their own, Ctrl-C reaches neither, and all that the worker starts can be ended as one group.
        apart: dict[str, Any] = {"stdin": subprocess.PIPE, "start_new_session": True}
        with (self._folder / "log").open("ab") as log:
            command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
            self._process: Any = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment, **apart)
        guard: Any = [sys.executable, "-IS", Path(__file__).with_name("guard.py"), str(self._process.pid), self._folder]
        self._guard: Any = subprocess.Popen(guard, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **apart)
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, order: Order) -> Record:
        """The order's whole record, whatever happens."""
        with suppress(OSError, ValueError):  # a dead worker is noticed below
            self._process.stdin.write(pickle.dumps(order))
            self._process.stdin.flush()
        outcome = self._await(order.heading["time_limit"])
        # The keys that a reader looks for come first.
        first = {name: order.heading[name] for name in ("version", "target", "sampler", "seed")}
        return {**first, "verdict": outcome["verdict"], "causes": [], **order.heading, **outcome}

    def stop(self) -> None:
        """End the process and all that it started. Any thread may call this, more than once."""
        with self._stopping:
            self._guard.stdin.close()
            self._guard.wait()
            self._process.kill()
            self._process.wait()
            with suppress(OSError):
                self._process.stdin.close()

    def _listen(self) -> None:
        with self._process.stdout as lines, suppress(ValueError):  # the last line of a killed worker may be cut short
            for line in lines:
                self._answers.put(json.loads(line))

    def _await(self, limit: float) -> Record:
        deadline = math.inf
        while monotonic() < deadline:
            try:
                answer = self._answers.get(timeout=0.1)
            except Empty:
                if self.alive:
                    continue
                return self._lost("crashed", self._last_words())
            if isinstance(answer, dict):
                return answer
            deadline = monotonic() + limit if answer == "start" else math.inf
        return self._lost("timeout", f"stopped at the time limit of {limit:g} s")

    def _lost(self, verdict: str, error: str) -> Record:
        self.stop()
        return {"verdict": verdict, "error": error}

    def _last_words(self) -> str:
        status, lines = self._process.returncode, []
        with suppress(OSError), (self._folder / "log").open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - 300, 0))
            lines = log.read().decode(errors="replace").strip().splitlines()
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the process {how}" + (f"; its last output was: {lines[-1]}" if lines else "")


class Crew:
    """Workers for any number of threads. A thread gets back the one that it used last, with what that has compiled."""

    def __init__(self) -> None:
        self._workers: dict[int, Worker] = {}
        self._lock, self._closed = threading.Lock(), False

    def run(self, order: Order) -> Record:
        with self._lock:
            if self._closed:
                raise RuntimeError("the benchmark has been stopped")
            worker = self._workers.get(threading.get_ident())
            if worker is not None and not worker.alive:
                worker.stop()
            if worker is None or not worker.alive:
                worker = self._workers[threading.get_ident()] = Worker()
        return worker.run(order)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in self._workers.values():
            worker.stop()
