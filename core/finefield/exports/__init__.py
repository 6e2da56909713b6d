"""An emulator as a file that runs without Finefield. Each kind of file is a small back end of one graph."""

from finefield.exports.files import FORMATS, export, write
from finefield.exports.model import Constant, Exported, ExportedInput, ExportedResult
from finefield.exports.whole import exported

__all__ = ["FORMATS", "Constant", "Exported", "ExportedInput", "ExportedResult", "export", "exported", "write"]
