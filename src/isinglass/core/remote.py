"""Blocks of work in other processes: what the caller sends, and what a worker does with it.

A block travels without the model. A worker that lacks the model says so, and gets the block again
with a delivery. An executor has no way to address a worker, so two kinds get help: a process
pool reads deliveries from files, and Dask is told which worker asked.
"""

import os
import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from isinglass.core.errors import IsinglassError
from isinglass.core.parcels import Box, Delivery, Lacking, Shelf, living_tokens, wrap, wrap_missing
from isinglass.core.run import Run

_SMALL = 2**14
"""Up to this many bytes, a job's own data goes with each block, which saves a round trip."""
_PATIENCE = 3
"""After this many misses a block no longer counts on a delivery that went with another."""
_INTERPRETER = uuid.uuid4().hex
_SHELF = Shelf()


@dataclass(frozen=True)
class _Terms:
    """What a worker needs to know of the run. The deadline is by the wall clock."""

    caller: str
    time_limit: float | None
    deadline: float
    device: str
    on_dask: bool
    folder: Path | None


@dataclass(frozen=True)
class _Miss:
    worker: str
    held: frozenset[str]


@dataclass
class _Block:
    wrapped: bytes
    needs: dict[str, Any]
    outcome: "Future[Any]" = field(default_factory=Future)
    misses: int = 0


class Remote:
    """Runs ``function(shared, item, run)`` on the run's executor. `close` it when done."""

    def __init__(self, run: Run, function: Callable[..., Any], shared: Any) -> None:
        self._run, self._function = run, function
        self._shared = Box(shared)
        self._small = len(wrap(self._shared)[0]) <= _SMALL
        self._blocks: dict[Future[Any], _Block] = {}
        self._served: set[tuple[str, frozenset[str]]] = set()
        self._folder = folder = None
        if isinstance(run.executor, ProcessPoolExecutor):
            self._folder = TemporaryDirectory(prefix="isinglass-", ignore_cleanup_errors=True)
            folder = Path(self._folder.name)
        deadline, on_dask = time.time() + run.remaining, dask_client(run) is not None
        self._terms = _Terms(_process(), run.time_limit, deadline, run.device, on_dask, folder)

    def start(self, item: Any) -> "Future[Any]":
        shared = self._shared.value if self._small else self._shared
        block = _Block(*wrap((self._function, shared, item)))
        self._submit(block)
        return block.outcome

    def wait(self, seconds: float) -> None:
        """Deal with the workers' answers, waiting this long at most for the first."""
        wait(self._blocks, seconds, FIRST_COMPLETED)
        for future in [each for each in self._blocks if each.done()]:
            block = self._blocks.pop(future)
            if future.cancelled():
                block.outcome.set_exception(IsinglassError("the executor closed during the run"))
            elif (error := future.exception()) is not None:
                block.outcome.set_exception(error)
            elif isinstance(answer := future.result(), _Miss):
                self._retry(block, answer)
            else:
                self._run.report(answer[1])
                block.outcome.set_result(answer[0])

    def close(self) -> None:
        """Drop the blocks that have not started, and tell the others to stop."""
        for future in self._blocks:
            future.cancel()
        if self._folder is not None:
            self._folder.cleanup()

    def _retry(self, block: _Block, miss: _Miss) -> None:
        block.misses += 1
        request = (miss.worker, frozenset(block.needs) - miss.held)
        if request in self._served and block.misses < _PATIENCE:
            self._submit(block)
            return
        self._served.add(request)
        parcels: dict[str, bytes] = {}
        # With everything aboard, a block runs wherever it lands.
        wrap_missing(block.needs, miss.held if block.misses < _PATIENCE else frozenset(), parcels)
        folder = self._terms.folder
        files = {} if folder is None else {t: _save(folder / t, p) for t, p in parcels.items()}
        self._submit(block, Delivery(files or parcels, living_tokens()), miss.worker)

    def _submit(self, block: _Block, delivery: Delivery | None = None, worker: str = "") -> None:
        assert self._run.executor is not None
        options: dict[str, Any] = {"pure": False} if self._terms.on_dask else {}
        if options and delivery is not None:
            options |= {"workers": [worker], "allow_other_workers": True, "priority": 1}
        with warnings.catch_warnings():
            # Dask advises against sending a large argument with every task. This one goes once.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._run.executor.submit(
                _run_block, self._terms, block.wrapped, delivery, **options
            )
        self._blocks[future] = block


def dask_client(run: Run) -> Any:
    """The client behind a Dask executor, and None for any other."""
    client = getattr(run.executor, "_client", None)
    return client if hasattr(client, "nthreads") else None


def _save(path: Path, parcel: bytes) -> Path:
    if not path.exists():
        path.write_bytes(parcel)
    return path


def _process() -> str:
    return f"{_INTERPRETER}-{os.getpid()}"


def _run_block(
    terms: _Terms, wrapped: bytes, delivery: Delivery | None
) -> tuple[Any, float] | _Miss:
    """On a worker: return the block's result and the work that it reported."""
    worker, abandoned = _whereabouts(terms)
    try:
        function, shared, item = _SHELF.open(terms.caller, wrapped, delivery)
    except Lacking as lacking:
        return _Miss(worker, lacking.args[0])
    with Run(terms.time_limit, 1, False, terms.device) as whole:
        run = whole.serial(abandoned, terms.deadline - time.time())
        return function(shared.value if type(shared) is Box else shared, item, run), run.work_done


def _whereabouts(terms: _Terms) -> tuple[str, Callable[[], bool]]:
    """This worker's name, and a test of whether the caller has stopped waiting for its block."""
    if not terms.on_dask:
        return _process(), lambda: terms.folder is not None and not terms.folder.exists()
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return worker.address, lambda: task.state == "cancelled"
