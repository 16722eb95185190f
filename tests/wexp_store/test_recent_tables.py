import numpy as np
import pytest

from wexp.data.reading import read_table
from wexp_store import datasets, recent_tables
from wexp_store.datasets import NewDataset
from wexp_store.errors import NotFoundError


def store(database, values):
    return datasets.add(database, NewDataset(read_table({"a": values}).to_bytes(), {})).id


def test_a_kept_table_is_each_callers_own_and_goes_with_its_dataset(database):
    dataset_id = store(database, [1, 2])
    recent_tables.load(database, dataset_id).frame.drop_in_place("a")
    datasets.delete(database, dataset_id)
    with pytest.raises(NotFoundError):
        recent_tables.load(database, dataset_id)
    table = recent_tables.load(database, dataset_id, even_if_deleted=True)
    assert table.frame.rows() == [(1,), (2,)]


def test_only_the_last_few_small_tables_are_kept(database):
    ids = [store(database, [number, 2]) for number in range(9)]
    ids.append(store(database, np.zeros(300_000)))
    for dataset_id in ids:
        recent_tables.load(database, dataset_id)
    assert list(map(recent_tables.is_kept, ids)) == [False, *[True] * 8, False]
