"""python -m comparisons.park2021"""

import gc
from pathlib import Path
from typing import Annotated

import typer

import cogmap
from cogmap.toolkit import run_app
from comparisons.command import Agents, Domains, Entities, Seed, study_app

_SEEDS = "Seeds of each model, as far as it has them. Default: 8. Shipped: 32."
_CHECKPOINT = "Your own run, or a folder of seed-N runs, in place of the zoo."
_ACTIVATIONS = (
    "Any network's vectors: 16 items x units, or domains x 16 x units. Item k is at x = k // 4, y = k % 4, "
    "unless its labels say otherwise. Add --agent grid-h500 to set it beside that model."
)
_PHASE = "A second measurement of those, for the grid phase."
_HUMAN = (
    "People's data: subjects' RDMs of the 16 items; a result saved by cogmap; or a table with the columns "
    "measure (bins, symmetry or rsa), term, mean and, if known, sem. May be repeated."
)
_DOWNLOAD = "Fetch the 24 people's own choices, to fit and test your model on them as the zoo was."
_CACHE = "Reuse the zoo's analyses from an earlier run with the same code and options."


def compare(
    entities: Entities = None,
    domains: Domains = None,
    seed: Seed = 0,
    seeds: Annotated[int | None, typer.Option(min=1, help=_SEEDS)] = None,
    agent: Agents = None,
    checkpoint: Annotated[Path | None, typer.Option(metavar="DIR", help=_CHECKPOINT)] = None,
    activations: Annotated[Path | None, typer.Option(metavar="FILE", help=_ACTIVATIONS)] = None,
    phase_activations: Annotated[Path | None, typer.Option(metavar="FILE", help=_PHASE)] = None,
    variable: Annotated[str | None, typer.Option(help="The array to use, if a file has several.")] = None,
    human: Annotated[list[Path] | None, typer.Option(metavar="FILE", help=_HUMAN)] = None,
    download: Annotated[bool, typer.Option("--download", help=_DOWNLOAD)] = False,
    cache: Annotated[bool, typer.Option(help=_CACHE)] = True,
) -> "cogmap.Report":
    """Do networks choose like people on a 4 x 4 hierarchy, and hold a map or a grid (Park et al., 2021)?"""
    if activations is None:
        _refuse("needs --activations", phase_activations=phase_activations, variable=variable)
    else:
        _refuse("does not apply to --activations", checkpoint=checkpoint)
        if not agent:
            reason = "does not apply to --activations without --agent"
            _refuse(reason, entities=entities, domains=domains, seeds=seeds, download=download or None)
    from comparisons.park2021._cache import AnalysisCache

    kept = AnalysisCache() if cache else None  # it reads the source before the modules below are loaded
    from comparisons.park2021._activations import read_activations
    from comparisons.park2021._human_files import read_people
    from comparisons.park2021._likeness import BENCHMARK
    from comparisons.park2021._report import STUDY
    from comparisons.park2021._runs import Settings
    from comparisons.park2021._study import run_study

    gc.freeze()  # the collector need not search the modules, now or at exit
    people = read_people(human or [])
    file = read_activations(activations, variable, phase_activations) if activations else None
    settings = Settings(entities or "synthetic", domains, seed, seeds, agent or (), checkpoint, file)
    benchmark = cogmap.load_benchmark(BENCHMARK, download=download) if agent or not file else None
    return STUDY.report(run_study(settings, people, kept, benchmark))


def _refuse(reason: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise cogmap.InputError(f"--{name.replace('_', '-')} {reason}.")


app = study_app(compare, "park2021", lambda options: options["agent"] or not options["activations"])

if __name__ == "__main__":
    run_app(app, "python -m comparisons.park2021")
