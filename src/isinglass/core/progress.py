"""The progress bar, on standard error."""

import threading
from typing import Any, Self

_DELAY = 0.25
"""Seconds before the bar appears, so that quick calls neither flicker nor pay for it."""


class Bar:
    """A bar for ``total`` units of work; it pulses if the total is unknown."""

    def __init__(self, title: str, total: float | None) -> None:
        self._title, self._total, self._done = title, total, 0.0
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._painter.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._finished.set()
        self._painter.join()

    def advance(self, work: float) -> None:
        with self._lock:
            self._done += work

    def _paint(self) -> None:
        if self._finished.wait(_DELAY):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        ) as display:
            task = display.add_task(self._title, total=self._total, completed=int(self._done))
            while not self._finished.wait(0.1):
                display.update(task, completed=self._done, refresh=True)
