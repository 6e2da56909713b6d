"""An emulator as a file that runs without Finefield. Each kind of file is a small back end of one graph."""

from finefield.exports.model import Column, Constant, Exported, Result

__all__ = ["Column", "Constant", "Exported", "Result"]
