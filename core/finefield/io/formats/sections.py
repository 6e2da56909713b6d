"""Tables stacked under one another: where each starts, and its title."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from finefield.io.formats.contents import TITLE, Column
from finefield.io.formats.layout import Row, TextLayout, filled, is_comment, is_rule, kind_of, uncommented
from finefield.io.formats.values import Complain

_LEVEL = re.compile(r"(?i)\b(?:coarse|medium|fine|[lh]f|fidelity|(?:mesh|grid|level) ?\d+)\b")


class Sections:
    """Takes the titles and repeated headers out of a table's rows, and remembers where they were."""

    def __init__(self, layout: TextLayout, complain: Complain) -> None:
        self._layout, self._complain = layout, complain
        self._header = _folded(layout.header)
        self.start = 0  # the line on which the latest table began
        self._titles: dict[int, str] = {}  # by the line on which each table began

    def rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        above: list[Row] = []  # rows without numbers since the last row with some
        top: list[list[str]] = []
        for line, cells in rows:
            if is_rule(cells):
                continue
            if not self._header:
                yield line, cells
            elif line < self._layout.first or self._is_wordy(cells):
                above.append((line, cells))
            else:
                if not self._titles:
                    top = [row for at, row in above if at < self._layout.first and self._is_wide(row)]
                    self._titles[0] = self._title([row for row in above if row[0] < self._layout.first])
                elif above:
                    above = self._between(above, line, top)
                yield from (*above, (line, cells))
                above = []
        yield from (row for row in above if not self._is_header(row[1]))

    def seams(self, lines: np.ndarray) -> tuple[int, ...]:
        """The first row of each table after the first. `lines` are the rows' line numbers."""
        return tuple(np.searchsorted(lines, list(self._titles)[1:]).tolist())

    def titles(self, lines: np.ndarray) -> list[Column]:
        """A column of each row's title, if the titles differ."""
        titles = np.array([title or "no title" for title in self._titles.values()], object)
        if len(set(titles)) < 2:
            return []
        return [Column(TITLE, titles[np.searchsorted(list(self._titles), lines, side="right") - 1])]

    def _between(self, above: list[Row], line: int, top: list[list[str]]) -> list[Row]:
        """Note a table that starts among these rows, and give back those that are not its title or header."""
        headers = [index for index, (_, cells) in enumerate(above) if self._is_header(cells)]
        for at, cells in above if not headers else ():
            if filled(cells) >= filled(self._header) > 1 and all(kind_of(c) == "text" for c in cells if c):
                message = "a second table with other headings starts here. Give each table a sheet or file of its own."
                raise self._complain(message, at)
        first, title = self._titles[0], self._title(above[: headers[-1]] if headers else above)
        if not headers and not (_LEVEL.search(first) and _LEVEL.search(title)):
            return above
        # Where tables have no titles, a lone word is the name of a run that failed.
        title = title if first or " " in title or _LEVEL.search(title) else ""
        self.start = start = above[headers[-1]][0] if headers else line
        self._titles[start] = title or list(self._titles.values())[-1]
        return [
            (at, cells)
            for at, cells in above
            if not (self._is_header(cells) or cells in top)
            and (self._is_wide(cells) or at > start or not (title and (_text(cells) == title or " " in _text(cells))))
        ]

    def _title(self, rows: list[Row]) -> str:
        """The nearest line that names a level, or else the nearest."""
        texts = [_text(cells) for _, cells in reversed(rows) if not self._is_header(cells) and not self._is_wide(cells)]
        return next(filter(_LEVEL.search, texts), texts[0] if texts else "")

    def _is_header(self, cells: list[str]) -> bool:
        return _folded(uncommented(cells)) == self._header

    def _is_wide(self, cells: list[str]) -> bool:
        """Whether a row fills columns, as a title does not."""
        return filled(cells) > 1 and len(cells) == self._layout.width and not is_comment(cells)

    def _is_wordy(self, cells: list[str]) -> bool:
        if is_comment(cells) or cells == self._layout.header:
            return True
        return kind_of(next(filter(None, cells))) == "text" and not any(kind_of(c) == "number" for c in cells)


def _folded(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells if cell]


def _text(cells: list[str]) -> str:
    return " ".join(filter(None, uncommented(cells)))
