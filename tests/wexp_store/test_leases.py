import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sqlalchemy.exc import IntegrityError

from tests.support.store import EXPIRED, LONG, claim, count_rows, submit, submit_study, succeed
from wexp_store import jobs, leases
from wexp_store.leases import LeaseLostError
from wexp_store.models import NewModel


def test_lone_jobs_go_first_and_each_kind_goes_in_order(database):
    submit_study(database, 3)
    lone = [submit(database).id for _ in range(2)]
    claimed = [claim(database) for _ in range(5)]

    assert [lease.job_id for lease in claimed[:2]] == lone
    assert [lease.spec["seed"] for lease in claimed[2:]] == [0, 1, 2]
    assert claim(database) is None


def test_a_worker_whose_job_was_taken_back_can_change_nothing(database):
    job = submit(database)
    stale = claim(database, EXPIRED)
    assert leases.reap_expired(database) == [job.id]
    fresh = claim(database)

    for write in (
        lambda: leases.renew(database, stale, LONG, checkpoint=b"stale"),
        lambda: leases.fail(database, stale, "stale"),
        lambda: succeed(database, stale),
    ):
        with pytest.raises(LeaseLostError):
            write()
    assert leases.checkpoint_of(database, fresh) is None
    assert succeed(database, fresh) == jobs.get(database, job.id).model_id
    with pytest.raises(LeaseLostError):
        succeed(database, fresh)
    assert count_rows(database, "models") == 1


def test_a_renewed_lease_is_not_reaped(database):
    submit(database)
    leases.renew(database, claim(database, EXPIRED), LONG)
    assert leases.reap_expired(database) == []


def test_the_next_attempt_gets_the_last_checkpoint_which_goes_with_the_job(database):
    submit(database)
    first = claim(database)
    leases.renew(database, first, LONG, {"fraction": 0.1}, b"early")
    leases.renew(database, first, LONG, {"fraction": 0.2}, b"late")
    leases.renew(database, first, EXPIRED)
    leases.reap_expired(database)
    second = claim(database)

    assert leases.checkpoint_of(database, second) == b"late"
    assert second.progress == {"fraction": 0.2}
    succeed(database, second)
    assert count_rows(database, "checkpoints") == 0


def test_the_third_crash_fails_a_job_and_handing_back_is_no_crash(database):
    job = submit(database)
    for _ in range(5):
        claim(database)
        assert leases.hand_back(database, "worker") == [job.id]
    statuses = []
    for _ in range(3):
        claim(database)
        assert leases.reap_worker(database, "another") == []
        leases.reap_worker(database, "worker")
        statuses.append(jobs.get(database, job.id).status)

    assert statuses == ["queued", "queued", "failed"]
    assert "died or froze 3 times" in jobs.get(database, job.id).error


def test_success_is_not_committed_without_the_model(database):
    job = submit(database)
    with pytest.raises(IntegrityError):
        leases.succeed(database, claim(database), NewModel(None, {}), [])
    assert jobs.get(database, job.id).status == "running"


def test_each_job_gives_one_model_while_reapers_steal_live_jobs(database, monkeypatch):
    monkeypatch.setattr(leases, "MAX_CRASHES", 1000)
    submit_study(database, 60)

    def work(seed):
        chance, won = random.Random(seed), []
        while sum(jobs.count_active(database).values()):
            lease = claim(database, EXPIRED)
            if chance.random() < 0.3:
                leases.reap_expired(database)
            if lease:
                with suppress(LeaseLostError):
                    succeed(database, lease)
                    won.append(lease)
        return won

    with ThreadPoolExecutor(4) as threads:
        won = [lease for each in threads.map(work, range(4)) for lease in each]

    assert sorted(lease.spec["seed"] for lease in won) == list(range(60))
    assert count_rows(database, "models") == 60
    assert max(lease.attempt for lease in won) > 1
