// Makes elements, and brings the page up to date in place. Users' text only becomes text nodes.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function having(attributes, made) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) made.setAttribute(name, value);
  }
  return made;
}

// A key tells `patch` which element is which, when some come, go or change places.
const keyed = (key, made) => having({ "data-key": key }, made);
const byId = (id) => document.getElementById(id);
const utc = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");

function card(className, title, caption, ...body) {
  const heading = element("h3", "", title, caption && element("small", "", caption));
  return keyed(title, element("section", `card ${className}`, heading, ...body));
}

function notice(tone, lines) {
  const items = lines.map((line) => element("li", "", line));
  return items.length ? keyed(`notice ${tone}`, element("ul", `notice ${tone}`, ...items)) : "";
}

// Give `parent` these children, keeping every node that can stay. Focus, selected text and scroll
// positions belong to nodes, so the reader keeps them while the numbers change.
function patch(parent, children) {
  const identify = (nodes) => {
    const seen = new Map();
    return nodes.map((node) => {
      const kind = `${node.nodeName} ${node.dataset?.key ?? ""}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${seen.get(kind)} ${kind}`, node];
    });
  };
  const present = new Map(identify([...parent.childNodes]));
  const wanted = new Map(identify(children.filter(Boolean)));
  for (const [id, node] of present) if (!wanted.has(id)) node.remove();
  let next = parent.firstChild;
  for (const [id, fresh] of wanted) {
    const node = present.get(id) ?? fresh;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (node !== fresh) update(node, fresh);
  }
}

function update(node, fresh) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === "style") node.style.cssText = value; // the policy forbids the attribute
    else node.setAttribute(name, value);
  }
  node.onclick = fresh.onclick;
  if (fresh.chart) node.chart = fresh.chart; // its children are drawn from this
  else patch(node, [...fresh.childNodes]);
}
