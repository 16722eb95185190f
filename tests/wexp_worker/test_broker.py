import pytest

from tests.support.processes import eventually
from wexp.errors import InputError
from wexp_worker.broker import MAX_BACKLOG, QUEUE, Publisher


def test_wake_ups_that_nobody_takes_do_not_pile_up(redis):
    with Publisher(redis.url) as publisher:
        for _ in range(10 * MAX_BACKLOG):
            publisher.wake()
        eventually(lambda: redis.client.llen(QUEUE) >= MAX_BACKLOG, "the messages")

        redis.client.config_resetstat()
        publisher.wake()
        eventually(lambda: "cmdstat_exists" in redis.client.info("commandstats"), "its look")
    assert redis.client.llen(QUEUE) == MAX_BACKLOG


def test_only_redis_is_taken_as_a_broker():
    with pytest.raises(InputError, match="WEXP_BROKER_URL"):
        Publisher("localhost:6379")
