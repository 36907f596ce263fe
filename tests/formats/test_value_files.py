"""Values as people save them."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lowdisc.errors import InvalidRequest
from lowdisc.formats import value_workbooks
from lowdisc.formats.text import decode, parse_json
from lowdisc.formats.value_cells import parse_cell
from lowdisc.formats.value_files import open_files, read_values
from tests.formats.tables import SHUFFLED, X, Y, gathered, lines, npy, xlsx

RECORDS = [{"a": X[i, 0], "b": X[i, 1], "y": Y[i]} for i in SHUFFLED]
ROWS = np.c_[X, Y].tolist()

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
    "JSON records": json.dumps(RECORDS),
    "JSON of pandas": json.dumps({"y": dict(enumerate(Y))}),
    "JSON split": json.dumps({"columns": ["y"], "index": list(range(16)), "data": Y[:, None].tolist()}),
    "JSON Lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "JSON with text": json.dumps([record | {"ok": True, "at": "12:30", "why": None} for record in RECORDS]),
    "JSON with inner lists": json.dumps([{"x": X[i].tolist(), "y": Y[i]} for i in SHUFFLED]),
    "JSON rows under a header": json.dumps([["a", "b", "y"], *ROWS]),
    "JSON strings": json.dumps([str(y) for y in Y]),
    "pandas series, shuffled": lines("{i},{y}", ",y\n", SHUFFLED),
    "pandas frames, joined": ",y\n" + "".join(f"{i % 8},{y}\n" for i, y in enumerate(Y)),
    "R without quotes": lines("{k} {a} {b} {y}", "x1 x2 y\n"),
    "R with row names": lines("r{k}\t{y}", "y\n"),
    "Dakota": lines(
        "{k:<8} NO_ID {a:14.10g} {b:14.10g} {y:14.10g} ", "%eval_id interface x1 x2 response_fn_1\n"
    ),
    "status": lines("{a},{b},{y},ok", "x1,x2,y,status\n"),
    "dates and flags": lines("2027-01-{k:02d} 10:00,TRUE,{y},1.2.2027", "start,converged,y,day\n"),
    "notes": lines("{k},{y},", "run,y,note\n").replace(f"{Y[3]},", f'{Y[3]},"slow; see\nthe log, line 3"'),
    "notes that most rows leave out": lines("{k},{y}", "run,y,note\n").replace(f"{Y[3]}", f"{Y[3]},rerun"),
    "text with blanks": lines("mesh 3 of 4,{y}", "mesh,y\n"),
    "columns in another order": lines("{y},{b},{a}", "y,x2,x1\n", SHUFFLED),
    "labels, shuffled": lines("case_{k:03d},{y}", "case,y\n", SHUFFLED),
    "run numbers from 101": lines("{y};1{k:02d}", "y;Run no.\n", SHUFFLED),
    "joined files": lines("{k},{y}", "run,y\n", range(8)) + lines("{k},{y}", "run,y\n", range(8, 16)),
    "units": lines("{a},{b},{y}", "a,b,y\n-,-,-\n"),
    "Markdown": lines("| {k} | {y} |", "| run | y |\n|---|---|\n"),
    "title above an index": lines("{k},{y}", "Results\n"),
    "footer": lines("{k} {y}", "run y\n") + "Finished\n",
    "xlsx": xlsx([["Runs of May"], [], ["x1", "x2", "y"], *ROWS]),
    "xlsx behind a cover": xlsx([["Made in", 2027]], [[None, *ROWS[i], "ok"] for i in SHUFFLED]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_values(name):
    assert_array_equal(gathered(FILES[name]).values, Y[:, None])


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (lines("{y}", "y\n").replace(str(Y[5]), "NA"), r"line 7 \(row 5"),
        (lines("{y}").replace(str(Y[0]), "#N/A"), r"line 1 \(row 0"),
        (lines("{y}").replace(str(Y[0]), "********"), r"line 1 \(row 0"),
        (lines("{y}").replace(str(Y[3]), '""'), r"line 4 \(row 3"),
        (lines("{i},{y}").replace(str(Y[9]), ""), r"line 10 \(row 9"),
        (lines("{a},{b},{y}").replace(str(Y[0]), "oops"), r"line 1 \(row 0.*'oops'"),
        (lines("{y},{a},{b}").replace(str(Y[0]), "oops"), r"line 1 \(row 0.*'oops'"),
        (lines("{a},{b},{y}").replace(f",{Y[7]}", ""), "line 8 has 2 cells"),
        (lines("{a},{b},{y}").replace(f",{Y[7]}", ",1,2"), "line 8 has 4 cells"),
        (lines("{k};1,{k:03d}"), "thousands"),
        (lines("{y},{a:.2f} kg", "y,mass\n"), "kg' is not a number"),
        (lines("{a:.4f},{b:.4f}", "u,v\n").replace(".", ","), "both cells and decimals"),
        ("3,5\n7,2\n1,1\n9,4\n", "decimal comma"),
        (lines("{y}", order=range(15)), "15 rows for 16 points.*row 15"),
        (npy(np.where(np.arange(16) == 7, np.nan, Y)), "row 7 .* is nan"),
        (npy(np.tile(Y, (3, 1))), "transposed"),
        (npy(Y)[:-8], "send it whole"),
        (npy(Y.astype(object)), "not real numbers"),
        (json.dumps([1, None, *Y[2:]]), "row 1 .* is nan"),
        ("[[1, 2], [3]]", "row 1 .* list of 2"),
        ('{"y": [1, 2], "y": [3, 4]}', "'y' stands twice"),
        ('[{"y": 1, "at": "1:2"}, {"y": 1, "y": 2}]', "'y' stands twice"),
        ("y\nabout 0.4363\n1.5\n2.5\n", "line 2"),
        (b"PK\x03\x04", "xlsx"),
        (xlsx(ROWS, ROWS), "'Sheet1' and 'Sheet2' both"),
        (xlsx({"A1": 1.5, "ZZ9000": 2.5}), "span 6,318,000"),
        (lines("{y}").encode("utf-16-le"), "byte order mark"),
        ("", "no numbers"),
        ("y\n", "no numbers"),
        ("a,b\nred,green\nblue,grey\n", "no numbers"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_named(file, message):
    with pytest.raises(InvalidRequest, match=message):
        gathered(file)


def test_a_workbook_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(value_workbooks, "MAX_UNPACKED", 2000)
    with pytest.raises(InvalidRequest, match="unpack"):
        read_values(xlsx(ROWS))


def test_every_column_keeps_its_place_and_its_name():
    table = read_values(b"Title\n;Run;state;Flow (l/s);done\n;1;ok;2,5;true\n;2;bad;;false\n")
    assert table.names == ("", "Run", "state", "Flow (l/s)", "done")
    assert_array_equal(table.take(["run", "flow", 4], missing=True), [[1, 2.5, 1], [2, np.nan, 0]])
    with pytest.raises(InvalidRequest, match=r"line 3 .* column 'state': 'ok' is not a number"):
        table.take(["state"])
    assert read_values(b"a flow rate\n0.5 1.5\n").names is None
    with pytest.raises(InvalidRequest, match="both named 'y'"):
        read_values(b"y,y\n1.5,2\n").take(["y"])


@pytest.mark.parametrize(
    ("file", "column"),
    [
        (lines("{a},{b},{y}", "# Made on Monday\n# x1,x2,y\n"), "y"),
        (lines("{a} {b} {y}", "% x1, x2, y\n"), "y"),
        (lines("{a},{b},{y}", "x1,x2,Température\n").encode("cp1252"), "Température"),
        (lines("{a},{y}", "length,y\nmm,kg\n"), "y"),
        (lines("{a},{b},7,{y}", "x1,x2,0.5,1.0\n"), "1.0"),
        (lines("{a},{y},{b}", "400,500,600\n"), "500"),
        (lines("{a},{y},{b}", "400,500,600\n"), 500),
        (lines("{a},{y}", "0.25,0.5\n"), "0.5"),
        (lines("{k},{a},{b},{y},9", "run,x1,x2,stress,mass\n"), 3),
        (lines("{y},{a},{b},NA,about 3", "y,a,b,c,d\n").replace("NA", "4", 9), "y"),
        (xlsx([[None, "a", "b", "y"], *([None, *row] for row in ROWS)]), 3),
    ],
    ids=range(11),
)
def test_a_column_is_found_by_its_header_or_its_place(file, column):
    assert_array_equal(gathered(file, columns=[column]).values.ravel(), Y)


@pytest.mark.parametrize("lost", ["", '""', "NA", "NaN", "-nan(ind)", "null", "#DIV/0!", "******", "failed"])
@pytest.mark.parametrize(("form", "header"), [("{y}", "y\n"), ("{a},{b},{y}", ""), ("{k}\t{y}", "run\ty\n")])
@pytest.mark.parametrize("row", [0, 6])
def test_a_lost_number_is_a_failed_run(lost, form, header, row):
    data = gathered(lines(form, header).replace(str(Y[row]), lost), failed_runs=True)
    assert_array_equal(data.values.ravel(), np.where(np.arange(16) == row, np.nan, Y))


def test_asterisks_may_touch_the_number_before_them():
    file = lines("{a:9.6f}{b:9.6f}{y:11.7f}").replace(f"{Y[0]:11.7f}", "*" * 11)
    assert gathered(file, failed_runs=True).failed.tolist() == [True] + [False] * 15


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1.5D+02", 150),
        ("-.25d-1", -0.025),
        ("1.5Q0", 1.5),
        ("0.125-101", 0.125e-101),
        ("5.", 5),
        ("\u22121,5e3", -1500),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\xa0234\xa0567", 1234567),
        ("2024-01", np.nan),
        ("2024_01", np.nan),
        ("1.2.2024", np.nan),
    ],
)
def test_spellings_of_numbers(cell, number):
    assert_array_equal(parse_cell(cell)[1], number)


def test_the_decimal_mark_is_the_files():
    assert read_values(b"a;b\n1,234;0,5\n2,000;0,25\n").numbers.tolist() == [[1.234, 0.5], [2, 0.25]]
    with pytest.raises(InvalidRequest, match="thousands"):
        read_values(b"a;b\n1.234;0,5\n987;0,25\n").take(["a"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("header", ["Température", "µm", "T (°C)", "Coût €", "é"])
def test_short_and_long_files_are_decoded(encoding, header):
    for rows in (0, 1, 3000):
        text = header + "\n0.5,1.5" * rows
        assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


def test_keys_may_repeat_in_different_objects():
    assert parse_json('[[{"a": "1:2"}, {"a": {"a": 1}}]]') == [[{"a": "1:2"}, {"a": {"a": 1}}]]


@pytest.mark.parametrize("filler", [" ", "(", '"",', "-", "1", "*"])
def test_a_long_header_is_no_burden(filler):
    """In time that grew with the square of the length, this would take hours."""
    file = lines("{k},{y}", f"Runs\nrun,y\n-,m{filler * 300_000}z\n")
    assert_array_equal(gathered(file).values.ravel(), Y)


def test_many_rows_with_text_agree_with_plain_ones():
    y = np.random.default_rng(2).normal(size=33_000)
    table = read_values(("y;state\n" + "".join(f"{v};ok\n" for v in y).replace(".", ",") + "x;ok\n").encode())
    assert_array_equal(table.numbers[:-1, 0], y)
    with pytest.raises(InvalidRequest, match=r"line 33002 \(row 33000"):
        table.take(["y"])


def test_paths_are_read_once(tmp_path):
    (path := tmp_path / "runs.csv").write_text(lines("{a},{y}", "a,y\n"))
    fields = open_files(
        {"values": str(path), "x": {"array": path, "columns": ["a"]}, "noise": {"array": "5e1f"}}
    )
    assert fields["x"]["array"] is fields["values"]
    assert fields["noise"] == {"array": "5e1f"}
    with pytest.raises(InvalidRequest, match=r"values: cannot read .*absent\.csv"):
        open_files({"values": "absent.csv"})
