"""The options that commands share, and what each group of them does."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from cyclopts import Group, Parameter

from isinglass.cli.report import note
from isinglass.core.errors import Interrupted, ModelError, NotConverged

if TYPE_CHECKING:
    from isinglass.core.model import Model
    from isinglass.core.results import Result

R = TypeVar("R", bound="Result")

File = Annotated[
    str, Parameter(help="The file to read, or - for standard input.", allow_leading_hyphen=True)
]


@Parameter(name="*", group=Group("Reading the file", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class GraphInput:
    """How to read a graph.

    Parameters
    ----------
    format
        The format of the file, where its name and content leave a doubt.
    index
        Which graph of a file that holds many, or which sheet of a workbook, counted from 0.
    """

    format: str | None = None
    index: int | None = None

    def files(self, file: str) -> list[str | None]:
        """Every file that is read."""
        return [file]

    def read(self, file: str, then: str = "", **options: Any) -> "Model":
        """Load the model, and say on standard error how the file was read."""
        from isinglass import formats
        from isinglass.core.model import Model

        thing, how = formats.read(file, format=self.format, index=self.index, **options)
        note(how + then)
        model = getattr(thing, "model", thing)
        if not isinstance(model, Model):
            raise ModelError(f"{file} holds a saved {type(thing).__name__}, not a model")
        return model


@Parameter(name="*", group=Group("Reading the file", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Input(GraphInput):
    """How to read a model.

    Parameters
    ----------
    beta
        Multiply the couplings, the fields and the offset by this.
    fields
        A second file with the fields (the thresholds, with --binary).
    binary
        The numbers are the weights and thresholds of a model on {0,1}.
    energy
        The numbers are energies, so their signs are flipped.
    evidence
        A UAI evidence file.
    clamp
        Fix a variable, as name=value. May be repeated.
    """

    beta: float = 1.0
    fields: str | None = None
    binary: bool = False
    energy: bool = False
    evidence: str | None = None
    clamp: Annotated[list[str] | None, Parameter(json_list=False)] = None

    def files(self, file: str) -> list[str | None]:
        return [file, self.fields, self.evidence]

    def model(self, file: str) -> "Model":
        """The model of the file, clamped and scaled."""
        steps = [f"clamped {', '.join(self.clamp)}"] if self.clamp else []
        steps += [f"the exponent times beta = {self.beta:g}"] * (self.beta != 1)
        then = "".join(f"; then {step}" for step in steps)
        model = self.read(
            file,
            then,
            fields=self.fields,
            binary=self.binary,
            energy=self.energy,
            evidence=self.evidence,
        )
        return (model.clamp(_clamps(self.clamp, model)) if self.clamp else model).scaled(self.beta)


def spare_inputs(inputs: list[str | None], *outputs: str | None) -> None:
    """Refuse to write over a file that the command reads."""
    for source, target in product(filter(None, inputs), filter(None, outputs)):
        if Path(source).is_file() and Path(target).is_file() and Path(source).samefile(target):
            raise ModelError(f"{target} is an input of this command: write to another file")


def write(thing: "Model | Result", path: str) -> None:
    """Save a result, or a model in the numbering that the format needs, and say so."""
    from isinglass import formats

    formats.save(thing, path, recode=True)
    note(f"Wrote {path}")


def draw(figure: Any, path: str | Path) -> None:
    """Save a figure, and say so."""
    from isinglass import plot

    plot.save(figure, path)
    note(f"Wrote {path}")


def _clamps(settings: list[str], model: "Model") -> dict[Any, int]:
    from isinglass.core.display import label_names

    labels = dict(zip(label_names(model.labels), model.labels, strict=True))
    values: dict[Any, int] = {}
    for setting in settings:
        name, _, value = (part.strip() for part in setting.rpartition("="))
        if not name or value not in ("-1", "0", "1", "+1"):
            raise ModelError(
                f"--clamp takes name=value, with a value of -1, 0 or 1, not {setting!r}"
            )
        if values.setdefault(labels.get(name, name), int(value)) != int(value):
            raise ModelError(f"--clamp gives {name!r} two values")
    return values


@Parameter(name="*", group=Group("Running", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Controls:
    """How to run.

    Parameters
    ----------
    seed
        One seed gives one result, whatever the threads or the cluster.
    time_limit
        Stop after this many seconds.
    threads
        By default, every core that the process may use.
    progress
        Show a progress bar. By default, in a terminal.
    device
        Where the chains run.
    scheduler
        The address of a Dask scheduler whose workers do the work.
    """

    seed: int | None = None
    time_limit: float | None = None
    threads: int | None = None
    progress: Annotated[bool | None, Parameter(negative="--no-progress")] = None
    device: Literal["cpu", "cuda"] = "cpu"
    scheduler: str | None = None

    @contextmanager
    def keywords(self) -> Iterator[dict[str, Any]]:
        """The library's keyword arguments, with the cluster connected meanwhile."""
        from isinglass.core import pool

        with ExitStack() as stack:
            yield {
                "rng": self.seed,
                "time_limit": self.time_limit,
                "threads": self.threads,
                "progress": self.progress,
                "device": self.device,
                "executor": self.scheduler and stack.enter_context(pool.cluster(self.scheduler)),
            }


@Parameter(name="*", group=Group("Results", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where the result goes.

    Parameters
    ----------
    output
        Save the result as .npz, .csv, .xlsx or .json.
    plot
        Draw the result into this .png, .svg or .pdf file.
    json
        Print JSON in place of the report.
    """

    output: Annotated[str | None, Parameter(alias="-o")] = None
    plot: str | None = None
    json: bool = False

    def check(self, kind: str, inputs: list[str | None]) -> None:
        """Refuse, before any work is done, a path that cannot take the result."""
        from isinglass import formats

        spare_inputs(inputs, self.output, self.plot)
        if self.output is not None:
            formats.check_writable(self.output, kind=kind)
        if self.plot is not None:
            from isinglass import plot

            plot.check_writable(self.plot)

    def deliver(
        self,
        compute: Callable[[], R],
        report: Callable[[R], None],
        figure: Callable[[R], Any],
        *,
        saved: bool = False,
        bulky: str | None = None,
    ) -> None:
        """Compute a result, then save, draw and print it.

        ``saved`` says that it saves itself. JSON leaves out the ``bulky`` attribute of a result
        that went to a file.
        """
        from isinglass import formats

        try:
            result = compute()
        except (Interrupted, NotConverged) as stop:
            if stop.result is not None:
                note(f"So far: {stop.result!r}")
            raise
        if saved:
            note(f"Wrote {self.output}")
        elif self.output is not None:
            write(result, self.output)
        if self.plot is not None:
            draw(figure(result), self.plot)
        if self.json:
            skipped = bulky if self.output else None
            print(formats.to_json({k: v for k, v in result.to_dict().items() if k != skipped}))
        elif self.output != "-":
            report(result)
        sys.stdout.flush()
