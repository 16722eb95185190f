import numpy as np
import pytest
from sklearn.datasets import load_iris

import wexp
from tests.wexp.problems import table_of, wave_table
from wexp.training import plan
from wexp.training.defaults import network_of

WAVE = wexp.read_table(wave_table())
X, CLASSES = load_iris(return_X_y=True)
IRIS = wexp.read_table(table_of(X, np.array(["a", "b", "c"])[CLASSES]))


def planned(table=WAVE, **fields):
    return plan(table, wexp.Spec.parse({"optimizer": "pso", **fields}))


@pytest.mark.parametrize(
    ("fields", "S"),
    [
        ({}, [4, 8, 3]),
        ({"network": {"a": 1}}, [4, 4, 3]),
        ({"network": {"hidden_rule": "sum", "a": 10}}, [4, 17, 3]),
        ({"S": [None, 6, 5, 3]}, [4, 6, 5, 3]),
        ({"S": [4, 3]}, [4, 3]),
    ],
)
def test_structure(fields, S):
    assert planned(IRIS, **fields).spec.S == S


def test_the_defaults_of_a_named_optimizer():
    classes, regression = planned(IRIS), planned()
    assert network_of(classes.spec).activations == ("sigmoid", "sigmoid")
    assert network_of(regression.spec).activations == ("sigmoid", "linear")
    spec = regression.spec
    assert (spec.loss, spec.scaling.inputs, spec.stop.max_iterations) == ("sse", "minmax", 1000)
    assert spec.hyperparameters["particles"] == 50


def test_the_start_rule():
    model = wexp.train(WAVE, optimizer="bp", S=[3, 300, 1], stop={"max_iterations": 0})
    for (weights, thresholds), inputs in zip(
        model.network.unpack(model.Wexp), [3, 300], strict=True
    ):
        assert abs(weights).max() == pytest.approx(2.4 / inputs, rel=0.02)
        assert abs(thresholds).max() <= 2.4 / inputs


def test_more_parameters_than_values_gives_a_warning():
    assert "501 parameters but only 72 training values" in planned(S=[3, 100, 1]).warnings[0]
    assert not planned().warnings


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"optimiser": "bp"}, "optimiser", "Did you mean 'optimizer'"),
        ({"optimizer": "PSO"}, "optimizer", "Did you mean 'pso'"),
        ({"hyperparameters": {"particle": 3}}, "hyperparameters.particle", "'particles'"),
        ({"hyperparameters": {"momentum": 0.5}}, "hyperparameters.momentum", "Unknown setting"),
        ({"hyperparameters": {"c1": float("nan")}}, "hyperparameters.c1", "finite"),
        ({"hyperparameters": {"c1": 1.5}}, "hyperparameters.c1", "c1 . c2 above 4"),
        (
            {"then": [{"optimizer": "lm", "hyperparameters": {"m": 1}}]},
            "then.0.hyperparameters.m",
            "'mu'",
        ),
        ({"then": [{"optimizer": "auto"}]}, "then", "named optimizer"),
        ({"S": [4, 5, 1]}, "S", "3 inputs"),
        ({"S": [3, None, 1]}, "S", "first entry"),
        ({"S": [3, 0, 1]}, "S.1", "greater than"),
        ({"S": [3, 10**12, 10**12, 1]}, "S", "max_parameters"),
        ({"S": [3, 300, 300, 1], "members": 50}, "S", "fewer members"),
        ({"S": [3, 100, 100, 1], "optimizer": "lm"}, "optimizer", "lbfgs or adam"),
        ({"hyperparameters": {"particles": 10**7}}, "optimizer", "smaller population"),
        ({"optimizer": "lm", "loss": "absolute"}, "loss", "only the sse loss"),
        ({"optimizer": "bayes", "weight_decay": 1}, "weight_decay", "its own"),
        ({"loss": "cross_entropy"}, "loss", "for classification"),
        ({"network": {"initial_wexp": [1, 2]}}, "network.initial_wexp", "D = 36"),
        ({"network": {"mask": [0] * 36}}, "network.mask", "no weight"),
        ({"stop": {"patience": 5}, "split": {"validation": 0}}, "stop.patience", "validation rows"),
    ],
)
def test_a_wrong_spec_is_refused_with_its_cause(fields, field, message):
    with pytest.raises(wexp.InputError, match=message) as refusal:
        planned(**fields)
    assert refusal.value.field == field
