// SPDX-License-Identifier: GPL-2.0
// The table of all sites and groups.
"use strict";

const FIRST_ROWS = 15, MORE_ROWS = 100, FOUND_HOLDERS = 10;
const COLUMNS = [["Live", "live_bytes", size], ["Objects", "live_objects", commas], ["Grown", "grown_bytes", change],
                 ["Per hour", "bytes_per_hour", change], ["Lost", "lost_bytes", size], ["Allocations", "allocs", commas]];
const SCOPES = {
  "Everything": () => true,
  "Unreclaimable": entry => !entry.reclaimable,
  "Reclaimable": entry => entry.reclaimable,
  ...tables.group.length && tables.site.length
    ? {"Sites": entry => entry.type === "site", "Groups": entry => entry.type === "group"} : {},
};

// Sites and groups can overlap, so they are never added up.
function describeFound(found) {
  return ["site", "group"].flatMap(type => {
    const some = found.filter(entry => entry.type === type);
    const total = about(some.some(entry => entry.estimated)) + size(sum(some, entry => entry.live_bytes));
    return some.length ? `${counted(some.length, type)} with ${total}${type === "group" ? " (inferred)" : ""}` : [];
  }).join(", and ");
}

function addEntry(cell, entry) {
  addLink(cell, entry);
  if (entry.type === "group") add(cell, "span", {className: "tag inferred", textContent: "inferred"});
  if (entry.reclaimable) add(cell, "span", {className: "tag", textContent: "reclaimable"});
  if (entry.mostly_held) addMention(add(cell, "div", {className: "quiet", textContent: "held by "}), entry.holder);
}

function drawTable(rows = FIRST_ROWS) {
  const query = byId("search").value, order = byId("order").value, matches = search(query);
  // Reclaimable memory comes last, so that it buries nothing.
  const found = matches.filter(SCOPES[byId("scope").value]).sort(
    (a, b) => (b[order] > 0) - (a[order] > 0) || a.reclaimable - b.reclaimable || (b[order] ?? 0) - (a[order] ?? 0));
  const holders = searchHolders(query).slice(0, FOUND_HOLDERS);
  byId("found").textContent = found.length ? `${describeFound(found)}.`
    : matches.length ? `No match among these. Choose "Everything" for ${describeFound(matches)}.`
    : query.trim() ? `No site or group matches "${query.trim()}".` : "There are no sites.";
  byId("found-holders").replaceChildren();
  for (const holder of holders) addLink(add(byId("found-holders"), "li", {textContent: "Holder: "}), holder);
  fillTable(byId("entries"), "Allocated by", found.slice(0, rows), addEntry,
            COLUMNS.map(([title, field, format]) => [title, entry => figure(entry, entry[field], format)]));
  Object.assign(byId("more"), {
    hidden: found.length <= rows,
    textContent: `Show ${Math.min(found.length - rows, MORE_ROWS)} more of ${commas(found.length - rows)}`,
    onclick() {
      drawTable(rows + MORE_ROWS);
      byId("entries").rows[rows + 1].querySelector("a").focus();
    },
  });
}

function setUpTable() {
  for (const name of Object.keys(SCOPES)) add(byId("scope"), "option", {textContent: name});
  for (const [title, value] of COLUMNS) add(byId("order"), "option", {value, textContent: `By ${title.toLowerCase()}`});
  byId("search").oninput = byId("scope").onchange = byId("order").onchange = () => drawTable();
  for (const link of document.querySelectorAll("[data-order]")) {
    link.onclick = () => {
      [byId("search").value, byId("scope").value, byId("order").value] = ["", "Everything", link.dataset.order];
      drawTable();
    };
  }
  drawTable();
}
