"""Tables in Excel's xlsx workbooks."""

import io
import re
import zlib
from typing import Any
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_cells import CHUNK_CELLS
from lowdisc.formats.value_sheets import HEADING_ROWS, Row, Sheet, is_remark, typical
from lowdisc.observations.upload import Upload

MAX_UNPACKED = 1 << 27
"""In bytes."""
MAX_AREA = 1 << 22
"""The cells of all sheets, each from A1 to its last row and column with a value."""

_MAX_TEXT = 1 << 29
_REFERENCE = re.compile(r"([A-Z]{1,3})(\d{1,7})")
_REMEDY = "save the table as CSV"


class _Extent:
    """Measures a sheet's XML. The reader allocates the whole rectangle, however few cells are filled."""

    def __init__(self) -> None:
        self.row = self.column = self.height = self.width = self.shared = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "c":
            self.column += 1
            self.shared += attributes.get("t") == "s"
            if "r" in attributes:
                if not (found := _REFERENCE.fullmatch(attributes["r"].upper())):
                    raise ValueError(f"{attributes['r'][:20]!r} is no cell")
                self.row, self.column = int(found[2]), 0
                for letter in found[1]:
                    self.column = 26 * self.column + ord(letter) - ord("A") + 1
        elif tag in ("v", "is"):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)


def _check_size(archive: ZipFile) -> None:
    """Refuse a workbook that would be huge in memory, as a small file can be."""
    if "xl/workbook.xml" not in (names := archive.namelist()) or {"content.xml", "xl/workbook.bin"} & {
        *names
    }:
        raise InvalidRequest(
            "the file is a zip archive, such as npz or ods; save it as npy, CSV, JSON or xlsx"
        )
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
        raise InvalidRequest(f"a workbook may unpack to {MAX_UNPACKED >> 20} MiB; {_REMEDY}")
    area = shared = longest = 0
    for member in archive.infolist():
        with archive.open(member) as file:
            content = file.read(member.file_size)
        if "sharedstrings" in member.filename.lower():
            longest = max(longest, *map(len, re.split(rb"</(?:\w{1,20}:)?si>", content)))
        if b"sheetData" in content:
            extent, parser = _Extent(), expat.ParserCreate()
            parser.StartElementHandler = extent.start
            parser.Parse(content, True)
            area, shared = area + extent.height * extent.width, shared + extent.shared
    if area > MAX_AREA:
        raise InvalidRequest(
            f"a workbook's sheets may span {MAX_AREA:,} cells, but these span {area:,}; "
            f"clear any cell far from the table, or {_REMEDY}"
        )
    if shared * longest > _MAX_TEXT:
        raise InvalidRequest(f"the workbook has too much text; {_REMEDY}")


def _sheets(data: bytes) -> dict[str, list[list[Any]]]:
    """The cells of each visible sheet, from A1. A formula gives the value that was saved with it."""
    try:
        _check_size(ZipFile(io.BytesIO(data)))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(False)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except InvalidRequest:
        raise
    except (
        BadZipFile,
        CalamineError,
        expat.ExpatError,
        zlib.error,
        ValueError,
        EOFError,
        RuntimeError,
    ) as error:
        raise InvalidRequest(
            f"the file is a zip archive but no readable xlsx workbook ({str(error)[:100]}); "
            f"send it whole, or {_REMEDY}"
        ) from None


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # With a fourth decimal, 1.234 cannot pass for a number with a thousands separator.
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." else text
    return str(cell).replace("\0", "")


def read_workbook(data: bytes) -> Upload:
    """The table on the sheet that has the numbers."""
    sheets = _sheets(data)
    sizes = {
        name: sum(type(cell) in (float, int) for row in rows for cell in row) for name, rows in sheets.items()
    }
    ranked = sorted(sheets, key=lambda name: (sizes[name], len(sheets[name])), reverse=True)
    if len(ranked) > 1 and 4 * sizes[ranked[1]] > sizes[ranked[0]]:
        raise InvalidRequest(
            f"the sheets {ranked[0]!r} and {ranked[1]!r} both have a table; hide one, or {_REMEDY}"
        )
    cells = sheets[ranked[0]] if ranked else []
    lines = [i for i, row in enumerate(cells, 1) if any(cell != "" for cell in row)]
    if not lines:
        raise InvalidRequest("the workbook has no numbers")

    def rows(numbers: list[int]) -> list[Row]:
        return [list(map(_text, cells[line - 1])) for line in numbers]

    while len(lines) > 2 and len(cells[0]) > 1 and is_remark(rows(lines[-1:])[0]):
        lines.pop()
    sheet = Sheet(rows(lines[:HEADING_ROWS]), rows([lines[i] for i in typical(len(lines))]))
    step = max(1, CHUNK_CELLS // sheet.width)
    for begin in range(sheet.start, len(lines), step):
        sheet.add(rows(lines[begin : begin + step]), lines[begin : begin + step])
    return sheet.finish(lines, lambda line: all(cell == "" for cell in cells[line - 1]))
