"""CSV and its relatives, as frames of text.

Polars reads the lines that are each one whole row. It pads short rows in silence and cannot say
which line is at fault, so all others go through the slower `csv` module.
"""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from monitor.core.columns import Array
from monitor.core.lazy import pl
from monitor.core.tables import FileBatch, Wanted
from monitor.sources.files.chunks import Chunk, line_lengths, locate_rows, not_utf8
from monitor.sources.files.header import INDEX_COLUMN, Header, find_header, match_columns
from monitor.sources.files.notation import Notation
from monitor.sources.files.totals import Totals

_HEADER_LINES = 100  # the header is among these
_ROW_LINES = 200  # a quote that is still open after these is taken to be a stray one

# The rows of a chunk, the line of each, and the lines that are not rows.
_Rows = tuple["pl.DataFrame", Array, Array]


def _unlimited_csv() -> Any:
    """Our own instance of the `csv` parser, since its limit on a cell is also the host's."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**31 - 1)  # lines have a limit of their own
    return parser


csv = _unlimited_csv()


def read_delimited(
    name: str, chunks: Iterable[Chunk], wanted: Wanted | None
) -> Iterator[FileBatch]:
    reader = None
    for chunk in chunks:
        data, line = chunk.data, chunk.first_line
        if reader is None:
            top = data.split(b"\n", _HEADER_LINES)[:_HEADER_LINES]
            header = find_header(_text(name, b"\n".join(top), line).split("\n"), wanted)
            if not header.names:
                continue
            reader = _Reader(name, header, top[header.lines_above], wanted)
            data = data.split(b"\n", header.lines_above + 1)[-1]
            line += header.lines_above + 1
        yield reader.read(chunk._replace(data=data, first_line=line))


def _text(name: str, data: bytes, first_line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise not_utf8(name, first_line + data.count(b"\n", 0, error.start)) from None


class _Reader:
    def __init__(self, name: str, header: Header, header_line: bytes, wanted: Wanted | None):
        self._name = name
        self._header = header
        self._header_line = header_line.strip()
        self._places = match_columns(name, header.names, wanted)
        self._notation = Notation(wanted, point_is_decimal=header.separator != ";")
        self._totals = Totals(name, header.separator)
        self._unfinished: list[str] = []  # the lines of a row that goes on in the next chunk

    def read(self, chunk: Chunk) -> FileBatch:
        frame, lines, ragged = self._read_quickly(chunk) or self._read_slowly(chunk)
        position, _ = locate_rows(self._name, lines, chunk.too_long, ragged)
        frame = self._notation.standardise(frame, position)
        rows = self._totals.rows_before(frame, lines, chunk)
        return FileBatch(
            frame[:rows], *locate_rows(self._name, lines[:rows], chunk.too_long, ragged)
        )

    def _read_quickly(self, chunk: Chunk) -> _Rows | None:
        """Reads with Polars. Returns None if a row may span lines, or needs the `csv` module."""
        data, separator = chunk.data, self._header.separator.encode()
        if self._unfinished or len(chunk.too_long) or self._header_line in data:
            return None
        # What is left of a row without its text: the separators, and any quotes around them.
        marks = data.translate(None, bytes(set(range(256)) - set(separator + b'"\n')))
        enclosures = 0
        if b'"' in marks:
            marks, enclosures = re.subn(rb'"[^"\n]*"', b"", marks.replace(b'""', b""))
            if b'"' in marks or (b" " in data and separator + b' "' in data):
                return None
        fits = line_lengths(marks) == len(self._header.names)
        lines = chunk.first_line + np.arange(len(fits))
        if fits.all():
            frame = self._parse(data, len(lines), enclosures > 0)
            return None if frame is None else (frame, lines, lines[:0])
        text, fitting = np.frombuffer(data, np.uint8), np.repeat(fits, line_lengths(data))
        frame = self._parse(text[fitting].tobytes(), int(fits.sum()), enclosures > 0)
        if frame is None:
            return None
        _text(self._name, data, chunk.first_line)  # names the right line if it is not UTF-8
        others = chunk._replace(data=text[~fitting].tobytes(), first_line=0, last=True)
        more, places, ragged = self._read_slowly(others)
        found = np.concatenate([lines[fits], lines[~fits][places]])
        order = np.argsort(found, kind="stable")
        return pl.concat([frame, more])[order], found[order], lines[~fits][ragged]

    def _parse(self, data: bytes, rows: int, every_column: bool) -> pl.DataFrame | None:
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self._header.separator,
                schema=dict.fromkeys(map(str, range(len(self._header.names))), pl.String),
                null_values="" if b'"' in data else None,
                # Only when it reads every column does Polars notice a quote that hid a separator.
                columns=None if every_column else sorted(set(self._places.values())),
            )
        except pl.exceptions.PolarsError:
            return None
        cells = [pl.col(str(place)).alias(name) for name, place in self._places.items()]
        if b" " in data or not data.isascii() or (self._header.separator != "\t" and b"\t" in data):
            cells = [cell.str.strip_chars() for cell in cells]
            cells = [pl.when(cell != "").then(cell) for cell in cells]
        frame = frame.select(cells).rechunk()
        # Only the whole line tells an empty row from one that lacks the wanted cells.
        if len(frame) != rows or frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            return None
        return frame

    def _read_slowly(self, chunk: Chunk) -> _Rows:
        text = _text(self._name, chunk.data, chunk.first_line).split("\n")[:-1]
        for line in chunk.too_long[chunk.too_long >= chunk.first_line]:
            text[line - chunk.first_line] = ""
        first_line = chunk.first_line - len(self._unfinished)
        text, self._unfinished = self._unfinished + text, []
        columns: list[list[str | None]] = [[] for _ in self._places]
        lines, ragged = [], []
        for index, row in self._rows(text, chunk.last):
            if row is None:
                ragged.append(first_line + index)
                continue
            lines.append(first_line + index)
            for column, place in zip(columns, self._places.values(), strict=True):
                column.append(row[place].strip() or None)
        frame = pl.DataFrame(columns, dict.fromkeys(self._places, pl.String), orient="col")
        return frame, np.array(lines, np.int64), np.array(ragged, np.int64)

    def _rows(self, text: list[str], last: bool) -> Iterator[tuple[int, list[str] | None]]:
        """Yields each row's first line and cells, or None. A bad row costs only its first line."""
        names, separator = self._header.names, self._header.separator
        start = cursor = 0

        def lines() -> Iterator[str]:
            nonlocal cursor
            while cursor < len(text) and cursor - start < _ROW_LINES:
                cursor += 1
                yield text[cursor - 1] + "\n"

        while start < len(text):
            cursor = start
            try:
                for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
                    spans_lines = cursor - start > 1 or (row and row[-1].endswith("\n"))
                    if spans_lines:  # to tell a cell with line breaks from a stray quote
                        record = (line + "\n" for line in text[start:cursor])
                        next(csv.reader(record, delimiter=separator, strict=True))
                    if "".join(row).strip() and not _repeats(row, names):
                        if len(row) < len(names) or "".join(row[len(names) :]).strip():
                            break
                        yield start, row
                    start = cursor
            except csv.Error:
                if cursor == len(text) and not last:
                    self._unfinished = text[start:]
                    return
            if start < len(text):
                yield start, None
                start += 1


def _repeats(row: list[str], header: list[str]) -> bool:
    """Whether this is the header again, as in files that were joined end to end."""
    if row[-1].strip() != header[-1]:
        return False
    first, *rest = (cell.strip("\ufeff ") for cell in row)
    return rest == header[1:] and header[0] in (first, first or INDEX_COLUMN)
