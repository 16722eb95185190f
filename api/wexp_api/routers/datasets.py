"""Tables that jobs train on."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BeforeValidator

from wexp.data.reading import ReadOptions, read_table
from wexp.data.table import Cell, ColumnInfo, Reading, Table
from wexp.errors import InputError
from wexp_api.bodies import parse_json
from wexp_api.openapi import json_content, request_body
from wexp_api.routing import After, Limit, Page, Reply, make_router
from wexp_api.service import CurrentService, Service
from wexp_api.uploads import FILE_CONTENT, InlineTable, Upload, receive_upload
from wexp_store import datasets, recent_tables
from wexp_store.datasets import NewDataset

router = make_router("/datasets", "Datasets")

XOR = {"columns": ["a", "b", "y"], "rows": [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]}
_LONGEST_NAME = 255
_LONGEST_PREVIEW_TEXT = 200


def _id_or_table(source: Any) -> Any:
    """Settled here, so that an error speaks of one form and not of each that Pydantic tried."""
    if isinstance(source, str):
        return source
    if isinstance(source, dict):
        return InlineTable.parse(source)
    raise InputError("Give the id of a dataset, or a table as {columns, rows}.")


DatasetSource = Annotated[str | InlineTable, BeforeValidator(_id_or_table)]


class DatasetSummary(Reply):
    id: str
    name: str | None
    """The name of the uploaded file."""
    created_at: datetime
    rows: int
    columns: list[ColumnInfo]


class Dataset(DatasetSummary):
    preview: list[list[Cell]]
    """The first rows, with long text cut short."""
    reading: Reading
    warnings: list[str]


@router.post(
    "",
    status_code=201,
    openapi_extra=request_body(FILE_CONTENT | json_content(InlineTable, xor=XOR)),
)
async def create_dataset(
    request: Request,
    response: Response,
    service: CurrentService,
    options: Annotated[ReadOptions, Query()],
) -> Dataset:
    """Store a table: CSV or other delimited text, a workbook, Parquet, Arrow, MAT or JSON."""
    async with receive_upload(request, service.settings) as upload:
        stored = await service.run(lambda: _store(service, upload, options), upload.size)
    response.headers["location"] = f"/datasets/{stored.id}"
    return Dataset(**_fields(stored))


@router.get("")
def list_datasets(
    service: CurrentService, limit: Limit = 50, after: After = None
) -> Page[DatasetSummary]:
    page = datasets.page(service.database, limit=limit, after=after)
    return Page(items=[DatasetSummary(**_fields(item)) for item in page.items], next=page.next)


@router.get("/{id}")
def get_dataset(service: CurrentService, id: str) -> Dataset:
    return Dataset(**_fields(datasets.get(service.database, id)))


@router.delete("/{id}", status_code=204)
def delete_dataset(service: CurrentService, id: str) -> None:
    """Its models keep working, and jobs that were already accepted still run."""
    datasets.delete(service.database, id)


def load_table(service: Service, dataset: str | InlineTable) -> Table:
    """The table that a request names or holds."""
    if isinstance(dataset, InlineTable):
        return dataset.read(service.limits)
    return recent_tables.load(service.database, dataset)


def to_store(dataset: str | InlineTable, table: Table) -> str | NewDataset:
    """An inline table is stored together with what is made from it."""
    return dataset if isinstance(dataset, str) else _new_dataset(table)


async def size_of(service: Service, dataset: str | InlineTable, body: bytes) -> int:
    """For `Service.run`."""
    if isinstance(dataset, InlineTable):
        return len(body)
    if recent_tables.is_kept(dataset):
        return 0  # It is small.
    return (await service.run(lambda: datasets.get(service.database, dataset))).size


def _new_dataset(table: Table, name: str | None = None) -> NewDataset:
    preview = [
        [cell[:_LONGEST_PREVIEW_TEXT] if isinstance(cell, str) else cell for cell in row]
        for row in table.preview()
    ]
    summary = {
        "rows": table.frame.height,
        "columns": [column.model_dump() for column in table.columns],
        "preview": preview,
        "reading": table.reading.model_dump(),
        "warnings": table.warnings,
    }
    return NewDataset(table.to_bytes(), summary, name[:_LONGEST_NAME] if name else None)


def _store(service: Service, upload: Upload, options: ReadOptions) -> datasets.Dataset:
    # The table is let go before its bytes are stored, which keeps the peak of memory down.
    new = _new_dataset(_read(service, upload, options), upload.filename)
    return datasets.add(service.database, new)


def _read(service: Service, upload: Upload, options: ReadOptions) -> Table:
    if upload.inline is None:
        return read_table(upload.content, options, filename=upload.filename, limits=service.limits)
    document = parse_json(upload.inline, service.settings.max_json_depth)
    return InlineTable.parse(document).read(service.limits, options)


def _fields(stored: datasets.Dataset) -> dict[str, Any]:
    return {"id": stored.id, "name": stored.name, "created_at": stored.created_at, **stored.summary}
