// Keeps the status fresh and lays out the page. The address's fragment holds the model and window.

const REFRESH_MS = 3000;
const HIDDEN_REFRESH_MS = 20_000; // only the tab's title is seen
const PATIENCE_MS = 10_000;
const GIVE_UP_MS = 60_000;
const OLD_SECONDS = 60;
const FEW_MODELS = 8;
const TONES = ["bad", "warning", "unknown", "good"];
const STALE = { text: "not current", tone: "unknown" };

const chosen = () => new URLSearchParams(location.hash.slice(1));
const saved = JSON.parse(byId("status").textContent);
let latest = saved;
let failure = null; // why the last request brought nothing
let opened = null; // the model that the page opened on, when the address names none

function link(className, choice, current, ...children) {
  const href = `#${new URLSearchParams(Object.entries(choice).filter(([, value]) => value))}`;
  return having({ href, "aria-current": current && "true" }, element("a", className, ...children));
}

function staleness() {
  if (failure) return failure;
  return latest?.age > OLD_SECONDS ? `The monitor has had no new results for ${latest.age} s.` : null;
}

// Old numbers can still show that something was wrong, but not that all is well.
const states = (model) => (staleness() ? [...model.states.filter(isAlert), STALE] : model.states);
const isAlert = ({ tone }) => tone === "bad" || tone === "warning";
const badges = (model) => states(model).map(({ text, tone }) => element("span", `badge ${tone}`, text));
const urgency = (model) => TONES.indexOf(states(model)[0].tone);

function glance(model, current) {
  const { name, task, window, lead } = model;
  const value = lead
    ? [element("b", "", lead.value), element("small", "", `${lead.title}, ${window}`)]
    : [element("b", "", "\u2013"), element("small", "", task)];
  const top = element("div", "spread", element("strong", "", name), element("span", "badges", ...badges(model)));
  const choice = { model: name, window: chosen().get("window") };
  return keyed(name, link("card glance", choice, current, top, element("div", "value", ...value)));
}

// Such as "fraud degraded, 3 learning".
function overview(models) {
  const names = new Map();
  for (const model of [...models].sort((a, b) => urgency(a) - urgency(b))) {
    const [{ text, tone }] = states(model);
    if (tone !== "good") names.set(text, [...(names.get(text) ?? []), model.name]);
  }
  const parts = [...names].map(([text, own]) => `${own.length > 1 ? own.length : own[0]} ${text}`);
  return parts.join(", ") || (models.length ? "No alerts" : "No models");
}

function drawHeader(models, problems) {
  const stale = staleness();
  const state = stale ? "Not current" : problems.length ? "Monitor problem" : "";
  const summary = [state, !stale && overview(models)].filter(Boolean).join(": ");
  document.title = `${saved ? "Replay report" : summary} \u00b7 Model monitor`;
  document.body.classList.toggle("stale", Boolean(stale));
  const time = saved ? "Replay report" : latest ? `Updated ${utc(latest.time)} UTC` : "";
  patch(byId("freshness"), [new Text(time)]);
  const warning = stale && `${stale}${latest ? " These numbers are not current." : ""}`;
  patch(byId("problems"), [notice("bad", warning ? [warning] : problems)]);
}

function drawModels(models, current) {
  const many = models.length > FEW_MODELS;
  const text = many ? byId("find").value.trim().toLowerCase() : "";
  const words = (model) => [model.name, ...model.labels, ...states(model).map((state) => state.text)];
  const listed = models.filter((model) => words(model).join(" ").toLowerCase().includes(text));
  if (many) listed.sort((a, b) => urgency(a) - urgency(b));
  document.body.classList.toggle("many", many);
  patch(byId("count"), [new Text(`${listed.length} of ${models.length} models`)]);
  patch(byId("models"), listed.map((model) => glance(model, model === current)));
}

function draw() {
  const { problems = [], models = [] } = latest ?? {};
  opened = models.some(({ name }) => name === opened) ? opened : (latest?.opens_on ?? models[0]?.name);
  const name = chosen().get("model") ?? opened;
  const model = models.find((model) => model.name === name);
  const focused = document.activeElement;
  drawHeader(models, problems);
  drawModels(models, model);
  const say = (text) => [keyed("nothing", element("p", "card empty", text))];
  if (model?.windows) patch(byId("model"), details(model, chosen().get("window"), badges(model)));
  else if (model) patch(byId("model"), say(staleness() ? `${name} cannot be shown now.` : `Loading ${name}\u2026`));
  else if (models.length) patch(byId("model"), say(`This monitor has no model named \u201c${name}\u201d.`));
  else patch(byId("model"), latest && !problems.length ? say("No models report here.") : []);
  drawPlots();
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // it was moved
}

// Whatever is in between may answer in the monitor's place, with any status and any body.
async function fetchStatus(signal) {
  const address = new URL("status.json", location.origin + location.pathname);
  address.searchParams.set("model", chosen().get("model") ?? opened ?? "");
  const response = await fetch(address, { signal }).catch(() => null);
  if (!response) throw new Error("The monitor does not answer.");
  if (!response.ok) throw new Error(`The monitor's address answers with error ${response.status}.`);
  const status = await response.json().catch(() => null);
  const sound = Array.isArray(status?.models) && Array.isArray(status.problems) && status.time;
  if (!sound) throw new Error("The monitor's address answers with something else.");
  if (status.page !== document.body.dataset.version) location.reload(); // after an upgrade
  if (status.elsewhere) throw new Error(`No numbers here: ${status.elsewhere}.`);
  if (!status.models.length && status.problems.length && latest?.models.length) {
    throw new Error(`The monitor is not ready: ${status.problems.join("; ")}.`); // as in a restart
  }
  return status;
}

let request, nextRefresh;
async function refresh() {
  request?.abort();
  clearTimeout(nextRefresh);
  const own = (request = new AbortController());
  const timers = [
    setTimeout(() => own === request && show(latest, failure ?? "The monitor is slow to answer."), PATIENCE_MS),
    setTimeout(() => own.abort(), GIVE_UP_MS),
  ];
  const outcome = await fetchStatus(own.signal).then(
    (status) => [status, null],
    (error) => [latest, error.message],
  );
  timers.forEach(clearTimeout);
  if (own !== request) return;
  nextRefresh = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
  show(...outcome);
}

function show(status, why) {
  [latest, failure] = [status, why];
  try {
    draw();
  } catch (error) {
    failure = "The page cannot show the monitor's answer.";
    drawHeader([], []);
    throw error;
  }
}

addEventListener("hashchange", () => {
  draw();
  if (!saved) refresh();
});
addEventListener("resize", drawPlots);
byId("find").addEventListener("input", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
if (saved) draw();
else {
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
}
