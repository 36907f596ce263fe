"""Values as people save them."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lowdisc.backend import get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_files import read_values
from lowdisc.observations.samples import gather, localize
from lowdisc.observations.values import Sample
from tests.surrogates.dense import BIG, points_of

DESIGN = {"generator": BIG, "n": 16, "dimension": 2, "seed": 3}
X = points_of(DESIGN)
Y = np.round(np.exp(X @ [1, 0.7]) - 2, 7)
SHUFFLED = np.random.default_rng(0).permutation(16)


def arranged(values, design=DESIGN, **fields):
    values = (
        read_values(values.encode() if isinstance(values, str) else values)
        if isinstance(values, str | bytes)
        else values
    )
    fields, source = localize({"design": design, "values": values, **fields})
    return gather(Sample(**fields), source, get_backend()).values[None]


def lines(form, header="", order=range(16), end="\n"):
    return header + "".join(form.format(i=i, k=i + 1, a=X[i, 0], b=X[i, 1], y=Y[i]) + end for i in order)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


FILES = {
    "bare": lines("{y}"),
    "one row": ",".join(map(str, Y)),
    "header": lines("{y}", "y\n"),
    "title above one column": lines("{y}", 'Results\n""\ny\n'),
    "pandas series": lines("{i},{y}", ",0\n"),
    "pandas series without index": lines("{y}", "0\n"),
    "pandas frame without names": lines("{a},{b},{y}", "0,1,2\n"),
    "pandas frame, shuffled": lines("{i},{a},{b},{y}", ",x1,x2,y\n", SHUFFLED),
    "pandas frame with a second index": lines("{i},{i},{y}", ",Unnamed: 0,y\n"),
    "R write.csv": lines('"{k}",{a:.15g},{b:.15g},{y}', '"","V1","V2","y"\n'),
    "R write.csv2": lines('"{k}";{y}', '"";"x"\n').replace(".", ","),
    "R write.table": lines('"{k}" {a} {b} {y}', '"V1" "V2" "y"\n'),
    "MATLAB ascii": lines("   {a:.7e}   {b:.7e}  {y: .7e}"),
    "MATLAB csvwrite": lines("{a:.5g},{b:.5g},{y}", order=SHUFFLED),
    "NumPy savetxt": lines("{y:.18e} {a:.18e} {b:.18e}", "# y x1 x2\n"),
    "Fortran": lines("{y:.8E}").replace("E", "D"),
    "two decimals": lines("{a:.2f}\t{b:.2f}\t{y}", order=SHUFFLED),
    "index without a header": lines("{k},{y}"),
    "index last": lines("{y},{k}", "y,run\n"),
    "names": lines("run {k},{y}", "case,result\n"),
    "decimal commas": lines("{y}").replace(".", ","),
    "quoted decimal commas": lines('{k}|"{y}"', "run|y\n").replace(".", ",").replace("|", ","),
    "spreadsheet": "\ufeffRuns of 2 May;;;\r\n;;;\r\n"
    + lines(";{a:.4f};{b:.4f};{y};", ";A;B;Y;\r\n", end="\r\n")
    + ";;;\r\n",
    "UTF-16": lines("{k}\t{y}", "Nr\tGröße\n").encode("utf-16"),
    "Latin-1": lines("{y}", "Größe\n").encode("latin-1"),
    "npy": npy(Y),
    "npy in Fortran order": npy(np.asfortranarray(np.c_[X, Y][SHUFFLED].astype(">f8"))),
    "JSON": json.dumps(Y.tolist()),
    "JSON object": json.dumps({"values": Y[:, None].tolist()}),
    "JSON columns": json.dumps({"a": X[:, 0].tolist(), "b": X[:, 1].tolist(), "y": Y.tolist()}),
    "JSON records": json.dumps([{"a": X[i, 0], "b": X[i, 1], "y": Y[i]} for i in SHUFFLED]),
    "JSON of pandas": json.dumps({"y": dict(enumerate(Y))}),
    "JSON split": json.dumps({"columns": ["y"], "index": list(range(16)), "data": Y[:, None].tolist()}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_values(name):
    assert_array_equal(arranged(FILES[name]), Y.reshape(1, 16, 1))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (lines("{y}", "y\n").replace(str(Y[5]), "NA"), r"line 7 \(row 5"),
        (lines("{y}").replace(str(Y[0]), "#N/A"), r"line 1 \(row 0"),
        (lines("{y}").replace(str(Y[3]), '""'), r"line 4 \(row 3"),
        (lines("{i},{y}").replace(str(Y[9]), ""), r"line 10 \(row 9"),
        (lines("{a},{b},{y}").replace(str(Y[0]), "failed"), r"line 1 \(row 0"),
        (lines("{k};1,{k:03d}"), "thousands"),
        ("3,5\n7,2\n1,1\n9,4\n", "decimal comma"),
        (lines("{y}", order=range(15)), "15 rows for 16 points.*row 15"),
        (lines("{i},{y}", "Versuch,y\n", SHUFFLED), "out of order"),
        (lines("{a},{b},{y}").replace(str(X[4, 1]), "1.25"), "row 4 .* no point of the design"),
        (lines("{a},{b},{y}", order=[*range(15), 2]), "rows 2 and 15 .* row 15 is missing"),
        (npy(np.c_[points_of(DESIGN | {"seed": 4}), Y]), "16 of 16 rows are off.*seed"),
        (lines("{k},{a:.4f},{b:.4f}", "run,x1,x2\n", SHUFFLED), "points and nothing else"),
        (npy(X), "points and nothing else"),
        (npy(np.where(np.arange(16) == 7, np.nan, Y)), "row 7 .* is nan"),
        (npy(np.tile(Y, (3, 1))), "transposed"),
        (npy(Y)[:-8], "send it whole"),
        (npy(Y.astype(object)), "not real numbers"),
        (json.dumps([1, None, *Y[2:]]), "row 1 .* is nan"),
        ("[[1, 2], [3]]", "row 1 .* list of 2"),
        ("y\nabout 0.4363\n1.5\n2.5\n", "line 2"),
        (b"PK\x03\x04", "xlsx"),
        ("", "no numbers"),
        ("y\n", "no numbers"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_named(file, message):
    with pytest.raises(InvalidRequest, match=message):
        arranged(file)


def test_outputs_are_not_mistaken_for_points():
    outputs = np.c_[Y, X[:, 0] ** 3, 2 * Y]
    assert_array_equal(arranged(npy(outputs))[0], outputs)
    assert_array_equal(arranged(npy(X**1.1))[0], X**1.1)
    assert_array_equal(arranged(np.c_[X, Y])[0], np.c_[X, Y])


def test_points_are_found_between_outputs():
    design = DESIGN | {"n": 64}
    a, b = points_of(design).T
    assert_array_equal(arranged(npy(np.c_[a, a + b, b, a * b][::-1]), design)[0], np.c_[a + b, a * b])


def test_columns_can_be_chosen():
    fields, source = localize(
        {
            "design": DESIGN,
            "file": read_values(lines("{y},{b},7,{a}", "y,b,t,a\n(m),[s],-,(kg)\n", SHUFFLED).encode()),
        }
    )
    sample = Sample(
        design=fields["design"],
        values=fields["file"] | {"columns": [0]},
        x=fields["file"] | {"columns": ["a", "b"]},
    )
    assert_array_equal(gather(sample, source, get_backend()).values.ravel(), Y)


@pytest.mark.parametrize(
    "changes",
    [
        {"replications": 3},
        {"seed": None, "transform": "tent"},
        {"measure": "normal"},
        {"lower": [1e4, -1e-3], "upper": [2e4, 1e-3]},
        {"dimension": 1, "n": 4096},
    ],
)
@pytest.mark.parametrize("rounded", [lambda x: x, np.float32, np.vectorize(lambda x: float(f"{x:.5g}"))])
def test_shuffled_and_rounded_points_are_matched(changes, rounded):
    design = DESIGN | {"n": 256} | changes
    x = points_of(design).reshape(-1, design["dimension"])
    order = np.random.default_rng(1).permutation(len(x))
    assert_array_equal(arranged(x[order].sum(axis=1), design, x=rounded(x[order])).ravel(), x.sum(axis=1))
