"""The dashboard's error boundary: whatever goes wrong, the user reads a sentence and never a traceback."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st
from streamlit.errors import FragmentHandledException

from finefield.errors import FinefieldError
from finefield.ui.markdown import md

UNEXPECTED = "Finefield hit a fault of its own"

_log = logging.getLogger("finefield")


def explain(error: Exception) -> str:
    """What to tell the user. The details of a fault in Finefield itself go to the terminal."""
    if isinstance(error, FinefieldError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Use fewer points or runs, or a larger machine."
    _log.error(UNEXPECTED, exc_info=error)
    return f"{UNEXPECTED}. Your saved work is safe. Try again; the terminal that started Finefield has the details."


def show(error: Exception) -> None:
    st.error(md(explain(error)), icon=":material/error:")


@contextmanager
def guard() -> Iterator[None]:
    """Show an error where it happens, and let the rest of the page draw."""
    try:
        yield
    except FragmentHandledException:
        return  # Streamlit has already passed it to `show`.
    except Exception as error:
        show(error)
