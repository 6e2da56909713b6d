"""The pages, and links between them that stay on the session's project."""

from typing import NoReturn

import streamlit as st

from finefield.resources import resource
from finefield.ui import state

PAGES = {
    "data": ("Data", "database"),
    "train": ("Train", "model_training"),
    "validate": ("Validate", "fact_check"),
    "explore": ("Explore", "tune"),
    "optimize": ("Optimise", "target"),
    "analyse": ("Analyse", "insights"),
    "next_runs": ("Next runs", "playlist_add"),
    "export": ("Export", "deployed_code"),
}


def page(name: str) -> st.Page:
    title, icon = PAGES[name]
    path = resource("pages") / f"{name}.py"
    return st.Page(path, title=title, icon=f":material/{icon}:", url_path=name)


def link(name: str, label: str | None = None) -> None:
    """A link to a page. It carries the project's id, so that it can be opened in a second tab."""
    st.page_link(page(name), label=label, query_params={"project": state.handle().id})


def go(name: str) -> NoReturn:
    st.switch_page(page(name), query_params={"project": state.handle().id})


class PageEnded(BaseException):
    """Not an Exception, so that no error boundary takes it for a fault."""


def stop() -> NoReturn:
    """End the page here.

    After `st.stop`, Streamlit believes that the widgets further down are still on screen. When they come back, the
    browser shows their defaults while the script goes on with their old values.
    """
    raise PageEnded
