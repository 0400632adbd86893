"use strict";
// Text from the program reaches the page only as text nodes, through `html` and `svg`.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const SIDES = ["west", "east", "north", "south"];
const STEPS = [[-1, 0], [1, 0], [0, -1], [0, 1]];
const COLORS = {
  vector: "#0072b2", scalar: "#56b4e9", declared: "#009e73",
  send_wait: "#d55e00", receive_wait: "#e69f00", idle: "#dfe2e8",
};
const allCycles = data.cycles * data.pes;

const sum = (values) => values.reduce((a, b) => a + b, 0);
const total = (activities) => sum(Object.values(activities));
const percent = (part, whole) => (whole ? `${(100 * part / whole).toFixed(1)}%` : "-");
const whole = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const placeOf = ({ file, line }) => (file ? `${file.split(/[\\/]/).pop()}:${line}` : "(no line)");
const bytesOf = (packed) => Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
const floatsOf = (packed) => new Float32Array(bytesOf(packed).buffer);
const added = (maps) => maps.map(floatsOf).reduce((a, b) => a.map((value, cell) => value + b[cell]));

function number(value) {
  const digits = value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en-US", digits);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const note = (text) => html("p", { class: "note" }, text);
const unbroken = (child) => html("span", { style: "white-space:nowrap" }, child);

function button(text, title, action) {
  const element = html("button", { type: "button", class: "link", title }, text);
  element.addEventListener("click", action);
  return element;
}

// Puts one line in place of the section's figures.
function showNothing(id, text) {
  byId(id).closest(".body").replaceWith(html("p", {}, text));
}

// A header that starts with ">" is that of a column of figures.
function table(headers, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map(
    (cell, column) => html(tag, headers[column].startsWith(">") ? { class: "figure" } : {}, cell)));
  return html("table", {},
    html("thead", {}, row("th", headers.map((header) => header.replace(/^>/, "")))),
    html("tbody", {}, ...rows.map((cells) => row("td", cells))));
}

// Each part is [label, amount, color].
function bar(parts, whole) {
  return html("div", { class: "bar" }, ...parts.filter(([, amount]) => amount).map(([title, amount, color]) =>
    html("span", { title, style: `width:${100 * amount / whole}%;background:${color}` })));
}

function legendItems(entries) {
  return entries.map(([text, color]) => html("span", {}, html("i", { style: `background:${color}` }), text));
}

// Fills a <select>, and shows its first choice.
function choose(id, labels, show) {
  const select = byId(id);
  select.append(...labels.map((label) => html("option", {}, shortened(label, 70))));
  select.addEventListener("change", () => show(select.selectedIndex));
  show(0);
}
