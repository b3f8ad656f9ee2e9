"""Pickles that leave out the large objects, which travel apart and stay on each worker."""

import io
import pickle
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from weakref import WeakKeyDictionary

from isinglass.core.couplings import Couplings
from isinglass.core.model import Model

_KINDS: set[type] = set()
_TOKENS: "WeakKeyDictionary[Any, str]" = WeakKeyDictionary()
_IDLE_SECONDS = 300
"""A worker may drop the objects of a caller that has sent no work for this long."""


def send_once(*kinds: type) -> None:
    """Let immutable objects of these types travel to each worker once, however many jobs follow."""
    _KINDS.update(kinds)


@dataclass(frozen=True, eq=False)
class Box:
    """Any value that is to travel once."""

    value: Any


send_once(Box, Couplings, Model)


def wrap(value: Any) -> tuple[bytes, dict[str, Any]]:
    """Pickle a value. The large objects inside it are left out, and returned by their tokens."""
    file = io.BytesIO()
    pickler = _Pickler(file, value)
    pickler.dump(value)
    return file.getvalue(), pickler.left_out


def wrap_missing(objects: dict[str, Any], held: frozenset[str], parcels: dict[str, bytes]) -> None:
    """Add to ``parcels`` whatever is not held, each object after those that it refers to."""
    for token, each in objects.items():
        if token not in held and token not in parcels:
            parcel, inner = wrap(each)
            wrap_missing(inner, held, parcels)
            parcels[token] = parcel


@dataclass(frozen=True)
class Delivery:
    """Parcels or their files by token, and the tokens of all that the caller still has."""

    parcels: dict[str, bytes] | dict[str, Path]
    alive: frozenset[str]


def living_tokens() -> frozenset[str]:
    return frozenset(list(_TOKENS.values()))


class Lacking(Exception):
    """A worker's answer to a block that refers to an object which it does not hold."""


class Shelf:
    """On a worker: the objects of each caller, by token."""

    def __init__(self) -> None:
        self._objects: dict[str, dict[str, Any]] = {}
        self._last_used: dict[str, float] = {}
        self._lock = threading.Lock()

    def open(self, caller: str, wrapped: bytes, delivery: Delivery | None) -> Any:
        """Undo `wrap`, or raise `Lacking` with the tokens that are held."""
        with self._lock:
            objects = self._objects.setdefault(caller, {})
            self._last_used[caller] = time.monotonic()
            try:
                if delivery is not None:
                    self._make_room(objects, delivery.alive)
                    for token, parcel in delivery.parcels.items():
                        if token not in objects:
                            objects[token] = _unwrap(parcel, objects)
                return _unwrap(wrapped, objects)
            except Lacking:
                raise Lacking(frozenset(objects)) from None

    def _make_room(self, objects: dict[str, Any], alive: frozenset[str]) -> None:
        for token in objects.keys() - alive:
            del objects[token]
        for caller, used in list(self._last_used.items()):
            if time.monotonic() - used > _IDLE_SECONDS:
                del self._objects[caller], self._last_used[caller]


def _unwrap(parcel: bytes | Path, objects: dict[str, Any]) -> Any:
    with parcel.open("rb") if isinstance(parcel, Path) else io.BytesIO(parcel) as file:
        return _Unpickler(file, objects).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes], root: Any) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._root = root
        self.left_out: dict[str, Any] = {}

    def persistent_id(self, each: Any) -> str | None:
        if type(each) not in _KINDS or each is self._root:
            return None
        token = _TOKENS.setdefault(each, uuid.uuid4().hex)
        self.left_out[token] = each
        return token


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], objects: dict[str, Any]) -> None:
        super().__init__(file)
        self._objects = objects

    def persistent_load(self, token: str) -> Any:
        if token not in self._objects:
            raise Lacking
        return self._objects[token]
