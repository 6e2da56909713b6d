"""`help()` teaches every public name, its examples run, and docs/api.md says the same."""

import doctest
import inspect
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import finefield as ff
from docs import build_api
from docs.build_api import entries, sections
from finefield import runners
from finefield.advice import CRITERIA
from finefield.emulators import KERNELS, METHODS

PUBLIC = {title: item for own in build_api.CONTENTS.values() for title, item in build_api.named(own).items()}


def described(section):
    return sorted(name for names in entries(section) for name in names.split(", "))


def test_the_page_is_up_to_date():
    assert build_api.PAGE.read_text("utf-8") == build_api.page(), "Run python docs/build_api.py"


def test_the_page_has_every_public_name_and_every_runner_that_the_manual_uses():
    manual = "".join(page.read_text("utf-8") for page in Path(build_api.__file__).parent.glob("*.md"))
    used = {f"runners.{name}" for name in runners.__all__ if re.search(rf"\brunners\.{name}\b", manual)}
    assert {f"ff.{name}" for name in ff.__all__} | used <= set(PUBLIC)


@pytest.mark.parametrize("title", PUBLIC)
def test_help_gives_each_parameter_the_result_and_an_example(title):
    item = PUBLIC[title]
    parts = sections(item)
    assert parts[""]
    assert all(all(entries(text).values()) for heading, text in parts.items() if heading not in ("", "Examples"))
    if "Attributes" in parts:
        assert set(described(parts["Attributes"])) <= {*dir(item), *(each.name for each in fields(item))}
    elif item is not ff.FinefieldError:
        assert described(parts.get("Parameters", "")) == sorted(each.name for each in build_api.parameters(item))
    if inspect.isroutine(item) and inspect.signature(item).return_annotation not in (None, "None"):
        assert ("Yields" if inspect.isgeneratorfunction(item) else "Returns") in parts
    if inspect.isroutine(item) or title.startswith("ff."):
        assert ">>> " in parts["Examples"]


@pytest.mark.parametrize("title", [title for title, item in PUBLIC.items() if "Examples" in sections(item)])
def test_an_example_gives_what_it_shows(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"ff": ff, "np": np, "runners": runners}
    example = doctest.DocTestParser().get_doctest(sections(PUBLIC[title])["Examples"], names, title, None, None)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@pytest.mark.parametrize(
    ("function", "parameter", "choices"),
    [(ff.fit, "method", METHODS), (ff.fit, "kernel", KERNELS), (ff.suggest, "criterion", CRITERIA)],
)
def test_help_lists_the_choices(function, parameter, choices):
    text = entries(sections(function)["Parameters"])[parameter]
    assert [choice for choice in choices if f'"{choice}"' not in text] == []
