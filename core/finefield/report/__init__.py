"""The report, and the data of the live viewer that it shares with the Explore page."""

from finefield.report.document import render

__all__ = ["render"]
