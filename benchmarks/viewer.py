"""The viewer's frame rate while a slider moves, and the size of a report.

A map is set beside an empty animation in the same page. A part, in the dashboard, is set beside luma.gl turning the
same surface with fixed data. Run with `python -m benchmarks.viewer [maps|parts|reports]`. It needs Chromium on PATH.
"""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright
from scipy.stats import qmc

import finefield as ff
from benchmarks import transient
from benchmarks.common import table
from finefield.io.project import Project
from finefield.report import Opening, render
from finefield.report.document import live, page
from finefield.report.library import library_path
from finefield.report.parts import part
from tests.servers import Server

SHAPES = {"5,000, plane": (100, 50), "250,000, plane": (500, 500)}
PARTS = {"surface": (224, 224), "solid": (161, 150, 5)}  # each has just over 50,000 nodes on its surface
METHODS = ("auto", "feature-sc", "rna")
SECONDS, REPEATS = 1.0, 3
PART_SECONDS, PART_REPEATS = 2.0, 5

# A moving slider gets a new value on every frame, and only frames in which the picture was painted are counted.
_ANIMATE = """([seconds, moving]) => new Promise((resolve) => {
    const roots = [document, ...[...document.querySelectorAll("*")].flatMap((each) => each.shadowRoot ?? [])];
    const find = (selector) => roots.map((root) => root.querySelector(selector)).find(Boolean);
    const [slider, context] = [find(".ff-input [type=range]"), find(".ff-prediction canvas").getContext("2d")];
    let frames = 0, painted = 0, start;
    for (const name of ["putImageData", "drawImage"]) context[name] = (...given) => {
        painted++;
        CanvasRenderingContext2D.prototype[name].apply(context, given);
    };
    const step = () => {
        start ??= performance.now();
        if (performance.now() - start >= 1000 * seconds && frames >= 10) {
            const copy = document.createElement("canvas").getContext("2d"); // reading a pixel waits for the last frame
            copy.drawImage(context.canvas, 0, 0);
            copy.getImageData(0, 0, 1, 1);
            return resolve([moving ? painted : frames, (performance.now() - start) / 1000]);
        }
        frames++;
        if (moving) {
            slider.value = 0.5 + 0.4 * Math.sin(frames / 9);
            slider.dispatchEvent(new Event("input"));
        }
        requestAnimationFrame(step);
    };
    requestAnimationFrame(step);
})"""

_EVERY_VALUE = """() => {
    const { state, beliefs, field: { output } } = document.getElementById("ff-live").viewer;
    const [belief, length] = [beliefs.about(output, state.design), output.count * (output.time?.nodes.length ?? 1)];
    return [output.name, state.design, [...output.order.points], Array.from({ length }, (_, i) => belief.at(i))];
}"""

# The least that the library can do: one lit, coloured surface whose buffers never change.
_TURNING = """async ([places, faces, width, height]) => {
    const canvas = document.body.appendChild(Object.assign(document.createElement("canvas"), { width, height }));
    const device = await new Promise((resolve) => {
        let given;
        const onLoad = () => setTimeout(() => (made.finalize(), resolve(given)));
        const made = new deck.Deck({ canvas, width, height, onDeviceInitialized: (own) => (given = own), onLoad });
    });
    const turn = device.createBuffer({ byteLength: 16, usage: luma.Buffer.UNIFORM | luma.Buffer.COPY_DST });
    const model = new luma.Model(device, {
        vs: `#version 300 es
            uniform turn { vec2 way; }; in vec3 place; out vec3 shade;
            void main() {
                vec2 turned = mat2(way.x, way.y, -way.y, way.x) * place.xy;
                gl_Position = vec4(turned.x * ${(height / width).toFixed(3)}, place.z + 0.3 * turned.y, turned.y, 1.0);
                shade = 0.5 + 0.5 * place;
            }`,
        fs: `#version 300 es
            precision highp float; in vec3 shade; out vec4 colour; void main() { colour = vec4(shade, 1.0); }`,
        bufferLayout: [{ name: "place", format: "float32x3" }],
        attributes: { place: device.createBuffer({ data: new Float32Array(places) }) },
        indexBuffer: device.createBuffer({ data: new Uint32Array(faces), usage: luma.Buffer.INDEX }),
        vertexCount: faces.length,
        bindings: { turn },
        parameters: { depthWriteEnabled: true, depthCompare: "less" },
    });
    window.turning = async (seconds) => {
        const start = performance.now();
        let frames = 0;
        for (; performance.now() - start < 1000 * seconds || frames < 10; frames++) {
            const angle = 0.4 * Math.sin(frames / 9);
            turn.write(new Float32Array([Math.cos(angle), Math.sin(angle)]));
            const pass = device.beginRenderPass({ clearColor: [0, 0, 0, 0], clearDepth: 1 });
            model.draw(pass);
            pass.end();
            await new Promise(requestAnimationFrame);
        }
        device.gl.readPixels(0, 0, 1, 1, device.gl.RGBA, device.gl.UNSIGNED_BYTE, new Uint8Array(4));
        return [frames, (performance.now() - start) / 1000];
    };
}"""


def study_on(shape: tuple[int, ...]) -> ff.Study:
    """A travelling bump, which no small basis holds: 80 coarse and 40 fine runs of four inputs.

    It dips below zero, or its logarithm would be learned, and four vectors hold that.
    """
    x = qmc.Sobol(4, seed=0).random(128)[:80]

    def level(designs: np.ndarray, counts: tuple[int, ...], width: float) -> tuple[np.ndarray, np.ndarray]:
        points = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), axis=-1)
        points = points.reshape(-1, len(counts)) * [8, *[1] * (len(counts) - 1)]
        across, up = points[:, 0] / 8, points[:, -1]
        runs = [(1 + c) * np.exp(-((across - a) ** 2 + (up - b) ** 2) / (width + d / 10)) for a, b, c, d in designs]
        return np.array(runs) - 0.1, points

    (coarse, few), (fine, many) = level(x, (12,) * len(shape), 0.06), level(x[:40], shape, 0.05)
    return ff.Study.from_arrays([x, x[:40]], {"T": [coarse, fine]}, {"T": [few, many]})


def part_on(counts: tuple[int, ...]) -> ff.Study:
    """A twisted plate with a travelling dent and a travelling peak: 40 runs of four inputs."""
    x = qmc.Sobol(4, seed=0).random(64)[:40]
    box = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), axis=-1).reshape(
        -1, len(counts)
    )
    cells, along, span = ff.Mesh.of(box).simplices, box[:, 0] - 0.5, box[:, 1]
    across = box[:, 2] - 0.5 if len(counts) == 3 else 0
    meshes, runs = [], []
    for a, b, c, d in x:
        spot = np.exp(-((box[:, 0] - a) ** 2 + (span - b) ** 2) / 0.1)
        turned = (40 * along + 1j * (4 * (1 + c) * across + 12 * along**2 + 3 * spot)) * np.exp(0.7j * a * span)
        meshes.append(ff.Mesh.of(np.column_stack([turned.real, turned.imag, (50 + 10 * d) * span]), cells=cells))
        runs.append(1 + (1 + c) * spot * (1 + across**2))
    return ff.Study.from_arrays([x], {"S": [runs]}, {"S": [meshes]})


def timed(tab: Page, animate: Callable[[], list[float]]) -> tuple[float, float]:
    """Frames a second, and milliseconds of the page's own thread for one frame."""
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    before, (frames, seconds) = busy(), animate()
    cost = 1000 * (busy() - before) / max(frames, 1)
    session.detach()
    return frames / seconds, cost


def dragged(tab: Page, seconds: float, moving: bool = True) -> tuple[float, float]:
    return timed(tab, lambda: tab.evaluate(_ANIMATE, [seconds, moving]))


def maps(browser: Browser, folder: Path) -> None:
    rows, tab, file = [], browser.new_page(viewport={"width": 1280, "height": 900}), folder / "viewer.html"
    for name, shape in SHAPES.items():
        study = study_on(shape)
        for method in METHODS:
            emulator = ff.fit(study, method)
            file.write_text(page("Viewer", live(emulator, Opening(quantities=[]))), "utf-8")
            tab.goto(file.as_uri(), timeout=300_000)
            if "For live sliders" in tab.inner_text("body"):
                rows.append([name, method, "too large for the browser", "", "", "", ""])
                continue
            thinned = re.search(r"Drawn from ([\d,]+)", tab.locator(".ff-field").inner_text())
            trials = np.array([[dragged(tab, SECONDS, moving) for moving in (False, True)] for _ in range(REPEATS)])
            (empty, moving), cost = trials[:, :, 0].max(axis=0), trials[:, 1, 1].min()
            model = emulator.models["T"]
            basis = f"{len(model.vectors)} vectors" if hasattr(model, "vectors") else "lined up"
            basis += f", drawn from {thinned[1]} points" if thinned else ""
            rows.append([name, method, basis, f"{empty:.0f}", f"{moving:.0f}", f"{moving / empty:.2f}", f"{cost:.0f}"])
    header = ["Points", "Method", "Model", "Empty, frames/s", "Dragging, frames/s", "Ratio", "ms a frame"]
    table("Frame rate of a map", header, rows)


def turning_tab(browser: Browser, mesh: ff.Mesh, size: dict[str, float]) -> tuple[Page, int]:
    """A page in which `turning(seconds)` turns the mesh's surface, and that surface's number of nodes."""
    drawn, tab = part(mesh, len(mesh), (0, 1, 2)).description, browser.new_page(viewport={"width": 1280, "height": 900})
    places = drawn["places"].reshape(-1, 3)[drawn["vertices"]]
    places = 1.6 * (places - places.max(axis=0) / 2) / places.max()
    tab.add_script_tag(path=library_path())
    tab.evaluate(_TURNING, [places.ravel().tolist(), drawn["faces"].tolist(), size["width"], size["height"]])
    return tab, drawn["outer"]


def parts(browser: Browser, folder: Path) -> None:
    """The two are timed by turns, and each figure is the median."""
    rows = []
    with Server(folder) as server:
        for name, counts in PARTS.items():
            if not (file := folder / f"{name}.h5").exists():
                ff.save(ff.fit(part_on(counts), "fine-only"), file)
            tab = browser.new_page(viewport={"width": 1280, "height": 900})
            tab.set_default_timeout(600_000)
            tab.context.request.get(server.link)
            tab.goto(f"{server.url}/explore?project={name}")
            picture = tab.locator(".ff-prediction canvas[aria-busy=false]")
            picture.wait_for()
            tab.locator("[data-test-script-state=notRunning]").wait_for()
            assert "Drawn from" not in tab.locator(".ff-field").inner_text(), "every point must be in use"
            other, outer = turning_tab(browser, mesh := ff.load(file).study.mesh("S"), picture.bounding_box())
            for cut in ("None", "x")[: len(counts) - 1]:
                tab.get_by_role("group", name="Cut across").get_by_role("button", name=cut).click()
                tab.wait_for_timeout(2000)
                tab.locator("[data-test-script-state=notRunning]").wait_for()
                turned = partial(other.evaluate, "seconds => turning(seconds)", PART_SECONDS)
                trials = np.array([[*timed(other, turned), *dragged(tab, PART_SECONDS)] for _ in range(PART_REPEATS)])
                (turning, _, moving, cost), ratio = np.median(trials, axis=0), np.median(trials[:, 2] / trials[:, 0])
                label = name + ", cut open" * (cut != "None")
                figures = [f"{turning:.1f}", f"{moving:.1f}", f"{ratio:.2f}", f"{cost:.0f}"]
                rows.append([label, f"{outer:,}", f"{len(mesh):,}", *figures])
            tab.close()
            other.close()
    header = ["Part", "Surface nodes", "Nodes", "Turning, frames/s", "Dragging, frames/s", "Ratio", "ms a frame"]
    table("Frame rate of a part", header, rows)


def wandering(steps: int) -> ff.Study:
    """A warm patch that crosses the transient's block, which no small basis holds: 80 runs of four inputs."""
    x, times = qmc.Sobol(4, seed=0).random(128)[:80], np.linspace(0, 1, steps)[:, None]
    mesh = transient.solve(np.ones(3), transient.NODES["fine"], 2)[0]
    along, across, up = mesh.p / np.array(transient.SIZE)[:, None]
    gaps = [(along - times * (0.5 + a)) ** 2 + (across - b) ** 2 + (up - c * times) ** 2 for a, b, c, _ in x]
    runs = [300 + 50 * np.exp(-gap / (0.2 + 0.2 * d)) for gap, d in zip(gaps, x[:, 3], strict=True)]
    points = [ff.Mesh.of(mesh.p.T, cells=mesh.t.T)]
    return ff.Study.from_arrays([x], {"T": [runs]}, {"T": points}, times={"T": [times[:, 0]]})


def reports(browser: Browser, folder: Path) -> None:
    """The rounding's error is found in the browser, at every point and step of the design that the report opens on."""
    studies = {f"Transient, {steps} steps": (partial(transient.study, steps), "auto") for steps in (12, 100)}
    studies |= {f"Warm patch, {steps} steps": (partial(wandering, steps), "fine-only") for steps in (12, 100)}
    rows, tab, file = [], browser.new_page(), folder / "report.html"
    for name, (study, method) in (studies | {"Blade": (partial(ff.example, "blade"), "auto")}).items():
        emulator = ff.fit(study(), method)
        file.write_text(text := render(Project().with_emulator(emulator)), "utf-8")
        tab.goto(file.as_uri(), timeout=300_000)
        tab.locator(".ff-field").wait_for(timeout=300_000)
        field, design, points, shown = tab.evaluate(_EVERY_VALUE)
        means, highs = np.array([[each["mean"], each["high"]] for each in shown]).T
        predicted = emulator.predict([design])[field]
        pair = predicted.mean, predicted.interval()[1]
        mean, high = (each.reshape(-1, len(points))[:, points].ravel() for each in pair)
        shares = np.quantile(np.abs(means - mean)[high > mean] / (high - mean)[high > mean], [0.5, 0.99])
        shares = [*shares, (np.abs(means - mean) / (highs - means)).max()]
        sizes = [f"{len(each) / 1e6:.1f}" for each in (re.findall('id="ff-scene">([^<]*)', text)[0], text)]
        rows.append([name, predicted.latent.mean.shape[1], *sizes, *(f"{each:.1%}" for each in shares)])
    header = ["Study", "Basis vectors", "Model (MB)", "Report (MB)", "Rounding, median", "99th percentile"]
    header += ["Worst, of the interval shown"]
    table("Size of a report, and its rounding as a share of half the 95% interval", header, rows)


def main(names: Sequence[str] = ()) -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for measure in maps, parts, reports:
            if not names or measure.__name__ in names:
                measure(browser, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
