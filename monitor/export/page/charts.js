// Plots. Each takes plain lists and gives an element. Users' text only ever becomes text nodes.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const number = (value) =>
  value == null ? "undefined" : (Math.abs(value) < 1e4 ? plain : compact).format(value);
const utc = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
const MOST_CURVES = 8;
const MOST_CLASSES = 12;

// A plot needs its width, so it is drawn once its box is laid out, and follows the box after.
const plots = new Map();
const boxes = new ResizeObserver((changes) => {
  for (const { target, contentRect } of changes) {
    const { width, height } = contentRect;
    const plot = plots.get(target);
    plot.drawn?.setSize({ width, height });
    plot.drawn ??= new uPlot({ ...plot.options, width, height }, plot.data, target);
  }
});

function discardPlots() {
  boxes.disconnect();
  for (const plot of plots.values()) plot.drawn?.destroy();
  plots.clear();
}

function axis(more) {
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return {
    stroke: colour("faint"),
    font,
    labelFont: font,
    labelSize: 16,
    size: 26,
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    values: (_, ticks) => ticks.map(number),
    ...more,
  };
}

function plot(className, options, data, describePoint) {
  const readout = element("div", "readout");
  const box = element("div", `plot ${className}`, readout);
  const show = ({ cursor }) => {
    readout.textContent = cursor.idx == null || !describePoint ? "" : describePoint(cursor.idx);
  };
  const shared = {
    legend: { show: false },
    padding: [10, 20, 0, 0],
    cursor: { show: Boolean(describePoint), y: false, drag: { x: false }, points: { show: false } },
    hooks: { setCursor: [show] },
  };
  plots.set(box, { options: { ...shared, ...options }, data });
  boxes.observe(box);
  return box;
}

function timeTicks(_, ticks, __, ___, step) {
  const [from, to] = step >= 86400 ? [5, 10] : step >= 60 ? [11, 16] : [11, 19];
  return ticks.map((tick) => (tick % 86400 ? utc(tick).slice(from, to) : utc(tick).slice(5, 10)));
}

function trendPlot({ times, values, lower, upper }, tone) {
  const edge = { stroke: "transparent", points: { show: false } };
  const line = colour(tone);
  const options = {
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    series: [{}, edge, edge, { stroke: line, width: 2, points: { show: true, size: 4, fill: line } }],
    bands: [{ series: [1, 2], fill: `${line}2a` }],
    scales: { x: { range: (_, min, max) => (min < max ? [min, max] : [min - 60, max + 60]) } },
    axes: [
      axis({ values: timeTicks, space: 56, grid: { show: false } }),
      axis({ size: 42, space: 20 }),
    ],
  };
  const describe = (i) => {
    const interval = lower[i] == null ? "" : ` (${number(lower[i])} to ${number(upper[i])})`;
    return `${utc(times[i])}: ${number(values[i])}${interval}`;
  };
  // A period that has only just begun has few pairs, and would draw a spike.
  const young = times.at(-1) - times.at(-2) < (times.at(-2) - times.at(-3)) / 3;
  const data = [times, upper, lower, values].map((list) => (young ? list.slice(0, -1) : list));
  return plot("trend", options, data, describe);
}

// Curves on the unit square. Each has its own x values, which may repeat.
function curvePlot(curves, xLabel, yLabel, { diagonal = false, dots = false } = {}) {
  const named = Object.entries(curves).slice(0, MOST_CURVES);
  const paths = ({ series, data, valToPos }, index) => {
    const stroke = new Path2D();
    const [xs, ys] = data[index];
    xs.forEach((x, i) => {
      const at = [valToPos(x, "x", true), valToPos(ys[i], "y", true)];
      stroke.lineTo(...at);
      if (series[index].dots) stroke.arc(...at, 2 * devicePixelRatio, 0, 2 * Math.PI);
      stroke.moveTo(...at);
    });
    return { stroke };
  };
  const line = (more) => ({ paths, facets: [{ scale: "x" }, { scale: "y" }], ...more });
  const chance = diagonal ? [[[0, 1], [0, 1]]] : [];
  const unit = { time: false, range: [0, 1] };
  const options = {
    mode: 2,
    scales: { x: unit, y: unit },
    series: [
      {},
      ...chance.map(() => line({ stroke: colour("faint"), dash: [4, 4] })),
      ...named.map((_, i) => line({ stroke: colour(`series-${i}`), width: 2, dots })),
    ],
    axes: [axis({ label: xLabel }), axis({ label: yLabel, size: 34 })],
  };
  const box = plot("curve", options, [null, ...chance, ...named.map(([, { x, y }]) => [x, y])]);
  if (named.length < 2) return box;
  const keys = named.map(([name], i) => element("span", `key key-${i}`, name));
  const hidden = Object.keys(curves).length - named.length;
  return element("div", "", box, element("p", "keys", ...keys, hidden && `${hidden} not shown`));
}

function histogramPlot({ edges, counts }) {
  const paths = uPlot.paths.bars({ size: [0.9] });
  const options = {
    scales: {
      x: { time: false, range: [edges[0], edges.at(-1)] },
      y: { range: (_, __, max) => [0, max * 1.05 || 1] },
    },
    series: [{}, { paths, width: 0, fill: colour("series-0"), points: { show: false } }],
    axes: [axis({ label: "Prediction minus label" }), axis({ label: "Pairs", size: 46 })],
  };
  const middles = counts.map((_, i) => (edges[i] + edges[i + 1]) / 2);
  const describe = (i) => `${number(edges[i])} to ${number(edges[i + 1])}: ${number(counts[i])}`;
  return plot("curve", options, [middles, counts], describe);
}

// Shaded by the share of each actual class, so that a rare class shows as well as a common one.
function heatMap({ classes, counts }) {
  const totals = counts.map((row) => row.reduce((a, b) => a + b, 0));
  const commonest = [...classes.keys()].sort((a, b) => totals[b] - totals[a]);
  const shown = commonest.slice(0, MOST_CLASSES).sort((a, b) => a - b);
  const heading = (i) => Object.assign(element("th", "", classes[i]), { title: classes[i] });
  const square = (actual, predicted) => {
    const share = counts[actual][predicted] / totals[actual] || 0;
    const made = element("td", share > 0.6 ? "strong" : "", number(counts[actual][predicted]));
    made.style.setProperty("--share", `${100 * share}%`);
    made.title = `${(100 * share).toFixed(1)}% of ${classes[actual]}`;
    return made;
  };
  const rows = shown.map((i) => element("tr", "", heading(i), ...shown.map((j) => square(i, j))));
  const header = element("tr", "", element("th"), ...shown.map(heading));
  const cut = shown.length < classes.length ? ` The commonest ${shown.length} classes.` : "";
  return element(
    "div",
    "scroll",
    element("table", "heat", header, ...rows),
    element("p", "keys", `Rows are actual, columns predicted.${cut}`),
  );
}
