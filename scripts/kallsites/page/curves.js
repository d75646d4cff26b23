// SPDX-License-Identifier: GPL-2.0
// Charts of bytes over time. Each line is drawn from zero, so it rises only if its own bytes do.
"use strict";

const REACH_PIXELS = 14;
const themed = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();const tickCount = width => Math.max(Math.floor(width / 110), 2);
// A power of two, so that the axis reads in round binary units.
const stepFor = peak => 2 ** Math.ceil(Math.log2(Math.max(peak, 6) / 6));

// The bytes of a site, group or holder at each time, or null.
function curveOf(item) {
  const curves = data.curves[item.type];
  if (!curves) return null;
  const number = curves.of[item.row], changes = curves.changes[number], bytes = curves.times.map(() => 0);
  for (let at = 0; at < changes.length; at += 2) bytes.fill(changes[at + 1], changes[at], changes[at + 2]);
  return {item, label: item.title, times: curves.times, bytes, estimated: curves.estimated.includes(number)};
}

// The visible line that passes nearest to a place, between its points too.
function lineAt(chart, {x, y}) {
  let nearest = null, least = REACH_PIXELS;
  for (const meta of chart.getSortedVisibleDatasetMetas()) {
    const next = meta.data.findIndex(point => point.x >= x);
    if (next < 0) continue;
    const a = meta.data[Math.max(next - 1, 0)], b = meta.data[next];
    const distance = Math.abs(a.y + (b.y - a.y) * (b.x > a.x ? (x - a.x) / (b.x - a.x) : 0) - y);
    if (distance < least) [nearest, least] = [{element: x - a.x < b.x - x ? a : b, datasetIndex: meta.index}, distance];
  }
  return nearest ? [{...nearest, index: chart.getDatasetMeta(nearest.datasetIndex).data.indexOf(nearest.element)}] : [];
}

function drawChart(canvas, lines) {
  const {times} = lines[0], span = times.at(-1) - times[0];
  const clock = seconds => new Date(seconds * 1000).toISOString()
    .slice(span > 86400 ? 5 : 11, span > 600 ? 16 : 19).replace("T", " ");
  const peak = Math.max(...lines.map(line => Math.max(...line.bytes)));
  const color = () => themed("quiet"), itemAt = hits => lines[hits[0]?.datasetIndex]?.item;
  Chart.Interaction.modes.line = lineAt;
  return new Chart(canvas, {
    type: "line",
    data: {datasets: lines.map((line, i) => ({
      label: line.label, data: line.bytes.map((y, at) => ({x: times[at], y})), clip: 4,
      borderColor: () => themed(line.item ? `line${i}` : "quiet"), borderDash: line.item ? [] : [4, 4],
      backgroundColor: () => themed(line.item ? `line${i}` : "quiet"),
      borderWidth: 2, pointRadius: times.length < 5 ? 3 : 0,
    }))},
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: {mode: "line"},
      onResize: (chart, {width}) => { chart.options.scales.x.ticks.maxTicksLimit = tickCount(width); },
      onHover: (_, hits) => { canvas.style.cursor = itemAt(hits) && lines.length > 1 ? "pointer" : ""; },
      onClick: (_, hits) => { if (itemAt(hits)) location.hash = anchorOf(itemAt(hits)); },
      scales: {
        x: {type: "linear", bounds: "data", grid: {display: false},
            title: {display: true, text: "UTC", padding: 0, color},
            ticks: {callback: clock, maxTicksLimit: tickCount(canvas.parentNode.clientWidth), precision: 0, maxRotation: 0, color}},
        y: {min: 0, grid: {color: () => themed("rule"), drawBorder: false},
            ticks: {callback: size, stepSize: stepFor(peak), color}},
      },
      plugins: {
        legend: {display: false},
        tooltip: {callbacks: {
          title: ([point]) => point.dataset.label,
          label: point => `${about(lines[point.datasetIndex].estimated)}${size(point.parsed.y)} at ${clock(point.parsed.x)}`,
        }},
      },
    },
  });
}

function drawTimeline({times, charted, totals, totalsEstimated}) {
  const peak = line => Math.max(...line.bytes);
  const lines = charted.map(row => curveOf(tables.site[row])).sort((a, b) => peak(b) - peak(a));
  lines.push({label: "all other sites", times, estimated: totalsEstimated,
              bytes: totals.map((total, at) => total - sum(lines, line => line.bytes[at]))});
  const chart = drawChart(byId("timeline"), lines);
  lines.forEach((line, i) => {
    const row = add(byId("legend"), "li");
    const box = add(row, "input", {type: "checkbox", checked: true, ariaLabel: `Draw ${line.label}`});
    box.style.accentColor = `var(--${line.item ? `line${i}` : "quiet"})`;
    box.onchange = () => {
      chart.setDatasetVisibility(i, box.checked);
      const shown = lines.filter((_, n) => chart.isDatasetVisible(n)).map(peak);
      chart.options.scales.y.ticks.stepSize = stepFor(Math.max(...shown));
      chart.update();
    };
    if (line.item) addLink(add(row, "span"), line.item);
    else add(row, "span", {className: "quiet", textContent: line.label});
    add(row, "b", {textContent: figure(line, line.bytes.at(-1))});
  });
  // The rest can be so much larger that it would flatten every line.
  if (lines.length > 1 && peak(lines.at(-1)) > 4 * peak(lines[0])) byId("legend").lastChild.firstChild.click();
}
