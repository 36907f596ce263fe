"""A small design with values, and ways to write them as files and to gather those."""

import io
import zipfile

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.formats.value_files import open_files
from lowdisc.observations.samples import gather, localize
from lowdisc.observations.values import Sample
from lowdisc.points.design import Design

DESIGN = {"generator": "sobol", "n": 16, "dimension": 2, "seed": 3}


def points_of(design):
    return np.asarray(Design(**design).points()).reshape(-1, design["dimension"])


X = points_of(DESIGN)
Y = np.round(np.exp(X @ [1, 0.7]) - 2, 7)
SHUFFLED = np.random.default_rng(0).permutation(16)


def gathered(file, design=DESIGN, columns=None, failed_runs=False, **fields):
    """`x` and `noise` may be a file, numbers, or a tuple of columns of the same file."""
    file = file.encode() if isinstance(file, str) else file
    for name, given in fields.items():
        if isinstance(given, tuple):
            fields[name] = {"array": file, "columns": given}
        elif isinstance(given, str):
            fields[name] = given.encode()
    values = file if columns is None else {"array": file, "columns": columns}
    fields, source = localize(open_files({"design": design, "values": values, **fields}))
    return gather(Sample(**fields), source, get_backend(), failed_runs=failed_runs)


def lines(form, header="", order=range(16), end="\n"):
    return header + "".join(form.format(i=i, k=i + 1, a=X[i, 0], b=X[i, 1], y=Y[i]) + end for i in order)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def xlsx(*sheets):
    """A workbook from lists of rows, or from dicts of cells by their references, such as B7."""
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    package = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        listed = related = ""
        for k, cells in enumerate(sheets, 1):
            if isinstance(cells, list):
                cells = {f"{chr(65 + j)}{i}": v for i, row in enumerate(cells, 1) for j, v in enumerate(row)}
            body = "".join(
                f'<row><c r="{at}" t="inlineStr"><is><t>{v}</t></is></c></row>'
                if isinstance(v, str)
                else f'<row><c r="{at}"><v>{v}</v></c></row>'
                for at, v in cells.items()
                if v is not None
            )
            sheet = f'<worksheet xmlns="{main}"><sheetData>{body}</sheetData></worksheet>'
            archive.writestr(f"xl/worksheets/sheet{k}.xml", sheet)
            listed += f'<sheet name="Sheet{k}" sheetId="{k}" r:id="r{k}"/>'
            related += f'<Relationship Id="r{k}" Type="{kinds}/worksheet" Target="worksheets/sheet{k}.xml"/>'
        book = f'<workbook xmlns="{main}" xmlns:r="{kinds}"><sheets>{listed}</sheets></workbook>'
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("xl/_rels/workbook.xml.rels", f"{package}{related}</Relationships>")
        root = f'<Relationship Id="r" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"{package}{root}</Relationships>")
    return file.getvalue()
