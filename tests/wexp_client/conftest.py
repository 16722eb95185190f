import pytest

from tests.support.iris import iris_frame
from tests.support.service import Service
from wexp_client import Client


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    with Service(folder, api_key="key-of-the-client-tests", max_file_bytes=2**21) as service:
        yield service


@pytest.fixture
def client(service):
    with Client(service.url, service.settings["api_key"]) as client:
        yield client
        for job in client.jobs():
            if not job.ended:
                client.cancel(job)


@pytest.fixture
def iris():
    return iris_frame()
