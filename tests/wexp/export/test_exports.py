"""Each export is run by the program that it is meant for, and compared with `Model.infer`."""

import csv
import ctypes
import json
import re
import shutil
import subprocess
from io import BytesIO
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import openpyxl
import polars as pl
import pytest
from openpyxl.formula.translate import Translator
from scipy.special import expit

from tests.support.models import make_model, mixed_table
from wexp import InputError, LimitError, Model, read_table, train
from wexp.export import FORMATS, export_model
from wexp.importing import import_model

HOSTILE = [
    '=1+1"); */ #error ??/',
    "'; error('x'); % \\",
    "line\nbreak\t$x^2_{&}~",
    "强度 é",
    "<r><t>xml</t></r>",
    "*",
]
NUMBERS, ALL = ["pressure", "width"], ["pressure", "colour", "width"]


def hostile():
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=60) for name in HOSTILE[:3]}
    table[HOSTILE[3]], table[HOSTILE[4]] = HOSTILE * 10, rng.permutation(HOSTILE * 10)
    return pl.DataFrame(table), {"activations": ("tanh", "softmax")}


def coded():
    table = mixed_table().select(
        size=pl.Series([1, 2.5, 10] * 20, strict=False, dtype=pl.Float64),
        colour="colour",
        grade=pl.Series([3, 7, 7, 11] * 15),
    )
    return table, {"categorical": ["size"], "task": "classification"}


def plain(inputs, targets, **options):
    return lambda: (mixed_table(), {"inputs": inputs, "targets": targets, **options})


CASES = {
    "regression": plain(NUMBERS, "load", activations=("sigmoid", "linear")),
    "several targets": plain(
        ALL,
        ["load", "cost"],
        hidden=(4, 3),
        activations=("relu", "bipolar_sigmoid", "linear"),
        method="zscore",
        members=3,
    ),
    "no hidden layer": plain(["width"], "load", hidden=()),
    "sigmoid classes": plain(NUMBERS, "kind"),
    "linear classes": plain(ALL, "kind", activations=("tanh", "linear"), method="robust"),
    "two classes": plain(ALL, "passed", activations=("tanh", "linear"), method="symmetric"),
    "only categories": coded,
    "hostile names": hostile,
}


@pytest.fixture(params=CASES, scope="module")
def case(request):
    """A model, and rows whose numbers float32 holds exactly. The last has every cell missing."""
    table, options = CASES[request.param]()
    model = make_model(table, **options)
    frame = table.select(model.inputs).head(12).cast({pl.Float64: pl.Float32})
    return model, [*map(list, frame.rows()), [None] * len(model.inputs)]


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def spell(label):
    if isinstance(label, float):
        return f"{label:g}"
    return str(label).lower() if isinstance(label, bool) else str(label)


def assert_agrees(model, rows, numbers, labels, tolerance=1e-9):
    expected = model.infer(rows)
    wanted = expected.probabilities if model.classes else expected.values.reshape(len(rows), -1)
    np.testing.assert_allclose(numbers, wanted, rtol=tolerance, atol=tolerance)
    if model.classes:
        assert list(map(spell, labels)) == list(map(spell, expected.values.tolist()))


def run_onnx(model, rows, folder):
    content = export_model(model, "onnx").content
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    names = {key: json.loads(v) for key, v in session.get_modelmeta().custom_metadata_map.items()}
    named = [dict(zip(model.inputs, row, strict=True)) for row in rows]
    feed = {}
    if names["numbers"]:
        feed["numbers"] = np.array([[r[n] for n in names["numbers"]] for r in named], np.float32)
    if names["categories"]:
        cells = [[spell(r[n] or "") for n in names["categories"]] for r in named]
        feed["categories"] = np.array(cells, object)
    results = session.run(None, feed)
    return results[-1], results[0].tolist()


def run_c(model, rows, folder):
    need("gcc")
    model.export(folder / "model.c")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-fPIC"]
    subprocess.run(["gcc", *flags, "-shared", "model.c", "-lm"], cwd=folder, check=True)
    library = ctypes.CDLL(folder / "a.out")

    def strings(name, count):
        return [text.decode() for text in (ctypes.c_char_p * count).in_dll(library, name)]

    assert strings("wexp_inputs", len(model.inputs)) == model.inputs
    numbers, labels = [], []
    for row in rows:
        x = np.empty(len(row))
        for index, (cell, column) in enumerate(zip(row, model.encoding.inputs, strict=True)):
            if column.type == "category":
                library.wexp_category.restype = ctypes.c_double
                cell = library.wexp_category(index, cell and spell(cell).encode())
            x[index] = cell
        numbers.append(y := np.empty(len(model.classes or model.targets)))
        library.wexp_predict(x.ctypes, y.ctypes)
        if model.classes:
            winner = library.wexp_classify(x.ctypes)
            labels.append(strings("wexp_classes", len(y))[winner] if winner >= 0 else None)
    return numbers, labels


def run_matlab(model, rows, folder):
    need("octave")
    model.export(folder / "wexp_predict.m")

    def literal(cell):
        if isinstance(cell, str):
            return f"char({list(cell.encode())})"
        return "NaN" if cell is None else repr(cell)

    body = ";".join(",".join(map(literal, row)) for row in rows)
    x = f"{{{body}}}" if any(model.encoding.is_indicator) else f"[{body}]"
    call = "[y, label]" if model.classes else "label = []; y"
    script = f"{call} = wexp_predict({x}); printf('%.17g ', y'); printf('|%s', jsonencode(label));"
    (folder / "check.m").write_text(script)
    command = ["octave", "--no-gui", "--norc", "--no-history", "--quiet", "check.m"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    numbers, _, labels = done.stdout.partition("|")
    return np.array(numbers.split(), float).reshape(len(rows), -1), json.loads(labels)


def run_xlsx(model, rows, folder):
    """Type the rows in and copy the formulas down, as a user would."""
    need("ssconvert")
    workbook = openpyxl.load_workbook(BytesIO(export_model(model, "xlsx").content))
    assert all(cell.data_type != "f" for row in workbook["Network"] for cell in row)
    sheet, count = workbook["Predict"], len(model.inputs)
    formulas = [cell for cell in sheet[2] if cell.column > count and cell.value]
    for number, row in enumerate(rows, 2):
        for column, value in enumerate(row, 1):
            cell = sheet.cell(number, column)
            cell.value = value
            cell.data_type = "s" if isinstance(value, str) else "n"
        for source in formulas:
            cell = sheet.cell(number, source.column)
            cell.value = Translator(source.value, source.coordinate).translate_formula(
                cell.coordinate
            )
    workbook.save(folder / "filled.xlsx")
    header, *lines = recalculate(folder / "filled.xlsx")
    assert header[: count + len(model.targets)] == model.inputs + model.targets
    first, width = count + bool(model.classes), len(model.classes or model.targets)
    numbers = [[float(cell) for cell in line[first : first + width]] for line in lines]
    flags = {"TRUE": True, "FALSE": False}
    return numbers, [flags.get(line[count], line[count]) for line in lines]


def recalculate(path):
    result = path.with_suffix(".csv")
    subprocess.run(["ssconvert", "--recalc", path, result], check=True, capture_output=True)
    with result.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("run", [run_onnx, run_c, run_matlab, run_xlsx])
def test_an_export_predicts_what_the_model_does(case, run, tmp_path):
    model, rows = case
    assert_agrees(model, rows, *run(model, rows, tmp_path), 1e-6 if run is run_onnx else 1e-9)


def test_the_workbook_works_as_it_is_written(case, tmp_path):
    need("ssconvert")
    model, rows = case
    model.export(tmp_path / "model.xlsx")
    header, line = recalculate(tmp_path / "model.xlsx")
    assert header[: len(model.inputs)] == model.inputs
    expected = model.infer(rows[-1:]).to_frame().row(0)
    assert float(line[len(model.inputs) + len(expected) - 1]) == pytest.approx(expected[-1], 1e-9)


def test_the_equations_give_the_outputs(case):
    model, rows = case
    x = model.pipeline.bind(rows[:1], "error")[0]
    values = {f"x{i}": value for i, value in enumerate(x[0], 1)}
    values |= {"sigma": expit, "tanh": np.tanh, "rho": lambda z: max(z, 0)}
    values["beta"] = lambda z: 2 * expit(z) - 1
    text = export_model(model, "latex").content.decode()
    source = "\n".join(re.findall(r"\\begin{align\*}\n(.*?)\n\\end{align\*}", text, re.S))
    for pattern, python in [
        (r"\\\\\n +&\\qquad", ""),
        (r" \\times 10\^{(.*?)}", r"e\1"),
        (r"\^{\((\d+)\)}", r"\1_"),
        (r"_{(\d+)}", r"\1"),
        (r"\\,", "*"),
        (r"\\big[lr]|\\|&", ""),
    ]:
        source = re.sub(pattern, python, source)
    for equation in source.splitlines():
        if equation.startswith("o_j"):
            powers = np.exp([values[f"z{j + 1}"] for j in range(model.S[-1])])
            values |= {f"o{j}": share for j, share in enumerate(powers / powers.sum(), 1)}
        else:
            exec(equation, values)
    found = [values[f"y{j + 1}"] for j in range(model.S[-1])]
    np.testing.assert_allclose(found, model.pipeline.run(x)[0][0], rtol=1e-6, atol=1e-6)


def test_names_stay_text_in_latex():
    table, options = hostile()
    text = export_model(make_model(table, **options), "latex").content.decode()
    assert r"\textit{'; error('x'); \% \textbackslash{}}" in text
    assert r"\textit{line break \$x\textasciicircum{}2\_\{\&\}\textasciitilde{}}" in text


def test_the_document_names_the_missing_values_of_training():
    model = make_model(read_table(mixed_table(), missing=[9999, "off"]))
    text = export_model(model, "latex").content.decode()
    assert r"count as missing: \textit{9999}, \textit{off}." in text


def test_an_unseen_category_never_gives_a_number(tmp_path):
    model = make_model(mixed_table(), inputs=ALL, targets="kind")
    rows = [[1000.0, "RED", 0.005]]
    with pytest.raises(Exception, match="unseen_category"):
        run_onnx(model, rows, tmp_path)
    numbers, labels = run_c(model, rows, tmp_path)
    assert np.isnan(numbers).all() and labels == [None]
    with pytest.raises(RuntimeError, match="Row 1, column colour: RED is not a category"):
        run_matlab(model, rows, tmp_path)
    with pytest.raises(ValueError, match="#N/A"):
        run_xlsx(model, rows, tmp_path)


@pytest.mark.parametrize("run", [run_onnx, run_c, run_matlab, run_xlsx])
def test_an_imported_model_exports(run, tmp_path):
    wexp = np.random.default_rng(0).normal(size=17)
    model = import_model({"S": [2, 3, 2], "Wexp": wexp, "activations": ["relu", "softmax"]})
    rows = [[0.5, -2.0], [700.0, -900.0]]
    assert_agrees(model, rows, *run(model, rows, tmp_path), 1e-6)


@pytest.mark.parametrize("run", [run_onnx, run_c, run_matlab, run_xlsx])
@pytest.mark.parametrize("inputs", [["x"], ["c"], ["x", "c"]])
def test_the_missing_values_of_training_are_gaps_in_an_export(run, inputs, tmp_path):
    table = {"x": [-200, 1, 2, 6, 3], "c": [3, 4, -200, 4, 5], "y": [0.5, 1, 2, 3, 4]}
    # 0 is also the position of the first category, which is no gap.
    table = read_table(table, missing=["-200.0", -999.9, 0, "off", "-inf", "nan"])
    categorical = [name for name in inputs if name == "c"]
    model = make_model(table, inputs=inputs, categorical=categorical, split={"test": 0})
    marked = {"x": [-200, -999.9, 0, 2], "c": [-200, -999.9, "off", 3]}
    emptied = {"x": [None, None, None, 2], "c": [None, None, None, 3]}
    rows, gaps = (list(zip(*map(cells.get, inputs), strict=True)) for cells in (marked, emptied))
    found = run(model, rows, tmp_path)
    assert_agrees(model, gaps, *found, 1e-6)
    assert_agrees(model, rows, *found, 1e-6)


def test_a_gap_with_no_fill_never_gives_a_number(tmp_path):
    model = import_model({"S": [1, 1, 1], "Wexp": [1, 0, 1, 0], "activations": ["relu", "linear"]})
    with pytest.raises(Exception, match="finite_number"):
        run_onnx(model, [[None]], tmp_path)
    assert np.isnan(run_c(model, [[None]], tmp_path)[0]).all()
    with pytest.raises(RuntimeError, match="not a finite number"):
        run_matlab(model, [[None]], tmp_path)
    with pytest.raises(ValueError, match="#N/A"):
        run_xlsx(model, [[None]], tmp_path)


@pytest.fixture(scope="module")
def committee():
    return make_model(mixed_table(), (64, 32), members=12, inputs=ALL, targets="load")


@pytest.mark.parametrize("run", [run_onnx, run_c, run_matlab])
def test_a_large_committee_runs(committee, run, tmp_path):
    assert committee.D > 300_000
    rows = [[1000.0, "red", 0.0078125], [990.0, "blue", None]]
    assert_agrees(committee, rows, *run(committee, rows, tmp_path), 1e-6)


def test_zeros_do_not_count_against_a_limit(committee):
    assert len(export_model(committee, "xlsx").content) < 1_000_000
    assert len(export_model(committee, "c").content) < 1_000_000


def test_the_appendix_of_a_long_document_holds_every_weight(committee):
    text = export_model(committee, "latex").content.decode()
    assert r"\sum_{i=1}^{768} w^{(2)}_{j,i}\,h^{(1)}_i - \theta^{(2)}_j" in text
    text = re.sub(r" \\times 10\^{(.*?)}", r"e\1", text)
    neuron = r"theta\^{\((\d)\)}_{(\d+)} = (\S+)\$;.*?i = (\d+), \\ldots, (\d+)\$:(.*?)\\par"
    layers = [np.zeros((n, m + 1)) for m, n in pairwise(committee.S)]
    for layer, j, theta, first, last, weights in re.findall(neuron, text, re.S):
        row = layers[int(layer) - 1][int(j) - 1]
        row[int(first) - 1 : int(last)], row[-1] = weights.replace("$", "").split(","), theta
    np.testing.assert_allclose(np.concatenate(layers, axis=None), committee.Wexp, rtol=1e-7)


@pytest.mark.parametrize("targets", ["load", "kind"])
def test_a_default_model_exports_in_every_format(targets, tmp_path):
    model = train(mixed_table(), inputs=ALL, targets=targets)
    assert all(export_model(model, format).content for format in FORMATS)
    rows = [[1000.0, "red", 0.0078125], [990.0, "blue", None]]
    for run in (run_onnx, run_c, run_matlab, run_xlsx):
        assert_agrees(model, rows, *run(model, rows, tmp_path), 1e-6 if run is run_onnx else 1e-9)


@pytest.mark.parametrize(
    ("format", "hidden", "message"),
    [
        ("latex", (400, 400), "100,000"),
        ("xlsx", (400, 400), "100,000"),
        ("xlsx", (17_000,), "columns"),
    ],
)
def test_a_model_too_large_for_a_format_is_refused(format, hidden, message):
    model = make_model(mixed_table(), hidden, inputs=NUMBERS, targets="load")
    with pytest.raises(LimitError, match=message):
        export_model(model, format)


def test_the_suffix_chooses_the_format(tmp_path):
    model = make_model(mixed_table(), inputs=ALL, targets="kind")
    for format in FORMATS.values():
        model.export(tmp_path / f"model{format.suffix}")
    assert Model.load(tmp_path / "model.json").to_json() == model.to_json()
    assert (tmp_path / "model.m").read_bytes() == export_model(model, "matlab").content
    with pytest.raises(InputError, match="does not tell the format"):
        model.export(tmp_path / "model.txt")
    with pytest.raises(InputError, match="Did you mean 'onnx'"):
        export_model(model, "onxx")
