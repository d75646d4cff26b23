// SPDX-License-Identifier: GPL-2.0
// The page's data, and the pieces that all its parts use. Names enter the page only as text.
"use strict";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// The rows of a table that report_data.py has stored by column.
function unpack(type) {
  const {values, texts} = data.tables[type];
  const rows = values.estimated.map((_, row) => ({type, row}));
  for (const [field, column] of Object.entries(values)) rows.forEach((row, i) => { row[field] = column[i]; });
  for (const [field, column] of Object.entries(texts)) rows.forEach((row, i) => { row[field] = data.texts[column[i]]; });
  return rows;
}

const tables = {site: unpack("site"), group: unpack("group"), holder: unpack("holder")};
const entries = [...tables.site, ...tables.group];
const mentions = new Map(data.mentions.map(([text, label, anchor]) => [text, {label, anchor}]));
for (const holder of tables.holder) Object.assign(holder, {id: holder.row + 1, title: holder.holder});

const anchorOf = item => `${item.type}-${item.id}`;
const nameOf = entry => `${entry.type} ${entry.id}`;
const split = text => text ? text.split(";") : [];
const sum = (items, weight) => items.reduce((total, item) => total + weight(item), 0);
const about = estimated => estimated ? "~" : "";
const commas = count => count.toLocaleString("en");
const counted = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const change = bytes => (bytes > 0 ? "+" : "") + size(bytes);

// A figure that is not known is a dash, and never 0.
const figure = (item, value, format = size) => (value ?? null) === null ? "-" : about(item.estimated) + format(value);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addLink(parent, item) {
  add(parent, "a", {className: "name", href: `#${anchorOf(item)}`, textContent: item.title});
  if (item.type === "holder") return;
  parent.append(" ");
  add(parent, "span", {className: "quiet", textContent: `${nameOf(item)}, ${item.what}`});
}

// A step or a retainer. It is a link if there is a view of it.
function addMention(parent, text) {
  const found = mentions.get(text);
  if (found) add(parent, "a", {className: "name", href: `#${found.anchor}`, textContent: found.label});
  else add(parent, "span", {className: "name", textContent: text});
}

// `first` fills a row's first cell. Each column is a heading, and a function that gives the text.
function fillTable(table, heading, items, first, columns) {
  table.replaceChildren();
  if (!items.length) return;
  const head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
  add(head, "th", {textContent: heading});
  for (const [title] of columns) add(head, "th", {className: "number", textContent: title});
  for (const item of items) {
    const row = add(body, "tr");
    first(add(row, "td"), item);
    for (const [title, text] of columns) {
      const cell = add(row, "td", {className: "number", textContent: text(item)});
      cell.dataset.label = title;
      cell.classList.toggle("unknown", cell.textContent === "-");
    }
  }
}
