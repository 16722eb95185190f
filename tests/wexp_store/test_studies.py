import pytest

from tests.support.store import LONG, claim, count_rows, submit_study, succeed
from wexp.errors import LimitError
from wexp_store import jobs, leases, models, studies
from wexp_store.errors import ConflictError, QueueFullError


def test_progress_covers_all_runs_and_a_failed_run_does_not_fail_the_study(database):
    study = submit_study(database, 3)
    assert (study.status, study.fraction, study.request) == ("queued", 0, {"runs": 3})

    leases.fail(database, claim(database), "broken")
    second = claim(database)
    leases.renew(database, second, LONG, {"fraction": 0.5})
    study = studies.get(database, study.id)
    assert (study.status, study.fraction, study.finished_at) == ("running", 0.5, None)

    succeed(database, second)
    succeed(database, claim(database))
    (study,) = studies.page(database).items
    runs = studies.runs(database, study.id)
    assert (study.status, study.fraction) == ("succeeded", 1)
    assert (study.counts["succeeded"], study.counts["failed"]) == (2, 1)
    assert [run.position for run in runs] == [0, 1, 2]
    assert study.finished_at == runs[-1].finished_at
    assert studies.cancel(database, study.id).status == "succeeded"


def test_a_study_without_any_model_has_failed(database):
    study = submit_study(database, 1)
    leases.fail(database, claim(database), "broken")
    assert studies.get(database, study.id).status == "failed"


def test_cancel_ends_every_open_run_and_keeps_the_rest(database):
    study = submit_study(database, 3)
    succeed(database, claim(database))
    claim(database)

    assert studies.cancel(database, study.id).status == "cancelled"
    statuses = [run.status for run in studies.runs(database, study.id)]
    assert statuses == ["succeeded", "cancelled", "cancelled"]


def test_a_study_is_queued_whole_or_not_at_all(database):
    with pytest.raises(LimitError, match="1 to 4 runs"):
        submit_study(database, 5, max_queued=4)
    submit_study(database, 3, max_queued=4)
    with pytest.raises(QueueFullError):
        submit_study(database, 2, max_queued=4)
    assert (count_rows(database, "studies"), count_rows(database, "jobs")) == (1, 3)


def test_deleting_a_study_spares_a_model_that_has_a_name(database):
    study = submit_study(database, 3)
    named, _ = (succeed(database, claim(database)) for _ in range(2))
    assert models.page(database).items == []
    models.set_name(database, "winner", named)
    with pytest.raises(ConflictError, match="Delete the study"):
        jobs.delete(database, studies.runs(database, study.id)[0].id)

    studies.delete(database, study.id)

    assert [model.id for model in models.page(database).items] == [named]
    assert (count_rows(database, "models"), count_rows(database, "jobs")) == (1, 0)


def test_the_first_result_stands(database):
    study = submit_study(database)
    assert studies.result_of(database, study.id) is None
    studies.save_result(database, study.id, {"best": 1})
    studies.save_result(database, study.id, {"best": 2})
    assert studies.result_of(database, study.id) == {"best": 1}
