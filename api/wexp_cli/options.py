"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="CSV or other text, a workbook, Parquet, MAT or JSON; - for stdin."
    ),
]
ModelReference = Annotated[
    str, Argument(metavar="MODEL", help="A model file or, with --server, an id or a name.")
]
Targets = Annotated[
    list[str] | None,
    Option(
        "--target",
        "-t",
        metavar="COLUMN",
        help="Column to predict; repeat it for several.  [default: the last]",
    ),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Column to leave out; repeat it for several.")
]
Task = Annotated[
    Literal["regression", "classification"] | None,
    Option(metavar="TASK", help="regression or classification.  [default: from the target]"),
]
Structure = Annotated[
    str | None,
    Option("-S", "--structure", metavar="WIDTHS", help="Layer widths, as 4,7,3 or null,7,3."),
]
TestShare = Annotated[
    float | None,
    Option("--test", metavar="SHARE", help="Share of the rows held out.  [default: 0.4]"),
]
Seed = Annotated[int | None, Option(metavar="N", help="Decides each random choice.  [default: 0]")]
Pairs = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any setting, as stop.max_seconds=10; repeatable."),
]
SpecFile = Annotated[
    Path | None,
    Option("--spec", metavar="FILE", help="Settings as JSON, or a model file to take them from."),
]
Reading = Annotated[
    list[str] | None,
    Option(
        "--read",
        metavar="NAME=VALUE",
        help="Any reading option, as sheet=2, header=false or missing=-200; repeatable.",
    ),
]
Force = Annotated[bool, Option("--force", "-f", help="Replace the output file if it exists.")]
Server = Annotated[
    str | None,
    Option(metavar="URL", help="Have this service do the work. Its key goes in WEXP_API_KEY."),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
