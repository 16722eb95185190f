import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.service import Service
from tests.wexp_api.helpers import ok

# Raise it for a long run.
EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "5")
CHECKS = ",".join(
    [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_schema_conformance",
    ]
)


def run_examples(api):
    """Send every example, in the order of the document, and return what was covered."""
    covered = set()
    for path, operations in ok(api.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            parameters = operation.get("parameters", [])
            values = {
                parameter["name"]: next(iter(parameter["examples"].values()))["value"]
                for parameter in parameters
                if "examples" in parameter
            }
            content = operation.get("requestBody", {}).get("content", {})
            if not content and (method != "get" or set(re.findall("{(.*?)}", path)) - set(values)):
                continue
            examples = content["application/json"]["examples"] if content else {"": {"value": None}}
            query = {"wait": 120} if "wait" in [item["name"] for item in parameters] else {}
            for name, example in examples.items():
                reply = api.request(
                    method, path.format(**values), params=query, json=example["value"]
                )
                assert reply.is_success, (path, name, reply.text)
                assert not query or reply.json()["status"] == "succeeded", (path, name, reply.text)
                covered.add((method, path))
    return covered


def test_every_example_runs(api):
    bodies = {path for method, path in run_examples(api) if method != "get"}
    assert bodies >= {"/datasets", "/jobs", "/models", "/predict", "/v2/models/{name}/infer"}


def test_the_documentation_loads_only_from_this_server(api):
    page = api.get("/docs").text
    assets = re.findall(r'(?:src|href)="(.*?)"', page)
    assert len(assets) == 3
    assert all(asset.startswith("/docs/") and api.get(asset).is_success for asset in assets)
    assert '"validatorUrl": null' in page


def test_schemathesis_finds_no_failure_and_no_reply_off_its_schema(database_url, tmp_path):
    settings = {"max_wait_seconds": 0.05, "max_job_seconds": 1}
    with Service(tmp_path, database_url=database_url, **settings) as service:
        # The model that the examples name, so that requests get past its look-up.
        xor = {"S": [2, 1], "Wexp": [1, 1, 0], "inputs": ["a", "b"], "classes": [0, 1]}
        ok(service.client.post("/models?name=xor", json=xor), 201)
        phases = "examples,fuzzing" if EXAMPLES == "5" else "examples,coverage,fuzzing,stateful"
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{service.url}/openapi.json", f"--checks={CHECKS}", f"--phases={phases}"]
        command += [f"--max-examples={EXAMPLES}", "--seed=1", "--generation-database=none"]
        command += ["--suppress-health-check=all", "--request-timeout=100", "--no-color"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert not service.events("request failed")
