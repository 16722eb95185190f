"""A running service with the means to break it, for tests/faults and benchmarks/faults.py."""

import json
import signal
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

import httpx
import numpy as np
import psutil

import wexp
from tests.support.processes import eventually, send
from tests.support.servers import Postgres, Redis
from tests.support.service import Service
from wexp_store.database import Database
from wexp_store.errors import UnavailableError
from wexp_store.settings import load_settings
from wexp_worker.broker import TASK, create_celery

MODES = ("embedded", "celery")
ENDED = ("succeeded", "failed", "cancelled")

_x = np.random.default_rng(0).uniform(-1, 1, (200, 3))
TABLE = {
    "columns": ["a", "b", "c", "y"],
    "rows": np.column_stack([_x, np.sin(3 * _x[:, 0]) + _x[:, 1] * _x[:, 2]]).round(4).tolist(),
}
ENDLESS = {"optimizer": "pso", "stop": {"max_iterations": 10**12}}
TRIVIAL = {"optimizer": "pso", "hyperparameters": {"particles": 4}, "stop": {"max_iterations": 1}}


def undisturbed_run(spec, seconds):
    """`spec` with iterations for about `seconds` of work, and the Wexp that it then gives."""
    wexp.train(TABLE, spec, stop={"max_iterations": 1})  # Compiling is not the work meant.
    iterations = 50
    while True:
        sized = spec | {"stop": {"max_iterations": iterations}}
        began = time.process_time()  # It does not run on while the machine is busy elsewhere.
        model = wexp.train(TABLE, sized)
        spent = time.process_time() - began
        if spent > 0.7 * seconds or model.stop_reason != "max_iterations":
            return sized, model.Wexp.tolist()
        iterations = round(iterations * min(10, seconds / max(spent, 1e-3)))


@dataclass
class Stack:
    service: Service
    database: Database
    postgres: Postgres | None
    redis: Redis | None

    def heal(self):
        """Start whatever is down, as an operator or a container runtime would."""
        if self.redis:
            self.redis.thaw()
            self.redis.start()
            self.postgres.start()
        self.service.start()

    def ask(self, method, path, **options):
        """The API's JSON answer, tried again for as long as the service is down."""

        def attempt():
            with suppress(httpx.TransportError):
                reply = self.service.client.request(method, path, **options)
                if reply.status_code != 503:
                    assert reply.is_success, reply.text
                    return reply
            return None

        return eventually(attempt, f"{method} {path}").json()

    def submit(self, spec, dataset=TABLE):
        headers = {"Idempotency-Key": uuid4().hex}
        return self.ask("POST", "/jobs", json={"dataset": dataset, **spec}, headers=headers)["id"]

    def job(self, job_id):
        return self.ask("GET", f"/jobs/{job_id}")

    def outcome(self, job_id):
        def ended():
            job = self.ask("GET", f"/jobs/{job_id}", params={"wait": 5})
            return job["status"] in ENDED and job

        return eventually(ended, f"job {job_id} to end")

    def query(self, sql):
        def attempt():
            with suppress(UnavailableError), self.database.read() as connection:
                return connection.exec_driver_sql(sql).freeze()
            return None

        return eventually(attempt, "the database")().all()

    def wexps_of(self, job_id):
        """Every model that the job committed, read from the database itself."""
        rows = self.query(f"SELECT document FROM models WHERE job_id = '{job_id}'")
        return [json.loads(document)["Wexp"] for (document,) in rows]

    def events(self, name, job_id):
        return [event for event in self.service.events(name) if event.get("job_id") == job_id]

    def runner_of(self, job_id, attempt=1):
        """The pool and the child that run this attempt, once it has begun."""

        def started():
            return [e for e in self.events("job started", job_id) if e["attempt"] == attempt]

        child = psutil.Process(eventually(started, f"attempt {attempt}")[0]["pid"])
        return next(pool for pool in self.service.pools if child in pool.children()), child

    def send_wake_ups(self, count):
        with create_celery(self.redis.url) as celery:
            for _ in range(count):
                celery.send_task(TASK)


@contextmanager
def running_stack(mode, folder, *, durable=False, **settings):
    """SQLite and the API's own workers, or PostgreSQL, Redis and `wexp worker` processes."""
    with ExitStack() as exits:
        postgres = redis = None
        if mode == "celery":
            postgres = exits.enter_context(Postgres(durable=durable))
            redis = exits.enter_context(Redis())
            settings |= {"database_url": postgres.url, "broker_url": redis.url}
        service = exits.enter_context(Service(folder, **settings))
        database = exits.enter_context(closing(Database(load_settings(**service.settings))))
        yield Stack(service, database, postgres, redis)


@contextmanager
def paused(process):
    send(process, signal.SIGSTOP)
    try:
        yield
    finally:
        send(process, signal.SIGCONT)
