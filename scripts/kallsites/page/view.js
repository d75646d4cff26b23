// SPDX-License-Identifier: GPL-2.0
// The one view of a site, group or holder. Its address is #site-7, #group-7 or #holder-7.
"use strict";

const view = byId("view");
const LISTED_PARTS = 10;
let viewChart;

function addPart(heading) {
  const part = add(view.firstChild, "div", {className: "part"});
  add(part, "h3", {textContent: heading});
  return part;
}

const addNote = (parent, text) => add(parent, "p", {className: "quiet", textContent: text});

// Each figure is a label and a text. One with no text is left out.
function addFigures(figures) {
  const list = add(view.firstChild, "dl", {className: "figures"});
  for (const [label, text] of figures.filter(([, text]) => text)) {
    const pair = add(list, "div");
    add(pair, "dt", {textContent: label});
    add(pair, "dd", {textContent: text});
  }
}

function entryFigures(entry) {
  const some = (value, format) => value ? figure(entry, value, format) : "";
  const ofSite = text => entry.type === "site" ? text() : "";
  return [
    [entry.reclaimable ? "Live, reclaimable" : "Live", figure(entry, entry.live_bytes)],
    ["Objects", figure(entry, entry.live_objects, commas)],
    ["Lost", entry.lost_bytes === null ? "Unknown" : figure(entry, entry.lost_bytes)],
    ["Lost objects", some(entry.lost_objects, commas)],
    ["Held", some(entry.held_bytes)],
    ["No reference found", some(entry.suspect_bytes)],
    ["Orphaned", some(entry.orphaned_bytes)],
    ["Since the baseline", ofSite(() => figure(entry, entry.grown_bytes, change))],
    ["Per hour", some(entry.bytes_per_hour, change) || (entry.grown_bytes > 0 ? "Not steady" : "")],
    ["Intervals it rose in", ofSite(() => `${entry.rising_intervals} of ${data.intervals}`)],
    ["Peak", some(entry.peak_bytes)],
    ["Allocations", some(entry.allocs, commas)],
    ["Allocated in all", some(entry.allocated_bytes)],
  ];
}

function addCurve(item) {
  const curve = curveOf(item);
  if (!curve) return;
  const part = addPart("Over time"), {of} = data.curves[item.type];
  viewChart = drawChart(add(add(part, "div", {className: "chart"}), "canvas",
                            {id: "curve", role: "img", ariaLabel: "Its bytes over time"}), [curve]);
  const twins = tables[item.type].filter(other => other !== item && of[other.row] === of[item.row]);
  if (twins.length) addNote(part, `With ${counted(twins.length, `other ${item.type}`)} that cannot be told from it over time.`);
}

function addPath(part, item) {
  const list = add(part, "ol", {className: "path"});
  for (const step of split(item.path || item.holder)) addMention(add(list, "li"), step);
}

function addList(part, heading, texts, before = () => "") {
  if (!texts.length) return;
  addNote(part, heading);
  const list = add(part, "ul", {className: "links"});
  texts.forEach((text, i) => addMention(add(list, "li", {textContent: before(i)}), text));
}

function addHolding(entry) {
  const part = addPart("Who keeps it alive");
  if (entry.lost_bytes) addNote(part, `${figure(entry, entry.lost_bytes)} is lost, and has no holder.`);
  if (entry.holder) {
    addNote(part, `The path to ${figure(entry, entry.holder_bytes)} of it, from the holder:`);
    addPath(part, entry);
  }
  const others = tables.holder.filter(({holder}) => holder !== entry.holder).flatMap(holder => holder.parts
    .filter(([text]) => mentions.get(text)?.anchor === anchorOf(entry)).map(([, , bytes]) => ({holder, bytes})));
  if (others.length) {
    fillTable(add(part, "table"), "Other holders", others.sort((a, b) => b.bytes - a.bytes).slice(0, LISTED_PARTS),
              (cell, {holder}) => addLink(cell, holder), [["Holds", ({holder, bytes}) => figure(holder, bytes)]]);
  }
  const roots = split(entry.lost_under).map(root => root.split(":"));
  addList(part, "Lost objects that hang from others:", roots.map(([id]) => `site ${id}`),
          i => `${commas(Number(roots[i][1]))} from `);
  addList(part, "What points to it:", split(entry.retainers));
  if (part.children.length === 1) {
    addNote(part, !entry.live_bytes ? "None of it is live."
      : data.scanned ? "The scan did not tell." : `Unknown: ${data.coverage}.`);
  }
}

function addStack(entry) {
  if (entry.type === "group" && !entry.likely_site) return;
  const part = addPart(entry.type === "site" ? "Stack" : "Likely stack");
  const copy = add(part, "button", {id: "copy", textContent: "Copy"});
  if (entry.type === "group") addMention(addNote(part, "Its objects look like those of "), `site ${entry.likely_site}`);
  const stack = add(part, "pre", {id: "stack"});
  for (const row of entry.stack.flatMap(frame => data.frames[frame][0])) add(stack, "div", {textContent: row});
  copy.onclick = () => {
    // Unlike navigator.clipboard, this also works on a page that is served without TLS.
    getSelection().selectAllChildren(stack);
    if (document.execCommand("copy")) copy.textContent = "Copied";
  };
}

function showEntry(entry) {
  addFigures(entryFigures(entry));
  const notes = [
    entry.type === "group" && "Their allocation was not seen, so where they came from is inferred.",
    entry.pointers && entry.pointers !== entry.title && `Each ${entry.pointers}.`,
    entry.estimated && "~ marks an estimate.",
    entry.pool && `This is a pool's memory (${entry.pool}). This stack only made the pool grow, and is not to blame.`,
    entry.taken && `This stack took these pages (${entry.taken}), and did not allocate them.`,
  ];
  for (const note of notes.filter(Boolean)) addNote(view.firstChild, note);
  addCurve(entry);
  addHolding(entry);
  addStack(entry);
  addNote(view.firstChild, `Fingerprint ${entry.fingerprint ?? entry.label}, as in the exports.`);
}

function showHolder(holder) {
  const some = count => count ? commas(count) : "";
  addFigures([["Keeps alive", figure(holder, holder.bytes)], ["Objects", figure(holder, holder.objects, commas)],
              ["Of that, reclaimable", holder.reclaimable_bytes ? figure(holder, holder.reclaimable_bytes) : ""],
              ["Likely pages beside", holder.page_bytes ? figure(holder, holder.page_bytes) : ""],
              ["Dying cgroups", some(holder.dying_cgroups)], ["Unused namespaces", some(holder.unused_namespaces)],
              ["Detached mounts", some(holder.detached_mounts)]]);
  if (holder.kind === "shared") addNote(view.firstChild, "This has several holders, or none was found, so no one of them would free it by going.");
  addCurve(holder);
  if (split(holder.path).length > 1) addPath(addPart("The path to most of it"), holder);
  const part = addPart("What it keeps"), table = add(part, "table", {id: "parts"});
  const list = parts => fillTable(table, "Allocated by", parts, (cell, [text]) => addMention(cell, text), [
    ["Held", ([, , bytes]) => figure(holder, bytes)], ["Objects", ([, objects]) => figure(holder, objects, commas)]]);
  list(holder.parts.slice(0, LISTED_PARTS));
  if (holder.parts.length <= LISTED_PARTS) return;
  add(part, "button", {id: "all-parts", textContent: `Show all ${commas(holder.parts.length)}`}).onclick = ({target}) => {
    list(holder.parts);
    target.remove();
    table.rows[LISTED_PARTS + 1].querySelector("a")?.focus();
  };
}

function showView() {
  const [, type, id] = location.hash.match(/^#(site|group|holder)-(-?\d+)$/) ?? [];
  const item = type && tables[type].find(row => row.id === Number(id));
  viewChart?.destroy();
  viewChart = null;
  if (!item) return view.close();
  view.replaceChildren();
  const header = add(add(view, "div"), "header"), names = add(header, "div");
  add(names, "h2", {id: "view-title", className: "name", textContent: item.title});
  const kind = type === "holder" ? [`Holder: ${item.kind}`, item.cgroup && `in cgroup ${item.cgroup}`]
    : [nameOf(item), item.what, item.module && `module ${item.module}`];
  const subtitle = addNote(names, `${kind.filter(Boolean).join(", ")} `);
  if (type === "group") add(subtitle, "span", {className: "tag inferred", textContent: "inferred"});
  const close = add(header, "button", {id: "close", textContent: "Close", onclick: leaveView});
  // A chart needs its size, so the view opens before it is filled.
  if (!view.open) view.showModal();
  (type === "holder" ? showHolder : showEntry)(item);
  view.scrollTop = 0;
  close.focus();
}

// No element has this id, so the page stays where it was.
function leaveView() {
  location.hash = "closed";
}
