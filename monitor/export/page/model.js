// Lays out one model: what is wrong first, then the numbers.

const grid = (name, cards) => keyed(name, element("div", `grid ${name.split(" ")[0]}`, ...cards));

function incidentPanel({ tone, lead, more, causes, runbook, command }) {
  const list = (lines) => element("ul", "", ...lines.map((line) => keyed(line, element("li", "", line))));
  const part = (title, lines) =>
    lines.length > 0 && keyed(title, element("div", "", element("h3", "", title), list(lines)));
  const parts = element("div", "parts", part("Where to look", causes), part("Also open", more));
  const help = !saved && having({ href: `runbooks#${runbook}` }, element("a", "", "What to do"));
  const top = element("div", "spread", element("p", "lead", lead), help);
  const search = !saved && command && element("small", "", "For groups and examples: ", element("code", "", command));
  return keyed("incident", element("section", `incident ${tone}`, top, parts, search));
}

function headline({ title, definition, value, interval, usual, baseline, degraded, trend, marks }) {
  const notes = [interval, baseline && `a constant guess gets ${baseline}`].filter(Boolean);
  const made = card(
    degraded ? "alarmed" : "",
    title,
    usual && `long-run normal ${usual}`, // an incident's own normal is for its hours and its mix
    element("div", "value", element("b", "", value), element("small", "", notes.join(" \u00b7 "))),
    trend && trendPlot(trend, degraded ? "bad" : "series-0", marks),
  );
  made.firstChild.title = definition;
  return made;
}

function trendKeys(headlines) {
  const key = (tone, text, shown) => shown && element("span", `key ${tone}`, text);
  const spans = (tone) => headlines.some(({ marks }) => marks.spans.some((span) => span[2] === tone));
  return element(
    "p",
    "keys",
    key("key-0", "with its 95% interval", true),
    key("good", "from normal to the worst tolerated", headlines.some(({ marks }) => marks.normal != null)),
    key("bad", "degraded", spans("bad")),
    key("warning", "a field is broken", spans("warning")),
    "Times are UTC.",
  );
}

function plotCards({ roc, precision_recall: recall, calibration, confusion, residuals }) {
  const any = (curves) => Object.keys(curves).length > 0;
  const diagonal = true;
  const wide = confusion && (confusion.classes.length > 4 || confusion.classes.join("").length > 40);
  return [
    confusion && card(wide ? "wide" : "", "Confusion matrix", "", heatMap(confusion)),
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

function details(model, wantedWindow, badges) {
  const find = (label) => model.windows.find((window) => window.label === label);
  const window = find(wantedWindow) ?? find(model.window);
  const tabs = model.windows.map(({ label }) =>
    keyed(label, link("", { model: model.name, window: label }, label === window?.label, label)),
  );
  const facts = [model.task, window && `${window.pairs} ${window.counted}`, model.clock && `${model.clock} UTC`];
  const about = element("small", "", facts.filter(Boolean).join(" \u00b7 "));
  const headlines = (window?.headlines ?? []).map((one) => ({ ...one, trend: one.trend ?? model.trends?.[one.title] }));
  const trends = headlines.filter(({ trend }) => trend);
  const choice = element("div", "tabs", element("small", "", model.trends ? "Period" : "Window"), ...tabs);
  const empty = window && !headlines.length;
  return [
    element("div", "spread title", element("h2", "", model.name, ...badges, about), tabs.length > 0 && choice),
    model.incident && incidentPanel(model.incident),
    ...["bad", "warning", "unknown"].map((tone) =>
      notice(tone, model.notes.filter((note) => note.tone === tone).map(({ text }) => text)),
    ),
    notice("unknown caveat", window?.caveats ?? []),
    empty && keyed("empty", element("p", "card empty", "No pairs in this window.")),
    grid("trends", trends.map(headline)),
    trends.length > 0 && trendKeys(trends),
    grid("tiles", headlines.filter(({ trend }) => !trend).map(headline)),
    grid("tables", [...(window?.tables ?? []), ...model.history].map(tableCard)),
    grid("plots", window ? plotCards(window.plots) : []),
    grid("tables of the model", model.tables.map(tableCard)),
  ];
}
