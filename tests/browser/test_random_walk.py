"""A seeded walk of edits, page switches, reloads and downloads, beside a plain record of what the user asked for.

After every step the screen must show the record, and whatever is solved, saved or downloaded must be what it says.
For a longer walk, set FINEFIELD_WALK to the steps and the seeds, as in "150:1,2,3".
"""

import os
import random
import re
import time
from collections import Counter

import pytest
from playwright.sync_api import expect

import finefield as ff
from tests.browser.hands import box, button, choose, download, press, type_cell, type_in

STEPS, SEEDS = os.environ.get("FINEFIELD_WALK", "5:0").split(":")
# The `plate` study's quantities in closed form.
TRUTH = {
    "mean(F)": lambda a, b: 300 + 5 * a + 1.71875 * b,
    "max(F)": lambda a, b: 300 + 10 * a + 5 * b,
    "max(F) - min(F)": lambda a, b: 10 * a + 5 * b,
    "at(F, s=0.5)": lambda a, b: 300 + 5 * a + 1.25 * b,
    "a": lambda a, b: a,
}
LISTED = ["mean(F)", "max(F)", "a"]
RANGES = "Ranges of the inputs"
# Analyse's questions, each with words that only it shows.
QUESTIONS = {
    "Sensitivity": "How much of a quantity's variation",
    "Tolerances": "No design is built exactly",
    "Calibration": "Type or paste what you measured",
}
RANKS = {"Best": 0, "Median": 4, "Worst": -1}


class Walk:
    def __init__(self, dashboard, emulator, seed):
        self.dashboard, self.random, self.page = dashboard, random.Random(seed), "Optimise"
        self.tab = dashboard.open("optimize", emulator=emulator)
        self.question, self.constraints, self.solved, self.searches = "Sensitivity", 0, None, 0
        self.names, self.numbers = {}, {"": None, "2": 2.0}
        # The text of each view's boxes, by label and then by place among the boxes of that label.
        self.boxes = {
            "Optimise": {("Objective 1", 0): "mean(F)", ("a from", 0): "", ("b to", 0): ""},
            "Sensitivity": {("a from", 0): "", ("b to", 0): ""},
            "Tolerances": {("a", 0): "2", ("b", 0): "2"},
            "Explore": {("a", 0): "2", ("b", 0): "2"},
            "Calibration": {("a from", 0): "", ("b to", 0): ""},
            "Validate": {("Folds", 0): "5"},
            "Next runs": {("Designs", 0): "4", ("Budget", 0): ""},
        }
        self.limits = {}  # Tolerances keeps one for each quantity
        self.measurement, self.rank = [], "Median"
        self.calibrated = self.validated = None  # what each was last made from
        self.emulator, self.visits = emulator, Counter([self.view])

    @property
    def view(self):
        return self.question if self.page == "Analyse" else self.page

    @property
    def own(self):
        return self.boxes[self.view]

    def truth(self, text, a, b):
        return TRUTH[self.names.get(text, text)](a, b)

    def step(self):
        """An edit, and then something else while that edit may still be uncommitted."""
        edits = [self.quantity, self.quantity, self.number, self.number, self.look_at_edit, self.name]
        follow = [self.switch, self.reload, self.result, self.result, self.rest]
        if self.view == "Optimise":
            edits += [self.add_constraint, self.add_constraint, self.remove_constraint, self.restore_problem]
        elif self.view == "Explore":
            edits = [self.slide]
        elif self.view == "Calibration":
            edits, follow = [self.number, self.measure, self.remeasure], [*follow, self.result]
        elif self.view == "Validate":
            edits = [self.folds, self.folds, self.pick_run]
        elif self.view == "Next runs":
            edits = [self.batch]
        taken = self.random.choice(edits), self.random.choice(follow)
        print(self.view, *(each.__name__ for each in taken))
        for action in taken:
            action()
        self.check()
        if self.random.random() < 0.3:
            self.switch()
            self.check()

    def check(self):
        self.rest()
        for (label, place), text in self.own.items():
            expect(self.locate(label, place)).to_have_value(text)
        if self.view == "Tolerances":
            expect(box(self.tab, "Must be at most")).to_have_value(self.limits.get(self.own["Quantity", 0], ""))
        elif self.view == "Calibration":
            self.check_calibration()
        elif self.view == "Validate":
            self.check_validation()
        elif self.view == "Next runs":
            expect(self.grid.locator("table")).to_have_attribute("aria-rowcount", str(len(self.advice().table) + 1))
        project = self.dashboard.project(self.tab)
        assert (project.study.quantities, len(project.saved("optimization"))) == (self.names, self.searches)

    def check_calibration(self):
        expect(self.grid.locator("tbody tr").first.locator("td")).to_contain_text(self.measurement)
        current = self.calibrated == self.evidence()
        expect(button(self.tab, "CSV")).to_have_count(int(current))
        expect(self.tab.get_by_text("is out of date")).to_have_count(int(self.calibrated is not None and not current))

    def check_validation(self):
        if self.validated != self.own["Folds", 0]:
            expect(self.tab.get_by_text("the number of folds changed")).to_be_visible()
            expect(self.tab.get_by_test_id("stMetric")).to_have_count(0)
            return
        run = self.saved("validation", "folds").value.run_errors("F", self.emulator.method).index[RANKS[self.rank]]
        expect(self.tab.get_by_role("radio", name=self.rank)).to_be_checked()
        expect(self.tab.get_by_text(f": {run} (a = ")).to_be_visible()

    @property
    def grid(self):
        return self.tab.get_by_test_id("stDataFrame").first

    def saved(self, kind, name):
        return self.dashboard.project(self.tab).saved(kind).get(name)

    def evidence(self):
        text, *typed = self.measurement
        return text, *(self.numbers[each] for each in typed), self.ranges()

    def advice(self):
        count, budget = self.own.values()
        return ff.suggest(self.emulator, int(count), budget=self.numbers[budget])

    def locate(self, label, place=0):
        """Also in a closed panel."""
        if self.view == "Explore":
            return self.tab.get_by_role("spinbutton", name=label, exact=True)
        return self.tab.get_by_test_id("stMain").get_by_label(re.compile(rf"^{label}( \(.*\))?$")).nth(place)

    def type(self, key, text):
        if not self.locate(*key).is_visible():
            self.tab.get_by_text(RANGES).click()
        print("  type", key, text)
        type_in(self.locate(*key), text, enter=self.random.random() < 0.3)

    def spelt(self, value):
        """A number as someone might type it."""
        text = self.random.choice([f"{value:.2f}", f"{value:.2f}".replace(".", ","), f"{value:.4e}"])
        self.numbers[text] = float(text.replace(",", "."))
        return text

    def quantities(self):
        return [key for key in self.own if key[0].startswith(("Objective", "Constraint", "Quantity"))]

    # Edits

    def quantity(self, place=None):
        keys = self.quantities()
        place = self.random.randrange(len(keys)) if place is None else place
        if self.random.random() < 0.5:
            choose(self.tab, "Choose", text := self.random.choice([*LISTED, *self.names]), place)
            expect(self.locate(*keys[place])).to_have_value(text)
        else:
            self.type(keys[place], text := self.random.choice([*TRUTH, *self.names]))
        self.own[keys[place]] = text
        if keys[place][0].startswith("Constraint"):
            self.limit(place - 1)

    def limit(self, row):
        """One that some designs in any of the walk's ranges keep."""
        self.own["Limit", row] = self.spelt(self.truth(self.own[f"Constraint {row + 1}", 0], *self.point(2.1, 2.9)))
        self.type(("Limit", row), self.own["Limit", row])

    def point(self, low, high):
        return self.random.uniform(low, high), self.random.uniform(low, high)

    def number(self):
        if self.view == "Tolerances" and self.random.random() < 0.5:
            text = self.own["Quantity", 0]
            self.limits[text] = self.spelt(self.truth(text, *self.point(1, 3)))
            self.type(("Must be at most", 0), self.limits[text])
            return
        key = self.random.choice([key for key in self.own if key[0] in ("a from", "b to", "a", "b")])
        self.own[key] = self.spelt(self.random.uniform(1.1, 2) if key[0] == "a from" else self.random.uniform(2, 2.9))
        self.type(key, self.own[key])

    def slide(self):
        key, value = self.random.choice(list(self.own)), self.random.randint(105, 295) / 100
        self.own[key] = f"{value:g}"
        self.numbers[self.own[key]] = value
        type_in(self.locate(*key), self.own[key], enter=self.random.random() < 0.3)

    def measure(self):
        self.measurement = [self.random.choice([text for text in TRUTH if text != "a"])]
        type_cell(self.grid, 0.2, 0, self.measurement[0])
        self.rest()
        self.measurement += ["", self.spelt(self.random.uniform(0.2, 0.5))]
        type_cell(self.grid, 0.85, 0, self.measurement[2])
        self.rest()
        self.remeasure()

    def remeasure(self):
        """A value that some designs in any of the walk's ranges give."""
        a, b = self.point(2.1, 2.9)
        self.measurement[1] = self.spelt(self.truth(self.measurement[0], a, b - 1))
        print("  measure", self.measurement)
        type_cell(self.grid, 0.5, 0, self.measurement[1], commit=self.random.random() < 0.3)

    def folds(self):
        self.own["Folds", 0] = str(self.random.randint(2, 5))
        self.type(("Folds", 0), self.own["Folds", 0])

    def pick_run(self):
        if self.validated == self.own["Folds", 0]:
            self.rank = self.random.choice(list(RANKS))
            self.tab.get_by_test_id("stRadio").get_by_text(self.rank).click(delay=60)

    def batch(self):
        key = self.random.choice(list(self.own))
        budget = self.spelt(self.random.uniform(1, 3) * sum(level.cost for level in self.emulator.study.levels))
        self.own[key] = budget if key[0] == "Budget" else str(self.random.randint(1, 5))
        self.type(key, self.own[key])

    def look_at_edit(self):
        press(self.tab, "Edit", self.random.randrange(len(self.quantities())))
        expect(self.tab.get_by_text("Or build one from a field")).to_be_visible()
        self.tab.keyboard.press("Escape")

    def name(self):
        key, name = self.quantities()[0], f"My quantity {len(self.names) + 1}"
        if self.own[key] in self.names or len(self.names) > 3:
            return
        press(self.tab, "Edit")
        type_in(box(self.tab, "Name"), name)
        self.tab.get_by_role("button", name="Name it").click(delay=60)
        expect(self.locate(*key)).to_have_value(name)
        self.tab.keyboard.press("Escape")
        self.names[name], self.own[key] = self.own[key], name
        self.rest()

    def add_constraint(self):
        if self.constraints < 3:
            press(self.tab, "Add a constraint")
            self.constraints += 1
            expect(self.locate(f"Constraint {self.constraints}")).to_be_visible()
            self.own[f"Constraint {self.constraints}", 0] = ""
            self.rest()
            self.quantity(self.constraints)

    def remove_constraint(self):
        if not self.constraints:
            return
        rows = [(self.own.pop((f"Constraint {n + 1}", 0)), self.own.pop(("Limit", n))) for n in range(self.constraints)]
        press(self.tab, "Remove", 1 + (gone := self.random.randrange(self.constraints)))
        expect(self.locate(f"Constraint {self.constraints}")).to_have_count(0)
        self.constraints -= 1
        for row, (text, limit) in enumerate(rows[:gone] + rows[gone + 1 :]):
            self.own[f"Constraint {row + 1}", 0], self.own["Limit", row] = text, limit

    def restore_problem(self):
        if self.solved is None:
            return
        press(self.tab, "More")
        self.tab.get_by_role("button", name="Put its problem in the form").click(delay=60)
        self.tab.keyboard.press("Escape")
        self.boxes["Optimise"], self.constraints = dict(self.solved), sum(label == "Limit" for label, _ in self.solved)
        for key, text in self.solved.items():
            if (value := self.numbers.get(text)) is not None:
                self.own[key] = f"{value:.15g}"
                self.numbers[self.own[key]] = value
        self.check()

    # What follows an edit

    def rest(self):
        self.tab.get_by_role("heading", name=self.page, level=1).click(position={"x": 5, "y": 20}, delay=60)
        self.dashboard.settle(self.tab)

    def reload(self):
        self.rest()
        self.dashboard.reload(self.tab)

    def switch(self):
        others = [each for each in self.boxes if each != self.view]
        (view,) = self.random.choices(others, [0.1 ** self.visits[each] for each in others])
        self.visits[view] += 1
        print("  go to", view)
        if (page := "Analyse" if view in QUESTIONS else view) != self.page:
            self.page = page
            self.dashboard.goto(self.tab, page)
            self.arrive()
        if page == "Analyse" and view != self.question:
            self.question = view
            self.tab.get_by_text(view, exact=True).click(delay=60)
            expect(self.tab.get_by_text(QUESTIONS[view])).to_be_visible()
            self.arrive()

    def arrive(self):
        if self.view == "Calibration":
            if not self.measurement:
                self.rest()
                self.measure()
        elif self.view == "Validate":
            if self.validated is None:  # it starts by itself
                self.wait_for_job(lambda: self.saved("validation", "folds"))
                self.validated = self.own["Folds", 0]
        elif self.page == "Analyse":
            expect(self.locate("Quantity")).to_have_value(
                self.own.setdefault(("Quantity", 0), [*self.names, *LISTED][0])
            )

    def result(self):
        getattr(self, self.view.lower().replace(" ", "_"))()

    def wait_for_job(self, done):
        working = time.monotonic()
        while not done():
            working = time.monotonic() if button(self.tab, "Stop").count() else working
            assert time.monotonic() < working + 90, "what was asked for has not been saved"
            self.tab.wait_for_timeout(300)
        expect(button(self.tab, "Stop")).to_have_count(0)
        expect(button(self.tab, "CSV")).to_be_visible()
        self.rest()

    def ranges(self):
        low, high = (self.numbers[self.own[label, 0]] for label in ("a from", "b to"))
        return {"a": (low or 1, 3), "b": (1, high or 3)}

    def optimise(self):
        press(self.tab, "Optimise")
        self.searches, aim = self.searches + 1, self.own["Objective 1", 0]
        expect(self.tab.get_by_role("combobox", name="Saved optimisation")).to_have_value(
            f"{self.searches}: maximise {aim}"
        )
        self.rest()
        saved = list(self.dashboard.project(self.tab).saved("optimization").values())[-1].value
        rows = range(self.constraints)
        limits = [(self.own[f"Constraint {n + 1}", 0], self.numbers[self.own["Limit", n]]) for n in rows]
        assert saved.problem.maximize == (aim,)
        assert saved.problem.subject_to == tuple(f"{text} <= {limit:.15g}" for text, limit in limits)
        assert saved.ranges == self.ranges()
        expect(self.tab.get_by_text("another problem than")).to_have_count(0)
        row = download(self.tab).rename(columns=lambda name: name.removesuffix(" (K)")).iloc[0]
        assert (row["problem"], row["a"]) == (saved.posed, pytest.approx(saved.table["a"][0]))
        assert row[aim] == pytest.approx(self.truth(aim, row["a"], row["b"]), abs=0.01)
        assert all(self.truth(text, row["a"], row["b"]) <= limit + 0.01 for text, limit in limits)
        self.solved = dict(self.own)

    def explore(self):
        table, (a, b) = download(self.tab), (self.numbers[self.own[name, 0]] for name in "ab")
        assert (table["a"][0], table["b"][0]) == (a, b)
        assert table["F (K)"].max() == pytest.approx(self.truth("max(F)", a, b), abs=0.01)

    def sensitivity(self):
        table, text, ranges = download(self.tab), self.own["Quantity", 0], self.ranges()
        assert table["quantity"][0] == text
        assert list(zip(table["range from"], table["range to"], strict=True)) == list(ranges.values())
        (a, top_a), (b, top_b) = ranges.values()
        variances = [(self.truth(text, *far) - self.truth(text, a, b)) ** 2 for far in ((top_a, b), (a, top_b))]
        assert table["total"][0] == pytest.approx(variances[0] / sum(variances), abs=0.02)
        expect(self.tab.get_by_text(f"a part in {table['total'].max():.0%} of the variance")).to_be_visible()

    def tolerances(self):
        row = download(self.tab).rename(columns=lambda name: name.removesuffix(" (K)")).iloc[0]
        text, (a, b) = self.own["Quantity", 0], (self.numbers[self.own[name, 0]] for name in "ab")
        assert (row["quantity"], row["design: a"], row["design: b"]) == (text, a, b)
        assert row.get("upper limit") == self.numbers[self.limits.get(text, "")]
        assert row["nominal"] == pytest.approx(self.truth(text, a, b), abs=0.01)
        self.rest()
        mean = self.tab.get_by_test_id("stMetricValue").first.inner_text()
        assert float(mean.split()[0]) == pytest.approx(row["mean"], rel=1e-4)

    def calibration(self):
        text, value, noise, ranges = self.evidence()
        if self.calibrated != self.evidence():
            earlier = (saved := self.saved("calibration", "latest")) and saved.made_from
            press(self.tab, "Find the inputs")
            self.wait_for_job(lambda: (now := self.saved("calibration", "latest")) and now.made_from != earlier)
            self.calibrated = self.evidence()
        table = download(self.tab)
        assert (table[f"measured: {text} (K)"][0], table[f"noise: {text} (K)"][0]) == (value, noise)
        assert list(zip(table["range from"], table["range to"], strict=True)) == list(ranges.values())
        samples = self.saved("calibration", "latest").value.samples
        assert all(samples[name].between(*ends).all() for name, ends in ranges.items())
        assert self.truth(text, samples["a"], samples["b"]).median() == pytest.approx(value, abs=noise)
        assert table["median"].tolist() == pytest.approx(samples.median().tolist(), abs=0.02)

    def validate(self):
        if self.validated != (folds := self.own["Folds", 0]):
            press(self.tab, "Validate")
            self.wait_for_job(lambda: self.saved("validation", "folds").value.fold_count == int(folds))
            self.validated = folds
        table = download(self.tab)
        assert set(table["scored on"]) == {f"9 fine runs, held out in {folds} folds"}
        assert table["rmse"].tolist() == pytest.approx(self.saved("validation", "folds").value.table["rmse"].tolist())
        error = table.set_index(["output", "method"])["rmse"]["F", self.emulator.method]
        shown = self.tab.get_by_test_id("stMetricValue").first.inner_text()
        assert float(shown.split()[0]) == pytest.approx(error, rel=0.01)

    def next_runs(self):
        table, sheet = download(self.tab), self.advice().sheet
        for name in ("a", "b"):
            assert table[name].tolist() == pytest.approx(sheet[name].tolist())
        assert table["level"].tolist() == sheet["level"].tolist()


@pytest.mark.parametrize("seed", list(map(int, SEEDS.split(","))))
def test_the_screen_the_saved_problem_and_the_files_agree_at_every_step(dashboard, plate, seed):
    walk = Walk(dashboard, ff.fit(plate, "lar"), seed)
    for _ in range(int(STEPS)):
        walk.step()
