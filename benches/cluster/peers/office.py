"""Serves the Sales example's order list from a LibreOffice that is kept warm.

Arguments: the project's folder, the name of LibreOffice's pipe, and the port. The path is the number of rows.
"""

import sqlite3
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import uno  # type: ignore[import-not-found]

SQL = """SELECT id, julianday(day) - julianday('1899-12-30'), customer, code, item, qty, unit, price
FROM orders ORDER BY id LIMIT ?"""
# The row that repeats, counted from 0.
BAND = 4

project, pipe, port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
template, page = project.parent / "List.ods", project.parent / "List.html"
database = sqlite3.connect(project / "data.db")


def options(**values: object) -> tuple[object, ...]:
    return tuple(uno.createUnoStruct("com.sun.star.beans.PropertyValue", k, 0, v, 0) for k, v in values.items())


def connect() -> Any:
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", local)
    for _ in range(300):
        try:
            office = resolver.resolve(f"uno:pipe,name={pipe};urp;StarOffice.ComponentContext")
        except uno.getClass("com.sun.star.connection.NoConnectException"):
            time.sleep(0.1)
        else:
            return office.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", office)
    sys.exit("LibreOffice did not start")


def load(path: Path) -> Any:
    return desktop.loadComponentFromURL(path.as_uri(), "_blank", 0, options(Hidden=True))


def prepare() -> None:
    """Leaves only the list, in LibreOffice's own format, so that a request opens and exports nothing else."""
    book = load(project / "Sales.xlsx")
    for name in ("税率", "軽減税率"):
        rate = book.NamedRanges.getByName(name)
        rate.Content = str(rate.ReferredCells.getCellByPosition(0, 0).Value)
    for name in book.Sheets.ElementNames[1:]:
        book.Sheets.removeByName(name)
    # A range grows only if rows are put in above its end.
    for address in ("A2", "F2", "I7", "I8"):
        cell = book.Sheets.getByIndex(0).getCellRangeByName(address)
        cell.Formula = cell.Formula.replace("5)", "6)")
    book.storeToURL(template.as_uri(), options(FilterName="calc8"))
    book.close(True)


def render(count: int) -> bytes:
    rows = tuple(database.execute(SQL, (count,)))
    book, last = load(template), BAND + len(rows) - 1
    book.lockControllers()
    book.addActionLock()
    book.enableAutomaticCalculation(False)
    book.IsUndoEnabled = book.IsAdjustHeightEnabled = False
    sheet = book.Sheets.getByIndex(0)
    sheet.Rows.insertByIndex(BAND + 1, len(rows) - 1)
    sheet.getCellRangeByPosition(8, BAND, 9, last).fillAuto(0, 1)
    sheet.getCellRangeByPosition(0, BAND, 7, last).setDataArray(rows)
    book.calculateAll()
    book.storeToURL(page.as_uri(), options(FilterName="HTML (StarCalc)"))
    book.close(True)
    return page.read_bytes()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = render(int(self.path[1:]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


desktop = connect()
prepare()
HTTPServer(("127.0.0.1", port), Handler).serve_forever()
