// SPDX-License-Identifier: GPL-2.0
// The flame graph. A box is split into its callees only when it is drawn, so all sites fit.
"use strict";

const LEAST_PIXELS = 3, LISTED = 5;
// Name: the rows, what one weighs, and whether this file has that.
const GRAPHS = {
  Unreclaimable: [tables.site, site => site.reclaimable ? 0 : site.live_bytes, data.hasSites],
  Reclaimable: [tables.site, site => site.reclaimable ? site.live_bytes : 0, data.hasSites],
  Grown: [tables.site, site => site.reclaimable ? 0 : site.grown_bytes, data.hasSites],
  Lost: [tables.site, site => site.lost_bytes, data.scanned],
  Inferred: [tables.group, group => group.reclaimable ? 0 : group.live_bytes, data.hasSurvey],
};

// The [name, place] of an entry's box at a depth below the root, if its stack is that deep.
function boxAt(entry, depth) {
  for (let at = entry.stack.length - 1; at >= 0; at--) {
    const boxes = data.frames[entry.stack[at]][1];
    if (depth < boxes.length) return boxes[depth];
    depth -= boxes.length;
  }
}

class Box {
  constructor(name, parent, weight) {
    Object.assign(this, {name, parent, weight, depth: parent ? parent.depth + 1 : 0,
                         entries: [], bytes: 0, estimated: 0, places: new Set()});
  }

  add(entry) {
    this.entries.push(entry);
    this.bytes += this.weight(entry);
    this.estimated ||= entry.estimated;
  }

  get children() {
    if (this.callees) return this.callees;
    const byName = new Map();
    for (const entry of this.entries) {
      const [name, place] = boxAt(entry, this.depth) ?? [];
      if (name === undefined) continue;
      if (!byName.has(name)) byName.set(name, new Box(name, this, this.weight));
      byName.get(name).add(entry);
      if (place) byName.get(name).places.add(place);
    }
    return this.callees = [...byName.values()].sort((a, b) => b.bytes - a.bytes);
  }
}

// The kernel's own functions are warm and those of modules are blue.
function hue(name) {
  const shade = [...name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 997, 0) % 30;
  return shade + (name.endsWith("]") ? 190 : 16);
}

function listWithin(focus) {
  const within = byId("within"), rest = focus.entries.length - LISTED;
  within.replaceChildren();
  if (!focus.parent) return;
  const largest = [...focus.entries].sort((a, b) => focus.weight(b) - focus.weight(a)).slice(0, LISTED);
  fillTable(add(within, "table"), `Under ${focus.name}`, largest, addLink,
            [["Bytes", entry => figure(entry, focus.weight(entry))]]);
  if (rest <= 0) return;
  add(add(within, "p", {className: "quiet"}), "a", {
    href: "#all", textContent: `${commas(rest)} more: search for this function`,
    onclick() {
      byId("search").value = focus.name;
      drawTable();
    },
  });
}

// `rows` has the boxes that are drawn, by depth and from the left.
function neighbour(box, key, rows) {
  const row = rows[box.depth], at = row.indexOf(box);
  return {ArrowUp: box.parent, ArrowDown: rows[box.depth + 1]?.find(below => below.parent === box),
          ArrowLeft: row[at - 1], ArrowRight: row[at + 1], Home: rows[0][0]}[key];
}

function drawFlame(root, focus) {
  const flame = byId("flame"), status = byId("status"), pixels = flame.clientWidth, rows = [];
  const query = byId("highlight").value.trim(), words = namesOf(query);
  const matches = name => words.length > 0 && words.every(word => name.toLowerCase().includes(word));
  const share = ({estimated, bytes}) => `${about(estimated)}${size(bytes)}, ${(100 * bytes / root.bytes).toFixed(1)}%`;
  const describe = box => `${box.name}: ${share(box)}  ${[...box.places].slice(0, 4).join(" ")}`.trim();
  const frames = data.frames.map(([, boxes]) => boxes.some(([name]) => matches(name)));
  const matching = new Box("", null, root.weight);
  for (const entry of query ? root.entries : []) if (entry.stack.some(frame => frames[frame])) matching.add(entry);
  const prefix = !query ? "" : matching.bytes ? `Matching: ${share(matching)}. ` : `No function here matches "${query}". `;

  function zoom(box) {
    drawFlame(root, box);
    box.button.focus({preventScroll: true});
  }

  function draw(box, left, width) {
    const button = box.button = add(flame, "button", {
      textContent: width * pixels > 24 ? box.name : "", title: describe(box), ariaLabel: describe(box),
      tabIndex: box === focus ? 0 : -1,
    });
    button.style.cssText = `--depth: ${box.depth}; --hue: ${hue(box.name)}; left: ${100 * left}%; width: ${100 * width}%`;
    button.classList.toggle("match", Boolean(box.parent) && matches(box.name));
    button.classList.toggle("above", box.depth < focus.depth);
    button.onclick = () => {
      if (box.parent && box.entries.length === 1) location.hash = anchorOf(box.entries[0]);
      else zoom(box);
    };
    button.onmouseenter = () => { status.textContent = prefix + button.title; };
    button.onfocus = () => {
      flame.querySelector("[tabindex='0']").tabIndex = -1;
      button.tabIndex = 0;
      button.onmouseenter();
    };
    button.onkeydown = event => {
      if (event.altKey || !/^(Arrow|Home|Escape)/.test(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") zoom(root);
      else neighbour(box, event.key, rows)?.button.focus();
    };
    (rows[box.depth] ??= []).push(box);
  }

  function subtree(box, left) {
    const width = box.bytes / focus.bytes;
    if (width * pixels < LEAST_PIXELS) return;
    draw(box, left, width);
    for (const child of box.children) {
      subtree(child, left);
      left += child.bytes / focus.bytes;
    }
  }

  flame.replaceChildren();
  const above = [];
  for (let box = focus.parent; box; box = box.parent) above.unshift(box);
  for (const box of above) draw(box, 0, 1);
  if (root.bytes) subtree(focus, 0);
  flame.style.setProperty("--depth", rows.length);
  flame.onmouseleave = () => { status.textContent = root.bytes ? prefix + describe(focus) : "Nothing to show."; };
  flame.onmouseleave();
  listWithin(focus);
  byId("highlight").oninput = () => drawFlame(root, focus);
  // A phone resizes the page's height whenever its address bar slides.
  window.onresize = () => { if (flame.clientWidth !== pixels) drawFlame(root, focus); };
}

function setUpFlame() {
  for (const [name, [rows, weight]] of Object.entries(GRAPHS).filter(([, [, , known]]) => known)) {
    add(byId("graphs"), "button", {textContent: name}).onclick = ({target}) => {
      for (const button of byId("graphs").children) button.setAttribute("aria-pressed", button === target);
      const root = new Box(name === "Inferred" ? "(inferred)" : "all", null, weight);
      for (const entry of rows) if (weight(entry) > 0) root.add(entry);
      drawFlame(root, root);
    };
  }
  byId("graphs").firstChild.click();
}
