// SPDX-License-Identifier: GPL-2.0
// Draws the report's charts. Names enter the page only as text, never as markup.
"use strict";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const COLOURS = ["#d1495b", "#2e6fba", "#e8a020", "#2a9d8f", "#8e5bb5", "#6aa84f", "#a0663a", "#e377c2"];
const ROW_PIXELS = 18;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function drawTimeline({times, series, rest, restMark}) {
  const days = times.at(-1) - times[0] > 86400;
  const clock = seconds => new Date(seconds * 1000).toISOString()
    .slice(days ? 5 : 11, days ? 16 : 19).replace("T", " ");
  const datasets = [...series, {name: "all other sites", bytes: rest, mark: restMark}].map(({name, bytes, mark}, i) => {
    const colour = i < series.length ? COLOURS[i] : "#9aa4b2";
    return {label: name, mark, data: bytes.map((y, at) => ({x: times[at], y})), fill: i ? "-1" : "origin",
            borderColor: colour, backgroundColor: `${colour}b0`, borderWidth: 1, pointRadius: 0};
  });
  const peak = Math.max(1, ...rest.map((bytes, at) => series.reduce((sum, s) => sum + s.bytes[at], bytes)));
  const chart = new Chart(byId("timeline"), {
    type: "line",
    data: {datasets},
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: {mode: "index", intersect: false},
      scales: {
        x: {type: "linear", bounds: "data", grid: {display: false},
            title: {display: true, text: "UTC", padding: 0},
            ticks: {callback: clock, maxTicksLimit: 7, precision: 0, maxRotation: 0}},
        y: {stacked: true, min: 0, ticks: {callback: size, stepSize: 2 ** Math.ceil(Math.log2(peak / 6))}},
      },
      plugins: {
        legend: {display: false},
        tooltip: {callbacks: {title: items => clock(items[0].parsed.x),
                              label: item => `${item.dataset.mark}${size(item.parsed.y)}  ${item.dataset.label}`}},
      },
    },
  });
  datasets.forEach((dataset, i) => {
    const row = add(add(byId("legend"), "li"), "label", {title: dataset.label});
    const box = add(row, "input", {type: "checkbox", checked: true});
    box.style.accentColor = dataset.borderColor;
    box.onchange = () => {
      chart.setDatasetVisibility(i, box.checked);
      chart.update();
    };
    add(row, "span", {textContent: dataset.label});
    add(row, "b", {textContent: dataset.mark + size(dataset.data.at(-1).y)});
  });
}

function buildTree(stacks) {
  const node = (name, parent) => ({name, parent, bytes: 0, mark: "", places: new Set(), children: new Map()});
  const root = node("all", null);
  for (const [bytes, estimated, ...frames] of stacks) {
    let at = root;
    root.bytes += bytes;
    if (estimated) root.mark = "~";
    for (const [name, place] of frames.flatMap(frame => data.frames[frame])) {
      if (!at.children.has(name)) at.children.set(name, node(name, at));
      at = at.children.get(name);
      at.bytes += bytes;
      if (estimated) at.mark = "~";
      if (place) at.places.add(place);
    }
  }
  return root;
}

// The kernel's own functions are warm and those of modules are blue.
function colour(name) {
  const shade = [...name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 997, 0) % 30;
  return name.endsWith("]") ? `hsl(${190 + shade}, 70%, 76%)` : `hsl(${16 + shade}, 88%, 77%)`;
}

function matchingBytes(node, wanted) {
  if (node.parent && node.name.includes(wanted)) return node.bytes;
  return [...node.children.values()].reduce((sum, child) => sum + matchingBytes(child, wanted), 0);
}

function drawFlame(root, focus) {
  const flame = byId("flame"), status = byId("status"), wanted = byId("search").value;
  const share = bytes => `${size(bytes)}, ${(100 * bytes / root.bytes).toFixed(1)}%`;
  const describe = node => `${node.name}: ${node.mark}${share(node.bytes)}  ${[...node.places].slice(0, 4).join(" ")}`;
  const matching = wanted ? `Matching: ${root.mark}${share(matchingBytes(root, wanted))}. ` : "";
  const pixels = flame.clientWidth;
  let rows = 0;

  function box(node, depth, left, width) {
    const div = add(flame, "div", {textContent: width * pixels > 24 ? node.name : "", title: describe(node)});
    Object.assign(div.style, {top: `${depth * ROW_PIXELS}px`, left: `${100 * left}%`,
                              width: `${100 * width}%`, background: colour(node.name)});
    div.classList.toggle("match", Boolean(wanted && node.parent) && node.name.includes(wanted));
    div.onclick = () => drawFlame(root, node);
    div.onmouseenter = () => { status.textContent = matching + div.title; };
    rows = Math.max(rows, depth + 1);
    return div;
  }

  function subtree(node, depth, left) {
    const width = node.bytes / focus.bytes;
    if (width * pixels < 3) return;
    box(node, depth, left, width);
    for (const child of [...node.children.values()].sort((a, b) => b.bytes - a.bytes)) {
      subtree(child, depth + 1, left);
      left += child.bytes / focus.bytes;
    }
  }

  flame.replaceChildren();
  const above = [];
  for (let node = focus.parent; node; node = node.parent) above.unshift(node);
  above.forEach((node, depth) => box(node, depth, 0, 1).classList.add("above"));
  if (root.bytes) subtree(focus, above.length, 0);
  flame.style.height = `${rows * ROW_PIXELS}px`;
  flame.onmouseleave = () => {
    status.textContent = root.bytes ? matching + describe(focus) : "Nothing to show.";
  };
  flame.onmouseleave();
  byId("search").oninput = window.onresize = () => drawFlame(root, focus);
}

for (const [name, stacks] of data.graphs) {
  add(byId("graphs"), "button", {textContent: name}).onclick = ({target}) => {
    for (const button of byId("graphs").children) button.setAttribute("aria-pressed", button === target);
    const root = buildTree(stacks);
    drawFlame(root, root);
  };
}
byId("graphs").firstChild.click();
if (data.timeline.times) drawTimeline(data.timeline);
