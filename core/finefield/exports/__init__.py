"""An emulator as a file that runs without Finefield. Each kind of file is a small back end of one graph."""

from finefield.exports.files import FORMATS, export, write
from finefield.exports.model import Column, Constant, Exported, Result
from finefield.exports.whole import exported

__all__ = ["FORMATS", "Column", "Constant", "Exported", "Result", "export", "exported", "write"]
