"""The viewer's frame rate while a slider moves, beside an empty animation in the same page.

Run with `python -m benchmarks.viewer`. It needs Chromium on PATH.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright
from scipy.stats import qmc

import finefield as ff
from benchmarks.common import table
from finefield.report.document import live, page

SHAPES = {"5,000, plane": (100, 50), "250,000, plane": (500, 500), "250,000, volume": (100, 50, 50)}
METHODS = ("auto", "feature-sc", "rna")
SECONDS, REPEATS = 1.0, 3

# A moving slider gets a new value on every frame, and only frames in which the map was painted are counted.
_ANIMATE = """([seconds, moving]) => new Promise((resolve) => {
    const slider = document.querySelector(".ff-input [type=range]");
    const context = document.querySelector(".ff-prediction canvas").getContext("2d");
    let frames = 0, painted = 0, start;
    context.putImageData = (...given) => {
        painted++;
        CanvasRenderingContext2D.prototype.putImageData.apply(context, given);
    };
    const step = (now) => {
        start ??= now;
        if (now - start >= 1000 * seconds) return resolve([moving ? painted : frames, (now - start) / 1000]);
        frames++;
        if (moving) {
            slider.value = 0.5 + 0.4 * Math.sin(frames / 9);
            slider.dispatchEvent(new Event("input"));
        }
        requestAnimationFrame(step);
    };
    requestAnimationFrame(step);
})"""


def study_on(shape: tuple[int, ...]) -> ff.Study:
    """A travelling bump, which no small basis holds: 80 coarse and 40 fine runs of four inputs."""
    x = qmc.Sobol(4, seed=0).random(128)[:80]

    def level(designs: np.ndarray, counts: tuple[int, ...], width: float) -> tuple[np.ndarray, np.ndarray]:
        points = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), axis=-1)
        points = points.reshape(-1, len(counts)) * [8, *[1] * (len(counts) - 1)]
        across, up = points[:, 0] / 8, points[:, -1]
        runs = [(1 + c) * np.exp(-((across - a) ** 2 + (up - b) ** 2) / (width + d / 10)) for a, b, c, d in designs]
        return np.array(runs), points

    (coarse, few), (fine, many) = level(x, (12,) * len(shape), 0.06), level(x[:40], shape, 0.05)
    return ff.Study.from_arrays([x, x[:40]], {"T": [coarse, fine]}, {"T": [few, many]})


def frame_rate(tab: Page, moving: bool) -> tuple[float, float]:
    """The best frames a second, and the least milliseconds of the page's own thread for one frame."""
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    rates, costs = [], []
    for _ in range(REPEATS):
        before = busy()
        frames, seconds = tab.evaluate(_ANIMATE, [SECONDS, moving])
        rates.append(frames / seconds)
        costs.append(1000 * (busy() - before) / max(frames, 1))
    session.detach()
    return max(rates), min(costs)


def main() -> None:
    rows = []
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, file = browser.new_page(viewport={"width": 1280, "height": 900}), Path(folder) / "viewer.html"
        for name, shape in SHAPES.items():
            study = study_on(shape)
            for method in METHODS:
                emulator = ff.fit(study, method)
                file.write_text(page("Viewer", live(emulator)), "utf-8")
                tab.goto(file.as_uri(), timeout=300_000)
                assert "Drawn from" not in tab.locator(".ff-field").inner_text(), "every point must be in use"
                (empty, _), (moving, cost) = frame_rate(tab, False), frame_rate(tab, True)
                rank = len(emulator.models["T"].vectors)
                rows.append(
                    [name, method, rank, f"{empty:.0f}", f"{moving:.0f}", f"{moving / empty:.2f}", f"{cost:.0f}"]
                )
    header = ["Points", "Method", "Basis vectors", "Empty, frames/s", "Dragging, frames/s", "Ratio", "ms a frame"]
    table("Frame rate of the viewer", header, rows)


if __name__ == "__main__":
    main()
