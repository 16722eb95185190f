from tests.support.store import EXPIRED, claim, count_rows, submit
from wexp_store import datasets, jobs
from wexp_worker.reaper import Reaper


def test_leases_get_a_grace_period_after_a_gap_in_the_reapers_watch(database, settings):
    wakes = []
    reaper = Reaper(settings, database, lambda: wakes.append(1))
    job = submit(database)
    claim(database, EXPIRED)

    for now in (1000, 1005, 5000, 5009):
        reaper.sweep(now)
    assert (jobs.get(database, job.id).status, wakes) == ("running", [])

    reaper.sweep(5010)
    assert (jobs.get(database, job.id).status, wakes) == ("queued", [1])


def test_a_sweep_drops_deleted_datasets(database, settings):
    job = submit(database)
    jobs.cancel(database, job.id)
    datasets.delete(database, job.dataset_id)
    Reaper(settings, database, lambda: None).sweep(0)
    assert count_rows(database, "dataset_chunks") == 0
