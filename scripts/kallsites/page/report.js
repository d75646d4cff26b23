// SPDX-License-Identifier: GPL-2.0
// Starts the page.
"use strict";

setUpTable();
setUpFlame();
if (data.curves.site && byId("timeline")) drawTimeline(data.curves.site);

window.onhashchange = showView;
view.oncancel = leaveView;
view.onclick = ({target}) => { if (target === view) leaveView(); };
showView();

matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  for (const chart of Object.values(window.Chart?.instances ?? {})) chart.update();
};
