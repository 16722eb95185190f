"""Fisher's iris table, from scikit-learn's copy."""

import polars as pl
from sklearn.datasets import load_iris

INPUTS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


def iris_frame():
    iris = load_iris()
    return pl.DataFrame(iris.data, INPUTS).with_columns(species=iris.target_names[iris.target])
