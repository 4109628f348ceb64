"use strict";
// Draws each <canvas data-kind data-chart> with Chart.js. What to draw was decided in Python.

const AXES = ["iteration", "dollars", "hours"]; // in the order of a place's fields
// What the reader has chosen. It outlives the charts, which are drawn afresh on each change.
const choices = { axis: "iteration", hidden: new Set() };

const tone = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const figure = (value) => String(Number(value.toPrecision(7)));
const along = (place) => place[AXES.indexOf(choices.axis)];

function frame(name, [min, max, log], x) {
  const axis = (title) => ({
    title: { display: true, text: title, color: tone("muted") },
    grid: { color: tone("line"), drawTicks: false },
    border: { display: false },
    ticks: { color: tone("muted"), padding: 8, maxRotation: 0, includeBounds: false, maxTicksLimit: 12, callback: figure },
  });
  const scales = { x: { ...axis(x.title), type: "linear" }, y: { ...axis(name), min, max } };
  scales.y.type = log ? "logarithmic" : "linear";
  // A log axis would also label its ends, which are no round numbers.
  if (log) scales.y.afterBuildTicks = (y) => (y.ticks = y.ticks.filter(({ value }) => /^[125]\.000e/.test(value.toExponential(3))));
  scales.x.grid.display = false;
  Object.assign(scales.x.ticks, x.ticks);
  return {
    scales,
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "nearest", intersect: false },
    plugins: {
      legend: {
        align: "start",
        labels: {
          color: tone("muted"), usePointStyle: true, boxWidth: 7, boxHeight: 7, padding: 14,
          filter: (item, data) => data.datasets[item.datasetIndex].inLegend,
        },
        onClick(_, item, { chart }) {
          if (!choices.hidden.delete(item.text)) choices.hidden.add(item.text);
          chart.data.datasets.forEach((set) => (set.hidden = choices.hidden.has(set.label)));
          chart.update();
        },
      },
      tooltip: { displayColors: false, callbacks: { title: () => "", label: describe } },
    },
  };
}

function describe({ raw, dataset }) {
  return raw.words ? raw.words.split("\n") : `${dataset.label}: ${figure(raw.y)}`;
}

function runFrame(data) {
  const last = Math.max(...(data.lines ?? [data]).map(({ best }) => along(best.at(-1)[0])));
  const ticks = {
    iteration: { precision: 0, callback: (value) => (value < 0 ? "" : value) },
    dollars: { callback: (value) => `$${figure(value)}` },
    hours: { callback: (hours) => (last > 2 ? `${figure(hours)}h` : clock(hours * 3600)), stepSize: clockStep(last) },
  }[choices.axis];
  const options = frame(data.metric, data.scale, { title: choices.axis === "hours" ? "time" : choices.axis, ticks });
  Object.assign(options.scales.x, { min: choices.axis === "iteration" ? -1 : 0, max: last || undefined });
  options.layout = { padding: { right: 10 } };
  return options;
}

function clock(seconds) {
  const whole = Math.round(seconds);
  return [whole >= 60 && `${Math.floor(whole / 60)}m`, whole % 60 && `${whole % 60}s`].filter(Boolean).join("") || "0";
}

function clockStep(hours) {
  const seconds = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1200].find((step) => step * 6 >= hours * 3600);
  return seconds && seconds / 3600;
}

function staircase(label, best, colour, shift = (value) => value) {
  const data = best.map(([place, value]) => ({ x: along(place), y: shift(value) }));
  return { type: "line", label, data, stepped: "before", borderColor: colour, backgroundColor: colour, borderWidth: 2, pointRadius: 0, order: 2 };
}

// Each label takes the first free place that is off the best line. Labels come largest gain first.
// exports/svg.py does the same for a fixed size; here it depends on the window, the font, the axis and what is hidden.
function keepLabels({ labels, points, sign }) {
  return {
    id: "keepLabels",
    afterDatasetsDraw({ ctx, scales, chartArea }) {
      const dots = points.map(([place, value]) => {
        const x = scales.x.getPixelForValue(along(place));
        return { x, end: x, y: scales.y.getPixelForValue(value), reach: 9 };
      });
      const taken = [...dots];
      const isFree = ({ x, end, y }) =>
        x >= chartArea.left && end <= chartArea.right &&
        !taken.some((other) => Math.abs(other.y - y) < other.reach && x < other.end + 5 && other.x < end + 5);
      ctx.save();
      Object.assign(ctx, { font: `11px ${Chart.defaults.font.family}`, fillStyle: tone("text"), textBaseline: "middle" });
      for (const [index, text] of labels.filter(([index]) => !choices.hidden.has(points[index][2]))) {
        const beside = (words, before) => {
          const { width } = ctx.measureText(words);
          const x = dots[index].x + (before ? 4 - width : 6);
          return { words, x, end: x + width, y: dots[index].y + (before ? -13 : 13) * sign, reach: 13 };
        };
        const label = [beside(text, true), beside(text, false), beside(text.split(" ")[0], true)].find(isFree);
        if (!label) continue;
        taken.push(label);
        ctx.fillText(label.words, label.x, label.y);
      }
      ctx.restore();
    },
  };
}

function progress(data) {
  const [low, high] = data.scale;
  const clamp = (value) => Math.min(high, Math.max(low, value));
  const bad = tone("bad");
  const crowded = data.points.length > 300;
  const size = crowded ? 2 : 3.5;
  const datasets = Object.entries(data.colours).map(([group, colour]) => {
    const points = data.points.filter((point) => point[2] === group).map(([place, value, , iteration, kept, words]) => ({
      x: along(place), y: clamp(value ?? -data.sign * Infinity), value, iteration, kept, words,
    }));
    const each = (style) => points.map(style);
    return {
      label: group, data: points, inLegend: points.length > 0, clip: false, order: 1, colour,
      pointStyle: each(({ value, y }) => (value === null ? "crossRot" : value === y ? "circle" : "triangle")),
      pointRotation: each(({ value }) => (value !== null && value < low ? 180 : 0)),
      pointRadius: each(({ kept, value, y }) => (kept || value !== y ? size + 1.5 : size)),
      pointHoverRadius: size + 3,
      pointBorderWidth: 1.4,
      pointBorderColor: each(({ value, kept }) => (value === null ? bad : colour) + (crowded && !kept ? "70" : "")),
      pointBackgroundColor: each(({ kept, iteration }) => (kept || iteration === null ? colour : `${colour}1a`)),
    };
  });
  datasets.push({ ...staircase("best so far", data.best, tone("good")), inLegend: true, pointStyle: "line", order: crowded ? 0 : 2 });
  for (const side of data.band ? [1, -1] : []) {
    const edge = staircase("noise", data.best, `${tone("good")}22`, (value) => clamp(value + side * data.band));
    datasets.push({ ...edge, borderWidth: 0, pointStyle: "rect", inLegend: side > 0, fill: side > 0 && "+1" });
  }

  const options = runFrame(data);
  options.interaction = { mode: "evaluation" };
  options.plugins.legend.labels.generateLabels = (chart) =>
    Chart.defaults.plugins.legend.labels.generateLabels(chart).map((item) => {
      const { colour } = datasets[item.datasetIndex];
      return colour ? { ...item, pointStyle: "circle", fillStyle: colour, strokeStyle: colour } : item;
    });
  const iterationAt = ([hit]) => (hit ? datasets[hit.datasetIndex].data[hit.index].iteration : null);
  options.onHover = (_, hits, { canvas }) => (canvas.style.cursor = iterationAt(hits) === null ? "" : "pointer");
  options.onClick = (_, hits) => iterationAt(hits) !== null && reveal(`iteration-${iterationAt(hits)}`);
  return { type: "scatter", data: { datasets }, options, plugins: [keepLabels(data)] };
}

// The nearest evaluation within reach of the pointer. The corners of the best line lie under points, and never count.
Chart.Interaction.modes.evaluation = (chart, { x, y }) => {
  let hits = [], nearest = 16;
  for (const { data, index: datasetIndex, type } of chart.getSortedVisibleDatasetMetas()) {
    for (const [index, element] of type === "scatter" ? data.entries() : []) {
      const distance = Math.hypot(element.x - x, element.y - y);
      if (distance < nearest) [hits, nearest] = [[{ element, datasetIndex, index }], distance];
    }
  }
  return hits;
};

function curves({ name, across, lines, scale }) {
  const datasets = lines.map(({ label, tone: shade, points }) => ({
    label, data: points.map(([x, y]) => ({ x, y })), inLegend: shade !== "faint" && lines.length > 1, pointRadius: 0,
    borderColor: tone(shade), backgroundColor: tone(shade), borderWidth: shade === "faint" ? 1 : 2,
  }));
  const options = frame(name, scale, { title: across });
  Object.assign(options.scales.x, { min: 0, max: Math.max(...lines.map(({ points }) => points.at(-1)[0])) });
  return { type: "line", data: { datasets }, options };
}

function comparison(data) {
  const datasets = data.lines.map(({ label, colour, best }, index) => ({
    ...staircase(label, best, colour), inLegend: data.lines.findIndex((line) => line.label === label) === index,
  }));
  return { type: "line", data: { datasets }, options: runFrame(data) };
}

function draw(canvas) {
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.getChart(canvas)?.destroy();
  const config = { progress, curves, comparison }[canvas.dataset.kind](JSON.parse(canvas.dataset.chart));
  config.data.datasets.forEach((set) => (set.hidden = choices.hidden.has(set.label)));
  new Chart(canvas, config);
}
