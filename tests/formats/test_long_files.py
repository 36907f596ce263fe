"""Long JSON and text are read a batch at a time, with the result of reading them whole."""

import json
import random
import tracemalloc
from contextlib import suppress

import pytest

from lowdisc.errors import InvalidRequest
from lowdisc.formats import lines, long_json, value_text
from lowdisc.formats.long_json import LongList, parse_long_json
from lowdisc.formats.value_files import read_values
from lowdisc.observations.values import as_numbers

CELLS = [0, 1, 2.5, -1e-3, 7, 0.125] * 6 + [None, None, True, "NA", "1.5", "ok", 'a"],{\\', [1, 2], {"k": 3}]


def json_file(rng):
    width, count, cells = rng.randint(1, 4), rng.randint(1, 9), rng.choice([CELLS, CELLS[:38]])
    rows = [[rng.choice(cells) for _ in range(width)] for _ in range(count)]
    names = list("abcd"[:width])
    records = [{n: c for n, c in zip(names, row, strict=True) if rng.random() < 0.95} for row in rows]
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    forms = [
        *(rows, rows[0], [rows, rows], [None, *rows], [*rows, [1]], [names, *rows], {"y": rows}),
        *(records, columns, dict(enumerate(records)), {n: dict(enumerate(c)) for n, c in columns.items()}),
        {"columns": names, "index": list(range(count)), "data": rows},
    ]
    if rng.random() < 0.1:
        return "\n\n".join(map(json.dumps, records))
    return json.dumps(rng.choice(forms), indent=rng.choice([None, 1]))


def text_file(rng):
    separator, width = rng.choice(",;\t "), rng.randint(1, 4)
    cells = ["0.5", "12", "-1.25e3"] * 9 + ["NA", "ok", '"two\nlines"', '"2.5"']
    rows = [separator.join(rng.choices(cells, k=width)) for _ in range(rng.randint(1, 12))]
    for extra in rng.choices(["", "# note", "End", ""], k=rng.randint(0, 2)):
        rows.insert(rng.randint(0, len(rows)), extra)
    return "\n".join([separator.join("abcd"[:width])] * rng.randint(0, 1) + rows)


def outcome(text):
    try:
        table = read_values(text.encode())
    except InvalidRequest as error:
        return str(error).partition(" is ")[0]
    kinds = {place: text.kind for place, text in table.text.items()}
    absent = table.absent is not None and table.absent.tolist()
    return str(table.numbers.tolist()), table.names, kinds, table.lines, table.blanks, absent


@pytest.mark.parametrize("make", [json_file, text_file])
def test_the_size_of_a_batch_changes_nothing(make, monkeypatch):
    rng = random.Random(1)
    files = [make(rng) for _ in range(200)]
    whole = list(map(outcome, files))
    assert sum(isinstance(one, tuple) for one in whole) > 100
    monkeypatch.setattr(long_json, "BATCH", 17)
    monkeypatch.setattr(lines, "_BLOCK", 7)
    for file, expected in zip(files, whole, strict=True):
        assert outcome(file) == expected, file


def plain(value):
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    return [plain(part) for part in value] if isinstance(value, list | LongList) else value


def test_damaged_json_is_valid_only_if_it_is_for_the_standard_parser(monkeypatch):
    monkeypatch.setattr(long_json, "BATCH", 17)
    rng = random.Random(2)
    for _ in range(500):
        text = json_file(rng)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *',[]{}":\\']) + text[at + rng.randint(0, 1) :]
        expected = found = "refused"
        with suppress(ValueError):
            expected = json.loads(text)
        with suppress(InvalidRequest):
            found = plain(parse_long_json(text.encode()))
        assert found == expected, text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" + "1,\n" * 30_000 + "2, x,3]", "line 30001 column 4"),
        ("[" + "[1,2]," * 30_000 + "[3]]", "row 30000 .* list of 2"),
        ("[" + "1," * 40_000 + "]", "expected a value"),
        ("[" + "1," * 40_000, "line 1 column 1 is not closed"),
        ('{"y": [' + "1," * 40_000 + '1], "y": [2]}', "'y' stands twice"),
        ("[" * 12 + "1," * 40_000 + "1" + "]" * 12, "nested too deeply"),
        ("[[" + "1," * 4000 + "1]" + ",null" * 4000 + "]", "may have 8,388,608 values"),
        ("a,b\n" * 40_000, "no numbers"),
    ],
    ids=range(8),
)
def test_a_fault_far_into_a_file_is_named(text, message):
    with pytest.raises(InvalidRequest, match=message):
        read_values(text.encode())


def test_what_is_parsed_at_once_is_limited(monkeypatch):
    monkeypatch.setattr(long_json, "MAX_HELD", 5000)
    with pytest.raises(InvalidRequest, match="outside long lists"):
        read_values(json.dumps({row: {"y": 0.5} for row in range(6000)}).encode())


@pytest.mark.parametrize("separator", [",", " \t "])
def test_one_line_may_have_more_columns_than_a_table(separator, monkeypatch):
    monkeypatch.setattr(value_text, "MAX_COLUMNS", 100)
    monkeypatch.setattr(lines, "_BLOCK", 50)
    line = separator.join(str(i / 8) for i in range(200))
    assert read_values(line.encode()).numbers.tolist() == [[i / 8 for i in range(200)]]
    for text in (f"{line}\n{line}", f"{line}{separator}word"):
        with pytest.raises(InvalidRequest, match="100 columns"):
            read_values(text.encode())


def peak(call, argument):
    tracemalloc.start()
    with suppress(InvalidRequest):
        call(argument)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


@pytest.mark.parametrize(
    ("opening", "repeated", "closing"),
    [(b"[", b"[0.5],", b"[1]]"), (b"[", b'{"a":0},', b"{}]"), (b"", b"0.5\n", b"")],
)
def test_memory_is_a_few_times_the_bytes(opening, repeated, closing, monkeypatch):
    monkeypatch.setattr(long_json, "BATCH", 1024)
    monkeypatch.setattr(lines, "_BLOCK", 1024)
    monkeypatch.setattr(value_text, "CHUNK_CELLS", 256)
    monkeypatch.setattr("lowdisc.formats.value_json.CHUNK_CELLS", 256)
    content = opening + repeated * 8000 + closing
    read_values(b"1\n2")
    assert peak(read_values, content) < 12 * len(content)


def test_a_long_string_among_numbers_does_not_widen_them():
    assert peak(as_numbers, [[0] * 1000, ["x" * 10_000] + [0] * 999]) < 1 << 20
