"""Run blocks of work on threads or on any executor, and return their results in order."""

import math
import pickle
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, TypeVar

from isinglass.core.run import Run

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Out = TypeVar("Out")

_POLL = 0.05
_RECEIVED: dict[str, Any] = {}
"""On a worker: the shared data of the latest jobs, by token."""
_JOBS_KEPT = 4


def run_all(
    run: Run,
    function: Callable[[Shared, Item, Run], Out],
    shared: Shared,
    items: Sequence[Item],
) -> Generator[Out, None, None]:
    """Yield ``function(shared, item, block_run)`` for each item, in order.

    The function stands at the top of a module and depends on its arguments alone: each item
    carries its own random state. ``shared`` travels to each worker once. Only a few items run
    ahead of the consumer, which bounds the memory, and closing the generator stops them.
    """
    if run.executor is None and (run.threads == 1 or len(items) <= 1):
        for item in items:
            yield function(shared, item, run.serial())
        return
    stop = threading.Event()
    waiting: deque[Callable[[], Out]] = deque()
    with ExitStack() as cleanup:
        executor = run.executor or ThreadPoolExecutor(run.threads)
        if run.executor is None:
            cleanup.callback(executor.shutdown, cancel_futures=True)
        cleanup.callback(stop.set)
        if isinstance(executor, ThreadPoolExecutor):
            block = run.serial(stop)

            def start(item: Item) -> Callable[[], Out]:
                future = executor.submit(function, shared, item, block)
                return lambda: _outcome(future, None)
        else:
            remote = _Remote(run, function, shared)
            cleanup.callback(remote.cancel)
            start = remote.start
        ahead = 2 * workers(run)
        for item in items:
            waiting.append(start(item))
            if len(waiting) >= ahead:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()


def workers(run: Run) -> int:
    """How many blocks can run at once. The executor interface has no public way to ask."""
    if client := getattr(run.executor, "_client", None):
        return max(1, sum(client.nthreads().values()))
    return int(getattr(run.executor, "_max_workers", run.threads))


def _outcome(future: "Future[Out]", run: Run | None) -> Out:
    while not wait([future], _POLL).done:
        if run is not None:
            run.check()
    return future.result()


class _Remote:
    """Submits blocks to workers in other processes."""

    def __init__(self, run: Run, function: Callable[..., Any], shared: Any) -> None:
        self._run = run
        self._token = uuid.uuid4().hex
        self._parcel = pickle.dumps((function, shared), pickle.HIGHEST_PROTOCOL)
        self._unsent = workers(run)
        self._futures: set[Future[Any]] = set()

    def start(self, item: Any) -> Callable[[], Any]:
        self._unsent -= 1
        future = self._submit(item, self._parcel if self._unsent >= 0 else None)

        def finish() -> Any:
            answer = self._collect(future) or self._collect(self._submit(item, self._parcel))
            result, work = answer
            self._run.report(work)
            return result

        return finish

    def cancel(self) -> None:
        for future in self._futures:
            future.cancel()

    def _submit(self, item: Any, parcel: bytes | None) -> "Future[Any]":
        run = self._run
        assert run.executor is not None
        run.check()
        limit = max(run.remaining, 1e-3) if run.remaining < math.inf else None
        future = run.executor.submit(_on_worker, self._token, parcel, item, limit, run.device)
        self._futures.add(future)
        return future

    def _collect(self, future: "Future[Any]") -> Any:
        answer = _outcome(future, self._run)
        self._futures.discard(future)
        return answer


def _on_worker(
    token: str, parcel: bytes | None, item: Any, time_limit: float | None, device: str
) -> tuple[Any, float] | None:
    """Return the result and the work reported, or None to ask for the shared data."""
    job = _RECEIVED.get(token)
    if job is None:
        if parcel is None:
            return None
        job = _RECEIVED[token] = pickle.loads(parcel)
        for old in list(_RECEIVED)[:-_JOBS_KEPT]:
            _RECEIVED.pop(old, None)
    function, shared = job
    with Run(time_limit, 1, False, device) as run:
        return function(shared, item, run), run.work_done
