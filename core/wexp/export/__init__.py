"""A model in other languages and file formats, from raw values to predictions."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from wexp.errors import InputError, suggest

if TYPE_CHECKING:
    from wexp.model import Model

ExportFormat = Literal["json", "onnx", "c", "matlab", "xlsx", "latex"]


class Format(NamedTuple):
    media_type: str
    suffix: str
    description: str


class Export(NamedTuple):
    content: bytes
    media_type: str
    suffix: str


# Each format but json is the `write` function of the module with its name.
FORMATS = {
    "json": Format("application/json", ".json", "The model file"),
    "onnx": Format("application/octet-stream", ".onnx", "An ONNX graph"),
    "c": Format("text/x-c; charset=utf-8", ".c", "A C99 source file"),
    "matlab": Format("text/x-matlab; charset=utf-8", ".m", "A MATLAB or Octave function"),
    "xlsx": Format(
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        ".xlsx",
        "A workbook with live formulas",
    ),
    "latex": Format("application/x-tex; charset=utf-8", ".tex", "The equations in LaTeX"),
}


def export_model(model: "Model", format: str) -> Export:
    """The model in one of `FORMATS`. One that is too large for it raises `LimitError`."""
    if format not in FORMATS:
        message = f"Unknown format {format!r:.80}. {suggest(format, FORMATS)}"
        raise InputError(message, field="format", value=format)
    if format == "json":
        content = model.to_json()
    else:
        from wexp.export.computation import Computation

        content = import_module(f"wexp.export.{format}").write(Computation.of(model))
    return Export(content, FORMATS[format].media_type, FORMATS[format].suffix)


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that a file's suffix stands for."""
    suffix = Path(path).suffix.lower()
    for name, format in FORMATS.items():
        if format.suffix == suffix:
            return name
    suffixes = ", ".join(format.suffix for format in FORMATS.values())
    raise InputError(
        f"The name {Path(path).name!r} does not tell the format. Give one, or end the name in one "
        f"of {suffixes}.",
        field="format",
    )
