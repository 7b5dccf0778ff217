"""Command-line options that several comparisons take."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(help="The report's folder.")]
Seed = Annotated[int, typer.Option(min=0, help="Draws the test data and the shuffles.")]
Domains = Annotated[int | None, typer.Option(min=1, help="Test domains per model. Default: 100.")]
Entities = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE",
        help="synthetic (the default), cifar100, an .npz of images and labels, or a folder of classes.",
    ),
]
