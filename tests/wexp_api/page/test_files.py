"""What the page's router serves."""

import re
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

from wexp_api.page.routes import STATIC


def test_every_static_file_is_served_under_a_strict_policy(api):
    for path in filter(lambda path: path.is_file(), STATIC.rglob("*")):
        reply = api.get(f"/static/{path.relative_to(STATIC).as_posix()}")
        assert reply.content == path.read_bytes()
        again = api.get(reply.url, headers={"if-none-match": reply.headers["etag"]})
        assert again.status_code == 304
    policy = api.get("/").headers["content-security-policy"]
    assert policy.startswith("default-src 'none';")
    assert not re.search(r"unsafe|http|\*", policy)


@pytest.mark.parametrize("name", ["", "lib", "nothing.js", "..%2Froutes.py", "%2e%2e/routes.py"])
def test_nothing_else_is_served(api, name):
    assert api.get(f"/static/{name}").status_code == 404


def test_iris_is_scikit_learns(api):
    frame, iris = pl.read_csv(BytesIO(api.get("/static/examples/iris.csv").content)), load_iris()
    assert np.array_equal(frame.drop("species").to_numpy(), iris.data)
    assert frame["species"].to_list() == iris.target_names[iris.target].tolist()


def test_the_throws_land_on_the_ground_but_for_their_noise(api):
    frame = pl.read_csv(BytesIO(api.get("/static/examples/throws.csv").content))
    errors = []
    for speed, degrees, height, distance in frame.iter_rows():
        angle = np.radians(degrees)
        parabola = [-9.81 / (2 * (speed * np.cos(angle)) ** 2), np.tan(angle), height]
        errors.append(distance - np.roots(parabola).max())
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(0.5, abs=0.06)
