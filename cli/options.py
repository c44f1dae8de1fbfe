"""What several commands have in common."""

from typing import Annotated

import typer

StudyFile = Annotated[str, typer.Argument(metavar="STUDY", help="The study file.")]
Out = Annotated[
    str, typer.Option(metavar="DIR", help="The folder for results, or a URL such as s3://...")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes on this machine.", show_default="one per core")
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS_OR_FILE", help="A Dask scheduler, or a file that describes a job queue."
    ),
]
Keep = Annotated[int, typer.Option(min=1, help="How many runs the output folder keeps.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A file under a run's models/.")]
Trust = Annotated[
    list[str] | None,
    typer.Option(metavar="TYPE", help="A type of your own that the model's estimator may use."),
]
