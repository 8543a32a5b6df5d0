// Tables that sort by any column and open to show every row.

const tableChoices = new Map(); // by title, so that they outlast a change of window or model
const collator = new Intl.Collator("en", { numeric: true });

function button(text, change) {
  const onclick = () => {
    change();
    draw();
  };
  return Object.assign(element("button", "", text), { onclick });
}

// A cell is [text, note, value, tone]. Blank cells come last in both directions.
function sortedRows(rows, column, direction) {
  if (column < 0) return rows;
  return [...rows].sort(({ [column]: a }, { [column]: b }) => {
    const order = a[2] != null && b[2] != null ? a[2] - b[2] : collator.compare(a[0], b[0]);
    return !a[0] - !b[0] || direction * order;
  });
}

function tableCard({ title, caption, columns, rows, words, most }) {
  if (!tableChoices.has(title)) tableChoices.set(title, {});
  const choice = tableChoices.get(title);
  const align = (i) => (i < words ? "" : "number");
  const heading = (name, i) => {
    const direction = choice.by === name ? choice.direction : 0;
    const sort = () => Object.assign(choice, { by: direction < 0 ? null : name, direction: -direction || 1 });
    const sorted = direction ? (direction > 0 ? "ascending" : "descending") : null;
    return keyed(name, having({ "aria-sort": sorted }, element("th", align(i), button(name, sort))));
  };
  const cell = ([text, note, , tone], i) =>
    element("td", `${align(i)} ${tone}`, text, note && element("small", "", note));
  const row = (cells) =>
    keyed(cells.slice(0, Math.min(words, 2)).map(([text]) => text), element("tr", "", ...cells.map(cell)));

  const long = most != null && rows.length > most;
  const sorted = sortedRows(rows, columns.indexOf(choice.by), choice.direction);
  const body = element("tbody");
  for (const cells of long && !choice.all ? sorted.slice(0, most) : sorted) body.append(row(cells));
  const head = element("thead", "", element("tr", "", ...columns.map(heading)));
  const more = choice.all ? `Show the first ${most}` : `Show all ${exact(rows.length)}`;
  return card(
    "",
    title,
    caption,
    element("div", "scroll", element("table", columns.length > 6 ? "list" : "list roomy", head, body)),
    long && element("p", "more", button(more, () => (choice.all = !choice.all))),
  );
}

// Shaded by the share of each actual class, so that a rare class shows as well as a common one.
function heatMap({ classes, counts }) {
  const totals = counts.map((row) => row.reduce((a, b) => a + b, 0));
  const commonest = [...classes.keys()].sort((a, b) => totals[b] - totals[a]);
  const shown = commonest.slice(0, MOST_CLASSES).sort((a, b) => a - b);
  // Long names do not fit over a column, and cut short they would look alike.
  const numbered = shown.some((i) => classes[i].length > 10);
  const top = (i, n) => having({ title: classes[i] }, element("th", "", numbered ? `#${n + 1}` : classes[i]));
  const side = (i, n) => element("th", "side", numbered ? `${classes[i]} #${n + 1}` : classes[i]);
  const square = (actual, predicted) => {
    const share = counts[actual][predicted] / totals[actual] || 0;
    const made = element("td", share > 0.6 ? "strong" : "", exact(counts[actual][predicted]));
    made.style.setProperty("--share", `${100 * share}%`);
    made.title = `${(100 * share).toFixed(1)}% of ${classes[actual]}, taken for ${classes[predicted]}`;
    return made;
  };
  const rows = shown.map((i, n) => element("tr", "", side(i, n), ...shown.map((j) => square(i, j))));
  const header = element("tr", "", element("th"), ...shown.map(top));
  const cut = shown.length < classes.length ? ` The commonest ${shown.length} classes.` : "";
  return element(
    "div",
    "scroll",
    element("table", "heat", header, ...rows),
    element("p", "keys", `Rows are actual, columns predicted.${cut}`),
  );
}
