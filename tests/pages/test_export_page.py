"""The Export page offers only the file that its controls ask for."""

import io
import sys
import zipfile

from finefield.io.project import Project
from finefield.ui import downloads


def press(at, label):
    return next(each for each in at.main.button if each.label == label).click().run()


def offered(at):
    return [each.label for each in at.main.button if each.label.startswith("Download")]


def test_the_download_is_what_is_on_the_screen(open_page, plate_emulator, monkeypatch):
    saved = []
    monkeypatch.setattr(downloads.st, "download_button", lambda _, contents, *__, **___: saved.append(contents))
    project = Project(study=plate_emulator.study).with_emulator(plate_emulator)
    at = open_page("export", project=project.defining({"Spread": "max(F) - min(F)"}))
    quantities, fields = at.main.multiselect
    assert (quantities.value, quantities.options[0], fields.options) == (["Spread"], "Spread", ["F"])

    monkeypatch.setitem(sys.modules, "ziglang", None)
    at = open_page.settle(press(at, "Build the file"))
    assert "pip install" in at.error[0].value and not offered(at)

    at.main.radio[0].set_value(".c")
    at.text_input("export.name").set_value("../my plate").run()
    assert not at.error
    at = open_page.settle(press(at, "Build the file"))
    press(at, *offered(at))
    with zipfile.ZipFile(io.BytesIO(saved[-1])) as archive:
        assert archive.namelist() == ["my_plate.c", "my_plate.h"]
        assert b"my_plate_out_Spread_low" in archive.read("my_plate.h")

    at.main.multiselect[1].set_value(["F"]).run()
    assert "the fields changed" in at.warning[0].value and not offered(at)
    at.main.multiselect[1].set_value([]).run()
    assert offered(at)
    open_page.handle.update(lambda latest: latest.defining({"Spread": "max(F)"}))
    assert "the quantities changed" in at.run().warning[0].value and not offered(at)
