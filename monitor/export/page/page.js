// Lays out the status. The address's fragment holds the chosen model and window.

const REFRESH_MS = 3000;
const byId = (id) => document.getElementById(id);
const chosen = () => new URLSearchParams(location.hash.slice(1));
const saved = JSON.parse(byId("status").textContent);
let latest = saved;

function link(className, choice, current, ...children) {
  const made = element("a", className, ...children);
  made.href = `#${new URLSearchParams(choice)}`;
  if (current) made.setAttribute("aria-current", "true");
  return made;
}

function card(className, title, caption, ...body) {
  const heading = element("h3", "", title, caption && element("small", "", caption));
  return element("section", `card ${className}`, heading, ...body);
}

const badge = (state) => element("span", `badge ${state.replaceAll(" ", "-")}`, state);
const notice = (kind, lines) =>
  lines.length ? element("ul", `notice ${kind}`, ...lines.map((l) => element("li", "", l))) : "";

function glance({ name, task, state, window, lead }, current) {
  const value = lead
    ? [element("b", "", lead.value), element("small", "", `${lead.title}, window ${window}`)]
    : [element("b", "", "\u2013"), element("small", "", task)];
  const top = element("div", "spread", element("strong", "", name), badge(state));
  return link("card glance", { model: name }, current, top, element("div", "value", ...value));
}

function headline({ title, definition, value, interval, baseline, degraded, trend }) {
  const note = interval && element("small", "", interval);
  const made = card(
    degraded ? "alarmed" : "",
    title,
    baseline && `baseline ${baseline}`,
    element("div", "value", element("b", "", value), note),
    trend && trendPlot(trend, degraded ? "bad" : "series-0"),
  );
  made.firstChild.title = definition;
  return made;
}

function plotCards({ roc, precision_recall: recall, calibration, confusion, residuals }) {
  const any = (curves) => Object.keys(curves).length > 0;
  const diagonal = true;
  return [
    confusion &&
      card(confusion.classes.length > 4 ? "wide" : "", "Confusion matrix", "", heatMap(confusion)),
    any(roc) && card("", "ROC", "", curvePlot(roc, "False positive rate", "Recall", { diagonal })),
    any(recall) && card("", "Precision and recall", "", curvePlot(recall, "Recall", "Precision")),
    calibration &&
      card(
        "",
        "Calibration",
        "",
        curvePlot({ calibration }, "Probability", "Observed rate", { diagonal, dots: true }),
      ),
    residuals && card("", "Residuals", "The outer bars hold the tails.", histogramPlot(residuals)),
  ];
}

function tableCard({ title, caption, columns, rows, words }) {
  const row = (tag, cells) =>
    element(
      "tr",
      "",
      ...cells.map(([text, note], i) =>
        element(tag, i < words ? "" : "number", text, note && element("small", "", note)),
      ),
    );
  const head = element("thead", "", row("th", columns.map((name) => [name])));
  const body = element("tbody", "", ...rows.map((cells) => row("td", cells)));
  const table = element("div", "scroll", element("table", "list", head, body));
  table.dataset.name = title;
  return card("", title, caption, table);
}

function details(model) {
  const find = (label) => model.windows.find((window) => window.label === label);
  const window = find(chosen().get("window")) ?? find(model.window);
  const tabs = model.windows.map(({ label }) =>
    link("", { model: model.name, window: label }, label === window?.label, label),
  );
  const facts = [model.task, window && `${window.pairs} ${window.counted}`, model.clock && `${model.clock} UTC`];
  const about = element("small", "", facts.filter(Boolean).join(" \u00b7 "));
  const headlines = window?.headlines ?? [];
  const grid = (className, cards) => element("div", `grid ${className}`, ...cards);
  return [
    element(
      "div",
      "spread title",
      element("h2", "", model.name, about),
      element("div", "tabs", element("small", "", "Window"), ...tabs),
    ),
    notice(model.state === "degraded" ? "bad" : "warning", model.alerts),
    headlines.length ? "" : element("p", "card empty", "No pairs in this window."),
    grid("trends", headlines.filter(({ trend }) => trend).map(headline)),
    grid("tiles", headlines.filter(({ trend }) => !trend).map(headline)),
    window ? grid("plots", plotCards(window.plots)) : "",
    grid("tables", [...(window?.tables ?? []), ...model.tables].map(tableCard)),
    grid("tables", model.metrics.map(tableCard)),
  ];
}

function draw() {
  const { time, problems, models } = latest;
  const model = models.find(({ name }) => name === chosen().get("model")) ?? models[0];
  const focused = document.activeElement.getAttribute("href");
  const tables = () => [...document.querySelectorAll("[data-name]")];
  const scrolled = new Map(tables().map((table) => [table.dataset.name, table.scrollLeft]));
  byId("freshness").textContent = saved ? "Replay report" : `Updated ${utc(time)} UTC`;
  byId("problems").replaceChildren(notice("bad", problems));
  byId("models").replaceChildren(...models.map((other) => glance(other, other === model)));
  if (model?.windows) {
    discardPlots();
    byId("model").replaceChildren(...details(model));
  }
  // A refresh must not take the reader's place away.
  for (const table of tables()) table.scrollLeft = scrolled.get(table.dataset.name) ?? 0;
  [...document.links].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const address = new URL("status.json", location.origin + location.pathname);
  address.searchParams.set("model", chosen().get("model") ?? "");
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(30_000) });
    latest = await response.json();
  } catch {
    const problem = "The monitor does not answer. These numbers are not current.";
    byId("problems").replaceChildren(notice("bad", [problem]));
    return;
  }
  draw();
}

async function keepFresh() {
  const reading = !getSelection().isCollapsed || document.querySelector(".plot:hover");
  if (!latest || !(document.hidden || reading)) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

addEventListener("hashchange", saved ? draw : refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => latest && draw());
if (saved) draw();
else keepFresh();
