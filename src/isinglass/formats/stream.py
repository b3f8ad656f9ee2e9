"""Draws written to disk as they come, so that a run can outgrow memory and outlive a kill.

The partial file is the start of the final .npz: a zip header, an .npy header and the rows. To
finish is to fill in those headers, append the other arrays, and rename. The checkpoint beside it
says how many rows are safe, and is the only record of that.
"""

import dataclasses
import io
import json
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.lib import format as npy

from isinglass.core.errors import ModelError, TooLarge
from isinglass.core.limits import format_bytes
from isinglass.core.results import Draws
from isinglass.core.types import Array, Labels, PathLike, Spins
from isinglass.core.words import counted
from isinglass.formats import archive, files, writer
from isinglass.formats.arrays import Members, open_zip
from isinglass.formats.vectors import BLOCK_ENTRIES, read_blocks


class DrawWriter:
    """Append draws to a file that becomes ``path`` once all ``total`` are there.

    Parameters
    ----------
    fingerprint
        Names the job: its model, settings and seed. No job goes on from another's checkpoint,
        or overwrites it.
    resume
        Keep the draws of an earlier run of this job, if there are any.

    Attributes
    ----------
    partial
        Where the draws are until `finish`.
    """

    def __init__(
        self,
        path: PathLike,
        labels: Labels,
        binary: bool,
        total: int,
        fingerprint: str,
        resume: bool = False,
    ) -> None:
        self._format = writer.format_for(path, None, Draws)
        files.require_writable(path)
        if files.is_stream(path):
            raise ModelError(f"{path} is not a file, so it cannot keep a checkpoint")
        self.path, self.labels, self.binary, self.total = files.as_path(path), labels, binary, total
        self.partial, self._checkpoint = _beside(path, "partial.npz"), _beside(path, "checkpoint")
        self._job = {"fingerprint": fingerprint, "total": total, "n": len(labels), "binary": binary}
        self._start = len(self._headers(0, 0)[1])

        self._other_arrays(None)  # labels that cannot be saved are refused now, not at the end

        holder = self.path.resolve() if resume and not self.partial.exists() else self.partial
        earlier = _read_checkpoint(path) if holder.exists() else None
        if earlier and earlier["done"] and earlier["job"] != self._job:
            raise ModelError(
                f"{holder} holds {earlier['done']:,} draws from another model, seed or "
                "settings, or from another release of isinglass. Resume that run as it was "
                "started, delete that file, or choose another output"
            )
        with files.writing(self.partial):
            if resume and earlier and earlier["done"]:
                self._verify(holder, earlier["done"], earlier["crc"])
                holder.replace(self.partial)
            else:
                self._record(0, 0)
                self.partial.unlink(missing_ok=True)  # someone may have it mapped
                self.partial.write_bytes(self._headers(0, 0)[1])
            self._require_space()

    @staticmethod
    def fingerprint_at(path: PathLike) -> str | None:
        """The fingerprint of an unfinished run for ``path``: a place to keep a seed it drew."""
        earlier = _read_checkpoint(path)
        return str(earlier["job"]["fingerprint"]) if earlier else None

    @property
    def done(self) -> int:
        """The number of draws that are safely on disk."""
        return self._progress()[0]

    def append(self, states: Spins) -> None:
        """Store more rows, in the model's values. They are safe once this returns."""
        done, crc = self._progress()
        states = np.ascontiguousarray(states, np.int8)
        if states.shape[1:] != (len(self.labels),) or done + len(states) > self.total:
            raise ModelError(
                f"a block of shape {states.shape} does not fit: {self.total - done:,} draws of "
                f"{counted(len(self.labels), 'variable')} are left"
            )
        with files.writing(self.partial), self._at_end(done) as file:
            file.write(states.ravel().data)
            files.sync(file)
        self._record(done + len(states), zlib.crc32(states.ravel().data, crc))

    def suspend(self, draws: Draws | None = None) -> Path:
        """Make the draws so far a file that `load` opens, and return it. The run can still resume.

        ``draws`` gives every attribute but the states. Without it, nothing is promised.
        """
        done, crc = self._progress()
        others = self._other_arrays(draws)
        entry, headers = self._headers(done, crc)
        with files.writing(self.partial), self._at_end(done) as file:
            with zipfile.ZipFile(file, "w") as opened:
                opened.filelist.append(entry)
                archive.add_arrays(opened, others)
            file.seek(0)
            file.write(headers)
            files.sync(file)
        return self.partial

    def hand_over(self, draws: Draws) -> tuple[Draws, Path]:
        """`suspend`, and leave the draws at ``path`` unless that would replace a file."""
        kept = self.suspend(draws)
        if self.path.suffix.lower() == ".npz" and not self.path.exists():
            with files.writing(self.path):
                files.replace(kept, self.path)
            kept = self.path
        return _reopened(kept), kept

    def finish(self, draws: Draws) -> Draws:
        """Put the finished file at ``path``, and return its draws, backed by the disk if large.

        ``draws`` gives every attribute but the states.
        """
        if self.done != self.total:
            raise ModelError(f"only {self.done:,} of the {self.total:,} draws are stored")
        stored = self.suspend(draws)
        if self.path.suffix.lower() == ".npz":
            with files.writing(self.path):
                files.replace(stored, self.path)
            stored = self.path
        elif self._format in writer.SEPARATORS:
            with writer.output(self.path) as stream:
                writer.write_draws(read_blocks(stored), self.labels, stream, self._format)
        else:
            writer.save(_reopened(stored), self.path)
        try:
            return _reopened(stored)
        except TooLarge as error:
            raise TooLarge(f"{self.path} is complete, but too large to return ({error})") from error
        finally:
            self.partial.unlink(missing_ok=True)  # a mapping outlives the name
            self._checkpoint.unlink()

    def _other_arrays(self, draws: Draws | None) -> dict[str, Array]:
        """The members of the file apart from the states."""
        empty = np.zeros((0, len(self.labels)), np.int8)
        draws = draws if draws is not None else Draws(empty, (), False, "none", "an unfinished run")
        draws = dataclasses.replace(draws, states=empty, labels=self.labels, binary=self.binary)
        return {name: array for name, array in archive.flatten(draws).items() if name != "states"}

    def _progress(self) -> tuple[int, int]:
        """The number of safe rows, and their checksum."""
        state = _read_checkpoint(self.path)
        if state is None or state["job"] != self._job:
            raise ModelError(f"the checkpoint {self._checkpoint} is gone, or another run took it")
        return state["done"], state["crc"]

    def _record(self, done: int, crc: int) -> None:
        with files.atomic(self._checkpoint) as stream:
            stream.write(json.dumps({"job": self._job, "done": done, "crc": crc}).encode())

    def _at_end(self, done: int) -> IO[bytes]:
        """The partial file, cut after the last safe row and open there."""
        file = self.partial.open("r+b")
        file.truncate(file.seek(self._start + done * len(self.labels)))
        return file

    def _verify(self, holder: Path, done: int, expected: int) -> None:
        crc, size = 0, done * len(self.labels)
        with holder.open("rb") as file:
            file.seek(self._start)
            for first in range(0, size, BLOCK_ENTRIES):
                crc = zlib.crc32(file.read(min(BLOCK_ENTRIES, size - first)), crc)
        if crc != expected:
            raise ModelError(f"{holder} does not match its checkpoint. Start over without resume")

    def _require_space(self) -> None:
        size = (self.total - self.done) * len(self.labels)
        if self._format in writer.SEPARATORS and self.path.suffix.lower() != ".gz":
            size += 2 * self.total * len(self.labels)
        if size > (free := shutil.disk_usage(self.partial).free):
            if not self.done:
                self.partial.unlink()
                self._checkpoint.unlink()
            raise TooLarge(
                f"the draws need {format_bytes(size)} more of the disk, and "
                f"{format_bytes(free)} is free"
            )

    def _headers(self, rows: int, crc: int) -> tuple[zipfile.ZipInfo, bytes]:
        """The zip entry of the states, and the bytes before them, whose length never changes."""
        header, size = io.BytesIO(), rows * len(self.labels)
        shape = rows, len(self.labels)
        npy.write_array_header_1_0(header, {"descr": "|i1", "fortran_order": False, "shape": shape})
        entry = zipfile.ZipInfo("states.npy")
        entry.header_offset, entry.external_attr = 0, 0o600 << 16
        entry.file_size = entry.compress_size = header.tell() + size
        entry.CRC = _joined_crc(zlib.crc32(header.getvalue()), crc, size)
        return entry, entry.FileHeader(zip64=True) + header.getvalue()


def _reopened(path: Path) -> Draws:
    """The draws that were just written, without reading them all back."""
    with files.reading(path) as source, open_zip(source) as opened:
        return cast(Draws, archive.read(Members(source, opened, verify=False)))


def _beside(path: PathLike, ending: str) -> Path:
    target = files.as_path(path).resolve()
    return target.with_name(f"{target.name}.{ending}")


def _read_checkpoint(path: PathLike) -> dict[str, Any] | None:
    checkpoint = _beside(path, "checkpoint")
    try:
        state = json.loads(checkpoint.read_bytes())
        return {key: state[key] for key in ("job", "done", "crc")}
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ModelError(
            f"{checkpoint} is not a sound checkpoint. Delete it to start over"
        ) from error


def _joined_crc(first: int, second: int, length: int) -> int:
    """The CRC-32 of two strings in a row: first * x^(8 length) + second, modulo the polynomial."""

    def times(a: int, b: int) -> int:  # the top bit is the coefficient of x^0
        product = 0
        for bit in range(31, -1, -1):
            product ^= b * (a >> bit & 1)
            b = b >> 1 ^ 0xEDB88320 * (b & 1)
        return product

    power = 1 << 23
    while length:
        first = times(first, power) if length & 1 else first
        power, length = times(power, power), length >> 1
    return first ^ second
