from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.store import MODEL, claim, submit, succeed
from wexp.errors import InputError
from wexp_store import models
from wexp_store.errors import NotFoundError


def test_a_name_always_resolves_while_it_moves(database):
    ids = [models.add(database, MODEL, "live").id for _ in range(2)]
    with ThreadPoolExecutor(2) as threads:
        moves = [threads.submit(models.set_name, database, "live", id_) for id_ in ids * 15]
        while not moves[-1].done():
            assert models.resolve(database, "live") in ids
    for move in moves:
        move.result()
    assert sorted(model.names for model in models.page(database).items) == [[], ["live"]]


def test_a_jobs_name_moves_when_it_succeeds(database):
    old = models.add(database, MODEL, "live")
    submit(database, name="live")
    lease = claim(database)
    assert models.resolve(database, "live") == old.id
    assert succeed(database, lease) == models.resolve(database, "live")


def test_a_name_goes_with_its_model_but_not_the_other_way(database):
    model = models.add(database, MODEL, "a")
    assert models.set_name(database, "b", "a").names == ["a", "b"]
    models.delete_name(database, "a")
    assert models.get(database, model.id).names == ["b"]
    models.delete(database, "b")
    for reference in (model.id, "a", "b"):
        with pytest.raises(NotFoundError):
            models.resolve(database, reference)


@pytest.mark.parametrize("name", ["", "a/b", "..", "a\n", "a\x00", "x" * 101, "0" * 24])
def test_a_name_fits_in_a_url_and_cannot_shadow_an_id(name):
    with pytest.raises(InputError, match="A name has"):
        models.check_name(name)
