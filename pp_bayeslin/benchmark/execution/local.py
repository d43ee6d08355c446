"""Runs spread over this machine's cores."""

import os
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Sequence
from queue import SimpleQueue
from typing import Any

from pp_bayeslin.benchmark.execution.supervisor import Crew
from pp_bayeslin.benchmark.plan import Order
from pp_bayeslin.benchmark.results import Record


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(orders: Sequence[Order], workers: int) -> Generator[Record, None, None]:
    """Records, as their runs finish. Closing the generator ends every process."""
    waiting: dict[Any, deque[Order]] = defaultdict(deque)
    for order in orders:
        waiting[order.pair].append(order)
    hands: Counter[Any] = Counter()
    finished: SimpleQueue[Record | Exception] = SimpleQueue()
    crew, lock = Crew(), threading.Lock()

    def work() -> None:
        pair = None
        while True:
            # A worker keeps to a pair, which it has compiled, and joins another's only when none is left untouched.
            with lock:
                if not waiting:
                    return
                if pair not in waiting:
                    pair = min(waiting, key=hands.__getitem__)
                    hands[pair] += 1
                order = waiting[pair].popleft()
                if not waiting[pair]:
                    del waiting[pair]
            try:
                finished.put(crew.run(order))
            except Exception as error:
                finished.put(error)
                return

    try:
        for _ in range(min(workers, len(orders))):
            threading.Thread(target=work, daemon=True).start()
        for _ in orders:
            if isinstance(outcome := finished.get(), Exception):
                raise outcome
            yield outcome
    finally:
        crew.close()
