import re
from functools import cache
from itertools import count
from pathlib import Path

import pytest

import finefield as ff

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in python_blocks(page):
        exec(compile(block, page.name, "exec"), names)
    assert len(names) > 1


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


@cache
def anchors_of(page):
    """As GitHub makes them from headings. One that recurs is numbered."""
    anchors = set()
    for heading in re.findall(r"^#+ (.+)", prose_of(page), flags=re.MULTILINE):
        plain = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        anchors.add(next(each for n in count() if (each := f"{plain}-{n}" if n else plain) not in anchors))
    return anchors


def broken_links(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    return [link for link in re.findall(r"\]\((?!https?:)([^)\s]+)", prose_of(page)) if not leads_somewhere(link)]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_and_anchors_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_link_to_a_missing_page_or_heading_is_found(tmp_path):
    (tmp_path / "b.md").write_text("# The `auto` method's use\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    good, bad = ["b.md#the-auto-methods-use", "b.md#twice-1", "#here"], ["c.md", "b.md#comment", "b.md#here", "#twice"]
    (tmp_path / "a.md").write_text("# Here\n" + " ".join(f"[text]({link})" for link in good + bad))
    assert broken_links(tmp_path / "a.md") == bad


def test_every_public_name_loads_and_is_documented():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in ff.__all__ if not callable(getattr(ff, name))] == []
    assert [name for name in ff.__all__ if f"ff.{name}" not in text] == []
