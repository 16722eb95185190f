import os
import signal

import pytest

from tests.support.chaos import ENDLESS, running_stack
from tests.support.processes import eventually, is_gone
from wexp_worker.pool import divide_cores


@pytest.mark.parametrize(
    ("cores", "jobs", "shares"),
    [(8, 0, []), (8, 1, [8]), (8, 3, [2, 3, 3]), (2, 2, [1, 1]), (2, 3, [1, 1, 1])],
)
def test_running_jobs_divide_the_cores(cores, jobs, shares):
    assert divide_cores(cores, jobs) == shares


def test_the_only_worker_stands_back_for_the_api_and_is_replaced_if_it_freezes(tmp_path):
    with running_stack("embedded", tmp_path, lease_seconds=1, worker_niceness=1) as stack:
        job_id = stack.submit(ENDLESS)
        _, child = stack.runner_of(job_id)
        assert child.nice() == min(19, os.nice(0) + 1)

        child.send_signal(signal.SIGSTOP)
        eventually(lambda: is_gone(child), "the pool to kill it")
        eventually(lambda: stack.job(job_id)["attempt"] > 1, "its replacement")


def test_compiling_in_the_background_does_not_outlive_the_server(tmp_path):
    with running_stack("embedded", tmp_path, warm_up=True) as stack:
        api = stack.service.api
        children = api.children()
        assert len(children) == 2 or eventually(lambda: api.events("kernels ready"), "its end")
        api.process.kill()
        api.wait()
        eventually(lambda: all(map(is_gone, children)), "the children to exit")
