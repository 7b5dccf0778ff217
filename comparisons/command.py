"""What the studies' commands share. It imports little, so that --help answers at once."""

import gc
import importlib.util
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import cogmap
from cogmap import CogmapError
from cogmap.toolkit import new_app

LOG_SECONDS = 45  # between lines of progress in a log, which would otherwise bury the answer

Out = Annotated[Path, typer.Option(help="The report's folder.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files there that cogmap did not write.")]
Seed = Annotated[int, typer.Option(min=0, help="Draws the test data and the shuffles.")]
Domains = Annotated[
    int | None, typer.Option(min=1, help="Test domains per model. Default: 100, and 10 for a language model.")
]
_SOURCES = "synthetic (the default), cifar100, an .npz of images and labels, or a folder of classes."
Entities = Annotated[str | None, typer.Option(metavar="SOURCE", help=_SOURCES)]
_AGENT = (
    "One more model to set beside ours: FILE.py:NAME or package.module:NAME, where NAME(seed) returns an "
    "agent; a zoo name; a run's folder; or a language model, as hf:NAME. May be repeated."
)
Agents = Annotated[list[str] | None, typer.Option("--agent", metavar="SOURCE", help=_AGENT)]


def study_app(
    study: Callable[..., "cogmap.Report"],
    folder: str,
    needs_zoo: Callable[[Mapping[str, Any]], bool] = lambda _: True,
) -> typer.Typer:
    """A study's command, with `--out` and `--force` beside its own options.

    Parameters
    ----------
    study : callable
        Imports the study, runs it and returns the report. Its parameters are the options.
    folder : str
        The report goes to results/FOLDER by default.
    needs_zoo : callable
        Whether, with these options, the study imports `models`.
    """

    def command(*, out: Out = Path("results", folder), force: Force = False, **options: Any) -> None:
        values = (v for each in options.values() for v in (each if isinstance(each, list) else [each]))
        inputs = [value for value in values if isinstance(value, Path)]
        run_comparison(out, lambda: study(**options), *inputs, zoo=needs_zoo(options), force=force)

    *shared, _ = inspect.signature(command).parameters.values()
    parameters = [*inspect.signature(study).parameters.values(), *shared]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app = new_app()
    app.command(help=study.__doc__)(command)
    return app


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Imports, tables and figures make millions of objects that last, and each collection visits them."""
    before = gc.get_threshold()
    gc.set_threshold(10_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_fewer_collections()
def run_comparison(
    out: Path,
    build: Callable[[], "cogmap.Report"],
    *inputs: Path | None,
    zoo: bool = True,
    force: bool = False,
) -> None:
    """Check the output folder, run a study, write its report and print its answer.

    If an agent failed, it then exits with status 1.

    Parameters
    ----------
    out : Path
        The report's folder.
    build : callable
        Imports the study, runs it and returns the report.
    *inputs : Path or None
        Files that the report must not replace.
    zoo : bool
        Whether the study imports `models`.
    force : bool
        As for `Report.write`.
    """
    if zoo:
        require_zoo()
    import scipy.linalg  # noqa: F401  # only libraries that are loaded can be limited
    from threadpoolctl import threadpool_limits

    from cogmap.reports import check_output
    from cogmap.tables import reading_notes
    from comparisons._failures import RUNS, print_failure

    check_output(out, *inputs, force=force)
    with threadpool_limits(1), reading_notes() as notes:  # the arrays are too small to gain from threads
        report = build()
    given = {path.expanduser() for path in inputs if path}
    if notes := {path: sentences for path, sentences in notes.items() if path in given}:
        report.section("Your files").readings(notes)
    report.write(out, force=force)
    report.print_verdict(out)
    if failed := [claim for claim in report.claims if claim.id == RUNS and not claim.found]:
        for claim in failed:
            print_failure(f"{claim.model} failed, so the report is incomplete. {claim.evidence}")
        raise typer.Exit(1)


def require_zoo() -> None:
    """Say plainly if a user's own `models` hides the zoo. It only looks, so their file never runs."""
    spec = importlib.util.find_spec("models")
    if spec is None:
        raise CogmapError("cogmap's `models` package is missing. Reinstall cogmap.")
    folders = list(spec.submodule_search_locations or [])
    if not any(Path(folder, "checkpoints", "grid-h500").is_dir() for folder in folders):
        raise CogmapError(
            f"{spec.origin or folders[0]} hides cogmap's own `models` package, which this command needs. Run "
            f"it from another folder, start Python with -P, or rename yours."
        )
