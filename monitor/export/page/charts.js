// Plots. Each takes plain lists and gives a box with a `chart`, which `drawPlots` draws.

const MOST_CURVES = 8;
const MOST_CLASSES = 12;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;

// Four digits, and more just below 1, where the distance from 1 is what matters.
function number(value) {
  if (value == null) return "undefined";
  const size = Math.abs(value);
  const nines = size > 0.999 && size < 1 - 1e-9 ? 1 - Math.floor(Math.log10(1 - size)) : 0;
  const digits = Math.max(4, nines, Math.min(Math.ceil(Math.log10(size)), 12));
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

// As many digits as tell the ticks apart.
function tickLabels(_, ticks) {
  const step = Math.abs(ticks[1] - ticks[0]) || 1;
  const notation = step >= 1000 ? "compact" : step < 1e-6 ? "scientific" : "standard";
  const { format } = new Intl.NumberFormat("en", { maximumSignificantDigits: 9, notation });
  return ticks.map((tick) => format(tick || 0));
}

function timeTicks(_, ticks, __, ___, step) {
  const [from, to] = step >= 28 * 86400 ? [0, 7] : step >= 60 ? [11, 16] : [11, 19];
  const daily = (tick) => step < 28 * 86400 && tick % 86400 === 0;
  return ticks.map((tick) => (daily(tick) ? utc(tick).slice(5, 10) : utc(tick).slice(from, to)));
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
    values: tickLabels,
    ...more,
  };
}

// As wide as its longest label, so that none loses its sign.
const widest = (_, labels) => 12 + 7 * Math.max(3, ...(labels ?? []).map((text) => text.length));
const sideAxis = (more) => axis({ size: widest, ...more });

// `points` are what the pointer can read, as [x, y, text]. `source` is all that the plot is made from.
function plot(className, source, options, data, points, { byX = true } = {}) {
  const box = element("div", `plot ${className}`, element("div", "readout"), element("div", "dot"));
  const shared = { legend: { show: false }, cursor: { show: false }, padding: [16, 26, 0, 0] };
  const version = JSON.stringify([source, colour("card")]);
  box.chart = { version, options: { ...shared, ...options }, data, points, byX };
  return box;
}

// A plot is drawn again only when its numbers, width or colours have changed.
const drawnPlots = new Set();
function drawPlots() {
  for (const box of drawnPlots) {
    if (box.isConnected) continue;
    box.drawn.destroy();
    drawnPlots.delete(box);
  }
  const sized = [...document.querySelectorAll(".plot")].map((box) => [box, box.clientWidth, box.clientHeight]);
  for (const [box, width, height] of sized) {
    if (box.version === box.chart.version && box.drawn.width === width) continue;
    box.drawn?.destroy();
    box.version = box.chart.version;
    box.drawn = new uPlot({ ...box.chart.options, width, height }, box.chart.data, box);
    drawnPlots.add(box);
    box.onpointermove = box.onpointerdown = ({ clientX, clientY }) => {
      const { left, top } = box.getBoundingClientRect();
      readOut(box, [clientX - left, clientY - top]);
    };
    box.onpointerleave = ({ pointerType }) => pointerType === "touch" || readOut(box, null);
    queueMicrotask(() => readOut(box, box.pointer)); // once uPlot has set its scales
  }
}

function readOut(box, pointer) {
  const [readout, dot] = box.children;
  let nearest = null;
  box.pointer = pointer;
  for (const [x, y, text] of pointer ? box.chart.points() : []) {
    const [left, top] = [[x, "x"], [y, "y"]].map((on) => box.drawn.valToPos(...on, true) / uPlot.pxRatio);
    const distance = Math.hypot(left - pointer[0], box.chart.byX ? 0 : top - pointer[1]);
    if (y != null && !(nearest?.distance <= distance)) nearest = { distance, left, top, text };
  }
  readout.textContent = nearest?.text ?? "";
  dot.style.cssText = nearest ? `display: block; left: ${nearest.left}px; top: ${nearest.top}px` : "";
}

// Behind a trend: the band from normal to the worst tolerated value, and each incident's span.
function backdrop({ normal, tolerated, spans }) {
  return (drawn) => {
    const { ctx, bbox } = drawn;
    const [x, y] = ["x", "y"].map((scale) => (value) => drawn.valToPos(value, scale, true));
    const fill = (tone, alpha, left, top, right, bottom) => {
      ctx.fillStyle = colour(tone);
      ctx.globalAlpha = alpha;
      ctx.fillRect(left, top, right - left, bottom - top);
    };
    const [right, bottom, line] = [bbox.left + bbox.width, bbox.top + bbox.height, uPlot.pxRatio];
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    if (normal != null) {
      fill("good", 0.16, bbox.left, y(normal), right, y(tolerated ?? normal));
      fill("good", 0.8, bbox.left, y(normal), right, y(normal) + line);
    }
    for (const [began, closed, tone] of spans) {
      fill(tone, 0.11, x(began), bbox.top, closed == null ? Math.max(right, x(began)) : x(closed), bottom);
      fill(tone, 0.8, x(began), bbox.top, x(began) + line, bottom);
    }
    ctx.restore();
  };
}

function trendPlot(trend, tone, marks) {
  const { times, values, lower, upper } = trend;
  const edge = { stroke: "transparent", points: { show: false } };
  const line = colour(tone);
  const levels = [marks.normal, marks.tolerated].filter((level) => level != null);
  const range = (_, min, max) => {
    const known = [min, max, ...levels].filter((value) => value != null);
    return known.length ? uPlot.rangeNum(Math.min(...known), Math.max(...known), 0.1, true) : [0, 1];
  };
  const dots = { show: times.length < 100, size: 4, fill: line };
  const options = {
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    series: [{}, edge, edge, { stroke: line, width: 2, points: dots }],
    bands: [{ series: [1, 2], fill: `${line}2a` }],
    scales: { x: { range: (_, min, max) => (data[0].length > 1 ? [min, max] : [times[0] - 60, times[0] + 60]) }, y: { range } },
    axes: [axis({ values: timeTicks, space: 48, grid: { show: false } }), sideAxis({ space: 20 })],
    hooks: { drawClear: [backdrop(marks)] },
  };
  // A period that has only just begun has few pairs, and would draw a spike.
  const steps = [1, 2].map((back) => times.at(-back) - times.at(-back - 1));
  const young = !trend.finished && steps[0] < steps[1] / 3;
  const data = [times, upper, lower, values].map((list) => (young ? list.slice(0, -1) : list));
  const point = (time, i) => {
    const interval = lower[i] == null ? "" : ` (${number(lower[i])} to ${number(upper[i])})`;
    return [time, values[i], `${utc(time)}: ${number(values[i])}${interval}`];
  };
  return plot("trend", [trend, tone, marks], options, data, () => data[0].map(point));
}

// Curves on the unit square. Each has its own x values, which may repeat.
function curvePlot(curves, xLabel, yLabel, { diagonal = false, dots = false } = {}) {
  const named = Object.entries(curves).slice(0, MOST_CURVES);
  // A rare event's dots would all lie in the corner, so the axes then go by the fourth root.
  const crowded = dots && named.some(([, { x }]) => x[x.length >> 1] < 0.03);
  const place = (value) => (crowded ? value ** 0.25 : value);
  const marks = [0, 0.001, 0.01, 0.1, 0.4, 1];
  const ticks = crowded ? { splits: () => marks.map(place), values: () => marks.map(String) } : {};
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
    axes: [axis({ label: xLabel, ...ticks }), sideAxis({ label: yLabel, ...ticks })],
  };
  const describe = (name, x, y) =>
    `${named.length > 1 ? `${name}: ` : ""}${yLabel} ${number(y)} at ${xLabel.toLowerCase()} ${number(x)}`;
  let points;
  const allPoints = () =>
    (points ??= named.flatMap(([name, { x, y }]) => x.map((at, i) => [place(at), place(y[i]), describe(name, at, y[i])])));
  const data = [null, ...chance, ...named.map(([, { x, y }]) => [x.map(place), y.map(place)])];
  const box = plot("curve", named, options, data, allPoints, { byX: false });
  if (named.length < 2) return box;
  const keys = named.map(([name], i) => element("span", `key key-${i}`, name));
  const hidden = Object.keys(curves).length - named.length;
  const legend = element("p", "keys", ...keys, hidden && `${hidden} not shown`);
  return keyed("with keys", element("div", "", box, legend));
}

function histogramPlot({ edges, counts }) {
  const paths = uPlot.paths.bars({ size: [0.9] });
  const options = {
    scales: {
      x: { time: false, range: [edges[0], edges.at(-1)] },
      y: { range: (_, __, max) => [0, max * 1.05 || 1] },
    },
    series: [{}, { paths, width: 0, fill: colour("series-0"), points: { show: false } }],
    axes: [axis({ label: "Prediction minus label", space: 64 }), sideAxis({ label: "Pairs" })],
  };
  const middles = counts.map((_, i) => (edges[i] + edges[i + 1]) / 2);
  const point = (x, i) => [x, counts[i], `${number(edges[i])} to ${number(edges[i + 1])}: ${exact(counts[i])}`];
  return plot("curve", [edges, counts], options, [middles, counts], () => middles.map(point));
}
