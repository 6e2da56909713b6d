// Draws the report's Plotly figures, in the page's own text colour and font.

import { runEmbedded } from "./unpack.js";

function drawCharts() {
  const { color, fontFamily } = getComputedStyle(document.body);
  const config = {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtonsToRemove: ["sendChartToCloud"],
  };
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    Plotly.newPlot(chart, data, { ...layout, font: { color, family: fontFamily } }, config);
  }
}

await runEmbedded("ff-plotly");
drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
