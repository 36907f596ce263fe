"""Finding a run's outputs in what its program wrote."""

import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from lowdisc.errors import InvalidRequest
from lowdisc.formats.text import parse_json
from lowdisc.formats.value_cells import SheetCell, parse_cell
from lowdisc.observations.upload import MAX_MAGNITUDE, plain_name

# Up to a blank or a separator. A comma between digits stays, so that `1,5` is not taken for 1.
_VALUE = r"""["']?((?:[^\s,;}"']|,(?=\d))*)"""
_UNIT = r"(?:[ \t]*[(\[][^)\]\n]{0,30}[)\]])?"
# A name that begins a line or a field, or follows a number as in `step 9 flow = 3`, is surer than one that
# follows a word, as in `max flow = 3`.
_BEFORE_NAME = (r"(?:^|[,;{]|(?<=\d)[ \t])[ \t]{0,200}+", r"(?<![\w.-])")
# An exponent that stands apart, as in `3.5 E+02`. In `0.3 d-1` it is a unit.
_LOOSE_EXPONENT = re.compile(r"(?<=[\d.]) {1,3}(?=(?:[Ee][+-]\d+|[Dd][+-]\d\d+)\b)")
# After a value, more of a number: `1 234.5`, `1'234`, `3.5 E 02`, `3.5 x 10^2`. In `3.5 1/s` it is a unit.
_MORE_DIGITS = re.compile(r"(?:'|\s++(?:(?:[EeD]|[-+*/x×·])\s*+[+-]?)?)(?!1/\D)\.?\d")
# After `name: 100`, what shows that it counts the work on the output.
_PROGRESS = re.compile(r"\s++(?:steps?|iter(?:ation)?s?|of|done)\b", re.IGNORECASE)
_FIELD_END = re.compile(rf"""["']?\s*+(?:$|[,;}}]|(?!\d)\w++{_UNIT}\s*+[=:])""")
# Colours, and the like, which some programs write even into a file.
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*+[A-Za-z]")


def _in_json(lines: list[str], names: Sequence[str]) -> list[str] | None:
    """The outputs' fields, if the text or its last line is a JSON object that has them all at its top."""
    for text in ("\n".join(lines), lines[-1]):
        with suppress(InvalidRequest):
            if text.lstrip().startswith("{") and set(names) <= (fields := parse_json(text)).keys():
                return [str(fields[name]) for name in names]
    return None


def _named(text: str, name: str) -> str | None:
    """What follows the last `name =` or `name:`. Raises `InvalidRequest` if that may not be the value."""
    for after_word, before in enumerate(_BEFORE_NAME):
        pattern = rf"""{before}["']?{re.escape(name)}["']?{_UNIT}[ \t]*+([=:])[ \t]*+{_VALUE}"""
        if not (last := deque(re.finditer(pattern, text, re.MULTILINE), maxlen=1)):
            continue
        found = last[0]
        rest = text[found.end() : found.end() + 200].partition("\n")[0]
        if _FIELD_END.match(rest):
            return found[2]
        line = (text[: found.end()].rpartition("\n")[2][-80:] + rest[:40]).strip()
        if _MORE_DIGITS.match(rest):
            raise InvalidRequest(
                f"it has {line!r}, where more than one number follows {name}; write one, with no blank in it"
            )
        if found[1] == ":" and (after_word or _PROGRESS.match(rest)):
            raise InvalidRequest(
                f"it has {line!r}, which may be a message and not the value; write `{name} = NUMBER`"
            )
        return found[2]
    return None


def _cells(line: str) -> list[str]:
    bare = line.strip().lstrip("#%[").rstrip("]").strip()
    separator = next((mark for mark in ";\t," if mark in bare), None)
    return [cell.strip().strip('"') for cell in bare.rstrip(";,").split(separator)]


def _header(line: str) -> list[str]:
    """Without the units, which may stand apart from their names as in `mass (kg)  drag (N)`."""
    return _cells(re.sub(r"(?<=\w)" + _UNIT, "", line))


def _in_last_line(lines: list[str], names: Sequence[str]) -> list[str] | None:
    """The last line's cells under these names of a header, or all its cells if there are just so many."""
    last, wanted = _cells(lines[-1]), [plain_name(name) for name in names]
    for line in reversed(lines[:-1]):
        if wanted[0] not in line.casefold():
            continue
        header = _cells(line) if len(_cells(line)) == len(last) else _header(line)
        if len(header) == len(last):
            for spelled, own in ((header, names), ([plain_name(cell) for cell in header], wanted)):
                if all(spelled.count(name) == 1 for name in own):
                    return [last[spelled.index(name)] for name in own]
    return last if len(last) == len(names) else None


def _number(cell: str, name: str) -> float:
    kind, value = parse_cell(cell)
    if kind not in (SheetCell.NUMBER, SheetCell.FLAG) or not abs(value) <= MAX_MAGNITUDE:
        raise InvalidRequest(f"it has {cell[:40]!r} for {name}, which is not a finite number")
    return value


def read_outputs(text: str, names: Sequence[str]) -> list[float]:
    """Each output's value: after the last `name =` or `name:`, or else from the last line.

    Example:
        >>> read_outputs("step 1: mass = 2\\nmass = 1.5D+02 kg\\ndrag: 0.25\\ndone", ["drag", "mass"])
        [0.25, 150.0]
        >>> read_outputs("time,mass,drag\\n0,1,2\\n9,3,4\\n", ["drag", "mass"])
        [4.0, 3.0]
    """
    # A progress line ends with a carriage return alone.
    text = _TERMINAL_CODE.sub("", text).replace("\r", "\n")
    text = _LOOSE_EXPONENT.sub("", text)
    if not (lines := [line for line in text.split("\n") if line.strip()]):
        raise InvalidRequest("it is empty")
    named: Sequence[str | None] = _in_json(lines, names) or [_named(text, name) for name in names]
    cells = [cell for cell in named if cell is not None]
    if len(cells) < len(names):
        lacking = next(name for name, cell in zip(names, named, strict=True) if cell is None)
        if (found := None if cells else _in_last_line(lines, names)) is None:
            raise InvalidRequest(
                f"it has no `{lacking} = NUMBER`, and its last line, {lines[-1].strip()[:80]!r}, is not just "
                f"the numbers for {', '.join(names)}"
            )
        cells = found
    return [_number(cell, name) for cell, name in zip(cells, names, strict=True)]
