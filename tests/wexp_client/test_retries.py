"""A real service behind a proxy that fails in the ways that networks and gateways do."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.processes import free_port
from wexp_client import Client, NotFoundError, ServiceError, UnreachableError

QUICK = {"optimizer": "lm", "stop": {"max_iterations": 2}}
LOST = "the service did the work, and its reply is lost"


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        route = f"{self.command} /{self.path.split('?')[0].split('/')[1]}"
        faults = self.server.faults.get(route)
        fault = faults.pop(0) if faults else None
        if fault in (None, LOST, 504):
            reply = self.server.service.client.request(
                self.command, self.path, content=body, headers=dict(self.headers)
            )
        if fault == LOST:
            return
        if fault is not None:
            reply = httpx.Response(fault, html="<h1>A gateway</h1>")
        self.send_response_only(reply.status_code)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.content)

    do_GET = do_POST = do_DELETE = relay


@pytest.fixture
def proxy(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.service, server.faults = service, {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def flaky(proxy, service):
    with Client(proxy.url, service.settings["api_key"]) as client:
        yield client


def count(listing):
    return len(list(listing()))


def test_a_job_and_a_study_are_made_once_however_often_they_are_sent(client, flaky, proxy, iris):
    jobs, studies, datasets = map(count, (client.jobs, client.studies, client.datasets))
    proxy.faults |= {"POST /jobs": [LOST, 504, 429], "GET /models": [LOST, 502]}
    proxy.faults |= {"POST /studies": [LOST, 503]}
    assert flaky.train(iris, QUICK).stop_reason == "max_iterations"
    assert flaky.compare(iris, QUICK, repeats=1).status == "succeeded"
    assert not any(proxy.faults.values())
    assert count(client.jobs) == jobs + 1
    assert count(client.studies) == studies + 1
    assert count(client.datasets) == datasets + 2


@pytest.mark.parametrize(("fault", "error"), [(LOST, UnreachableError), (504, ServiceError)])
def test_an_upload_that_may_have_arrived_is_not_repeated(client, flaky, proxy, iris, fault, error):
    before = count(client.datasets)
    proxy.faults["POST /datasets"] = [fault]
    with pytest.raises(error, match="not sent again"):
        flaky.upload(iris)
    assert count(client.datasets) == before + 1


def test_a_file_that_was_turned_away_is_sent_again_whole(flaky, proxy, iris, tmp_path):
    iris.write_csv(tmp_path / "iris.csv")
    proxy.faults["POST /datasets"] = [429, 429]
    assert flaky.upload(tmp_path / "iris.csv").rows == 150


def test_a_repeated_delete_succeeds_but_a_second_one_does_not(flaky, proxy, iris):
    dataset = flaky.upload(iris)
    proxy.faults["DELETE /datasets"] = [LOST]
    flaky.delete(dataset)
    with pytest.raises(NotFoundError):
        flaky.delete(dataset)


def test_retries_end_and_other_servers_are_named(proxy):
    client = Client(proxy.url, retry_seconds=0.3)
    proxy.faults["GET /jobs"] = [502] * 20
    with pytest.raises(ServiceError, match=f"{proxy.url} answered 502"):
        client.job("a")
    proxy.faults["GET /jobs"] = [200]
    with pytest.raises(ServiceError, match="Is this the address of a Wexp service"):
        client.job("a")


def test_an_address_with_no_server_is_named_without_its_password():
    port = free_port()
    with pytest.raises(UnreachableError, match=f"No answer from http://127.0.0.1:{port}:"):
        Client(f"http://me:secret@127.0.0.1:{port}").job("a")
