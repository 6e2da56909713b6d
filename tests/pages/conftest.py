"""Run a page in the dashboard's frame, in this process and with no browser."""

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from finefield.io import project as files
from finefield.ui import jobs, settings, workspace
from finefield.ui.boundary import UNEXPECTED


class Pages:
    """`open_page("train", study=...)` makes a project and runs a page on it; given no data it reopens the last."""

    def __init__(self):
        self.handle = None
        self.opened = []

    def __call__(self, page, study=None, emulator=None, project=None):
        if self.handle is None or not (study is None and emulator is None and project is None):
            project = project or files.Project(study=study)
            self.handle = workspace.create(project if emulator is None else project.with_emulator(emulator))
        at = AppTest.from_string("from finefield.ui import frame\nframe.main()", default_timeout=120)
        # Or it would look through every installed package for components, of which Finefield uses none.
        at._bidi_component_manager = BidiComponentManager()
        at.query_params["project"] = self.handle.id
        self.opened.append(at)
        return self.goto(at, page)

    def goto(self, at, page):
        # AppTest.switch_page knows only the files beside its script.
        at._page_hash = calc_hash(page)
        return at.run()

    def project(self):
        return files.read(self.handle.path, fresh=True)

    def settle(self, at):
        for job in jobs.under_way(self.handle):
            job.wait(120)
        return at.run()


@pytest.fixture
def open_page(tmp_path, caplog):
    settings.configure(settings.Settings(tmp_path / "workspace"))
    pages = Pages()
    yield pages
    for job in jobs.under_way(pages.handle):
        job.stop()
        job.wait(120)
    settings.configure(None)
    assert not [record.exc_info for record in caplog.get_records("call") if record.getMessage() == UNEXPECTED]
    assert not [error.value for at in pages.opened for error in at.exception]
