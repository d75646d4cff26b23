# SPDX-License-Identifier: GPL-2.0
"""The HTML report in a browser."""

import re

import pytest
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

import real_runs
from browser import Page, chromium
from command_kit import (HOSTILE, MARKED, groups, kallsites, many_sites, marked, sample, site,
                         survey_tsv, tsv, write_recording)
from kallsites.source import Source
from kallsites.verdict import judge
from view_kit import (MOUNT, READER, held_sites, holders, holders_tsv, page_sites, sites_tsv,
                      write_held)

# What sticks out of the screen or its box, and each name of up to 30 letters that is broken.
CRAMPED = """
const root = document.querySelector("dialog[open]") ?? document.documentElement, found = [];
if (root.scrollWidth > root.clientWidth) found.push("the page");
for (const box of root.querySelectorAll("section, article, table, td, li, #stack")) {
  if (box.scrollWidth > box.clientWidth + 1) found.push(box.innerText.slice(0, 80));
}
for (const name of root.querySelectorAll(".name, #stack div")) {
  for (const word of name.textContent.matchAll(/(?<!\\S)\\w{1,30}(?=\\s|\\+|$)/g)) {
    const range = new Range();
    range.setStart(name.firstChild, word.index);
    range.setEnd(name.firstChild, word.index + word[0].length);
    if (range.getClientRects().length > 1) found.push(word[0]);
  }
}
return found;"""
# The luminance of the page, and the lowest contrast of any text with what is behind it.
CONTRAST = """
const channels = colour => colour.match(/[\\d.]+/g).map(Number);
const light = colour => channels(colour).slice(0, 3).map(c => ((c / 255 + .055) / 1.055) ** 2.4)
  .reduce((total, c, i) => total + c * [.2126, .7152, .0722][i], .05);
const behind = e => channels(getComputedStyle(e).backgroundColor)[3] === 0
  ? behind(e.parentElement) : light(getComputedStyle(e).backgroundColor);
const ratios = [...document.querySelectorAll("body *")]
  .filter(e => e.offsetWidth && [...e.childNodes].some(node => node.data?.trim()))
  .map(e => light(getComputedStyle(e).color) / behind(e));
return [behind(document.body), Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)))];"""
DEAD_LINKS = """
return [...document.links].map(link => link.hash.slice(1)).filter(anchor => !byId(anchor)
  && ![...entries, ...tables.holder].some(item => anchorOf(item) === anchor));"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def report(browser, tmp_path):
    """Opens the report on a text, or on a file."""
    def load(source, **screen):
        if isinstance(source, str):
            (tmp_path / "input").write_text(source)
            source = tmp_path / "input"
        kallsites("report", source, "-o", path := tmp_path / f"{source.name}.html")
        return Page(browser, path, **screen)

    yield load
    # A script error shows here, and so does any fetch, which the page's policy forbids.
    assert browser.get_log("browser") == []


def assert_verdict_is_first(page, source):
    verdict = judge(Source(str(source)))
    assert page.text("main > :first-child h1") == verdict.headline
    assert page.texts("main > :first-child #trust li")[:len(verdict.not_covered)] \
        == verdict.not_covered
    shown = verdict.findings[:3]
    assert page.texts("main > .findings h3") == [finding.summary for finding in shown]
    assert page.texts("main > .findings dd") == [
        sentence for finding in shown for sentence in finding.sentences.values()]
    return verdict


def assert_readable(page, scheme):
    assert page.run(CRAMPED) == []
    background, contrast = page.run(CONTRAST)
    assert (background < 0.1) == (scheme == "dark") and contrast >= 4.5


def test_the_verdict_comes_first_and_leads_along_a_path(report, tmp_path):
    page = report(source := write_held(tmp_path / "rec"))
    assert len(assert_verdict_is_first(page, source).findings) >= 2
    assert page.run(DEAD_LINKS) == []

    page.one(".finding a[href='#holder-1']").click()
    assert page.shows("Holder: process")["Keeps alive"] == "50.0 MiB"
    assert page.lines("curve") == [[READER, [18 << 20, 34 << 20, 50 << 20]]]
    assert page.cells("parts") == [
        ["udp_sendmsg (site 1, kmalloc-2k)", "48.0 MiB", "24,576"],
        ["inet_create (site 3, UDP)", "1.0 MiB", "1,024"],
        ["likely sk_alloc or kmemdup (group 3, kmalloc-2k, inferred)", "1.0 MiB", "512"]]

    page.one("#parts a").click()
    assert page.shows("site 1,")["Allocated in all"] == "195.3 MiB"
    assert page.lines("curve") == [["udp_sendmsg", [16 << 20, 32 << 20, 48 << 20]]]
    assert page.texts(".path li")[:3] == [READER, "fd 3", "inet_create (site 3, UDP)"]
    assert page.text("#stack").split("\n")[:2] == ["__alloc_skb+0x10/0x80", "udp_sendmsg+0x10/0x80"]
    page.one(".path [href='#group-3']").click()
    assert page.shows("group 3,")["Live"] == "1.0 MiB"
    assert page.lines("curve")[0][1] == [1 << 20] * 3
    page.driver.back()
    page.shows("site 1,")
    page.close()

    assert [" ".join(row.split()) for row in page.texts(".holders li")] == [
        f"{READER} 50.0 MiB", f"{MOUNT} likely 800.0 KiB of pages too 200 dying cgroups 400.0 KiB"]
    assert [row[0].partition("\n")[2] for row in page.cells("entries")[:2]] == [
        f"held by {READER}", ""]
    page.one("#tile-lost a").click()
    assert page.shows("site 2,")["Lost"] == "24.0 MiB"
    mount = page.open("holder-2", "Holder: mount")
    assert (mount["Dying cgroups"], mount["Likely pages beside"]) == ("200", "800.0 KiB")
    assert page.texts(".path li") == [MOUNT, HOSTILE] and page.all("img") == []


def test_groups_of_a_later_survey_are_not_taken_for_those_of_a_path(report):
    page = report(sites_tsv(held_sites()) + survey_tsv(groups(), scan="none")
                  + holders_tsv(holders()))
    page.open("site-1")
    assert "kmalloc-2k (group 3)" in page.texts(".path span")
    assert not page.all("dialog [href^='#group']")


def test_each_line_is_its_own_and_leads_to_its_site(report, tmp_path):
    write_recording(tmp_path / "rec", map(sample, (1, 2, 3)), HOSTILE, {"leaks": HOSTILE})
    page = report(tmp_path / "rec")
    lines = page.lines("timeline")
    assert ["nic_event [nic]", [64000, 128000, 192000]] in lines
    assert ["nic_open [nic]", [1 << 20] * 3] in lines and lines[-1] == ["all other sites", [0] * 3]
    # Where the flat line is drawn, a quarter of the way along and so between two points.
    x, y, end = page.run("""
        const chart = Chart.getChart("timeline");
        const [a, b, c] = chart.getDatasetMeta(arguments[0]).data;
        chart.canvas.scrollIntoView();
        return [(a.x + b.x - chart.width) / 2, a.y - chart.height / 2, c.y - chart.height / 2]""",
                         [label for label, _ in lines].index("nic_open [nic]"))
    assert y == end
    ActionChains(page.driver).move_to_element_with_offset(
        page.one("#timeline"), int(x), int(y)).click().perform()
    page.shows("site 2,")
    assert page.texts("dialog .links li") == ["nic_devices [nic]",
                                              "do_syscall_64 (site 4, kmalloc-64)"]
    page.close()

    assert page.cells("lost") == [["nic_event [nic] site 3, kmalloc-64", "640 B", "10"]]
    page.one("#legend [href='#site-3']").click()
    page.shows("site 3,")
    assert "nic_event+0x10/0x80 [nic]" in page.text("#stack")
    page.open("site-5")
    assert page.all("img") == []
    for selector in ("header", "#legend", "#flame", "#entries", "#module pre", "#stack",
                     "dialog .links"):
        assert HOSTILE in page.one(selector).get_attribute("textContent")


def test_the_rest_does_not_flatten_the_lines(report, tmp_path):
    write_recording(tmp_path / "rec", (
        [site("large", 10**6), *(site(f"f{n}", step) for n in range(8))] for step in (1, 2)))
    page = report(tmp_path / "rec")
    assert page.run("return Chart.getChart('timeline').scales.y.max") == 128
    page.all("#legend input")[-1].click()
    assert page.run("return Chart.getChart('timeline').scales.y.max") == 64 << 20


def test_search_takes_what_people_paste(report, tmp_path):
    page = report(write_held(tmp_path / "rec"))
    fingerprint = Source(str(tmp_path / "rec"))[-1].sites[2].fingerprint
    for query, expected in {
            "  nic_EVENT ": ["site-2", "group-1"], "UDP": ["site-1", "site-3"],
            "Nic_Event+0x10/0x80 [nic] (unloaded)": ["site-2", "group-1"],
            "[  12.345678]  ? udp_sendmsg+0x99/0xf20": ["site-1"],
            "cgroup_mkdir.isra.0 + 0x10 / 0x80  kernel/cgroup/cgroup.c:57": ["site-4"],
            "sk_prot_alloc+0x10/0x80\tinet_create+0x10/0x80": ["site-3"],
            " KMALLOC-1K": ["site-2"], "reader": ["site-1", "site-3"], fingerprint: ["site-3"],
            " 4 ": ["group-4", "site-4"], "Site  4": ["site-4"], "g4": ["group-4"],
            "77": ["site-1", "site-3"], "site 77": [], "(.*": []}.items():
        page.search(query)
        assert page.run("return [...byId('entries').querySelectorAll('td > a')]"
                        ".map(link => link.hash.slice(1))") == expected, query
    assert page.text("#found") == 'No site or group matches "(.*".'
    page.search("nic_event")
    assert page.text("#found") == "1 site with 24.0 MiB, and 1 group with 8.0 MiB (inferred)."
    page.one("#scope").send_keys("Reclaimable")
    assert page.text("#found").startswith('No match among these. Choose "Everything" for 1 site')
    page.search("READER")
    assert page.texts("#found-holders a") == [READER]


def test_flame_graph_zooms_searches_and_leads_to_sites(report):
    page = report(tsv(sample(), caveat_sampled=HOSTILE))

    def box(name):
        return page.one(f"#flame [title^='{name}']")

    def share(name):
        return box(name).rect["width"] / page.one("#flame").rect["width"]

    assert share("kstrdup") == pytest.approx(64000 / 1464704, abs=0.002)
    box("do_syscall_64").click()
    assert share("do_syscall_64") == 1 and not page.all("#flame [title^=kstrdup]")
    assert page.cells("within")[0] == ["nic_open [nic] site 2, page", "1.0 MiB"]
    box("all:").click()
    box("nic_event").click()
    page.shows("site 3,")
    page.close()
    page.one("#highlight").click()
    page.press(" [NIC] ")
    assert len(page.all("#flame .match")) == 3
    assert page.text("#status").startswith("Matching: 1.1 MiB, 76.0%")
    page.search("absent", "#highlight")
    assert page.text("#status").startswith('No function here matches "absent". all: 1.4 MiB')
    page.all("#graphs button")[1].click()
    assert share("alloc_inode") == 1
    assert page.texts(".caveat") == [HOSTILE]


def test_the_keyboard_reaches_a_stack_and_copies_it_as_lines(report, tmp_path):
    page = report(write_held(tmp_path / "rec"), width=390)
    page.one("#highlight").send_keys(Keys.TAB)
    for keys, name in (([], "all"), ([Keys.DOWN], "do_syscall_64"), ([Keys.RIGHT], "worker_thread"),
                       ([Keys.LEFT, Keys.ENTER, Keys.RIGHT], "do_syscall_64"),
                       ([Keys.ESCAPE], "all"), ([Keys.DOWN] * 3 + [Keys.UP], "udp_sendmsg")):
        page.press(*keys)
        assert page.focused().text == name and page.text("#status").startswith(f"{name}: ")
    page.press(Keys.ENTER)
    page.shows("site 1,")
    page.press(*[Keys.TAB] * len(page.all("dialog a, #copy")), Keys.ENTER)
    assert page.focused().text == "Copied"
    page.close()
    assert page.focused().text == "udp_sendmsg"

    pad = page.run("return add(document.body, 'textarea')")
    pad.send_keys(Keys.CONTROL, "v")
    assert pad.get_attribute("value").splitlines() == held_sites()[0]["stack"].split(";")


@pytest.mark.parametrize("width, scheme", [(390, "dark"), (390, "light"), (1280, "dark")])
def test_it_is_readable_on_a_phone_and_in_the_dark(report, tmp_path, width, scheme):
    page = report(write_held(tmp_path / "rec"), width=width, scheme=scheme)
    page.search("nic", "#highlight")
    assert_readable(page, scheme)
    for anchor, name in (("site-4", ""), ("group-1", ""), ("holder-1", "Holder")):
        page.open(anchor, name)
        assert_readable(page, scheme)


def test_the_table_and_the_flame_graph_hold_every_site(report):
    sites = many_sites(7000)
    page = report(tsv(sites))
    unreclaimable = sum(s["live_bytes"] for s in sites if not s["reclaimable"])
    assert page.text("#status") == f"all: {unreclaimable / 2**20:.1f} MiB, 100.0%"
    assert page.text("#found").startswith("7,000 sites") and len(page.cells("entries")) == 15
    page.one("#more").click()
    assert len(page.cells("entries")) == 115
    page.one("#leaks [data-order]").click()
    assert {row[5] for row in page.cells("entries")} == {"64 B"}
    smallest = min(range(7000), key=lambda n: sites[n]["live_bytes"])
    page.open(f"site-{smallest + 1}")
    assert page.text("#stack").split("\n") == sites[smallest]["stack"].split(";")


def test_pages_say_what_is_known_of_them(report):
    page = report(sites_tsv(page_sites()))
    assert page.cells("unreferenced") == [["fill_ring [nic] site 2, page", "1.0 MiB"]]
    assert [(row[0].split()[0], row[1]) for row in page.cells("orphaned")] == [
        ("map_buffer", "512.0 KiB")]
    assert "No reference found" not in page.open("site-1")
    assert page.open("site-3")["Orphaned"] == "512.0 KiB" and "(pinned)" in page.text("dialog")
    page.open("site-4")
    assert "(page_frag). This stack only made the pool grow" in page.text("dialog")


def test_report_of_nothing(report):
    text = report(tsv([], scan="none")).text("body")
    assert "Nothing to show" in text and "No scan was run" in text and "There are no sites" in text


def test_report_says_what_each_figure_covers(report, tmp_path):
    page = report(tsv(marked(), **MARKED))
    assert page.cells("grown") == [["inet_create site 1, merged-1152", "~+1.1 MiB", "-"],
                                   ["drip [nic] site 2, kmalloc-64", "+3.0 KiB", "+36.0 KiB"]]
    assert page.cells("entries")[0][1:] == ["~1.1 MiB", "~1,024", "~+1.1 MiB", "-", "~0 B", "~0"]
    assert "judged 5.0 MiB of kernel memory, and did not judge 70.0 MiB" in page.text("#coverage")
    assert page.all("#flame [title^='(cut short: depth): ~1.1 MiB']")
    assert page.all("#flame [title^='drip [nic]: 3.0 KiB']")
    assert "signal_cache" not in (tmp_path / "input.html").read_text()

    burst = page.open("site-1")
    assert (burst["Per hour"], burst["Intervals it rose in"]) == ("Not steady", "2 of 30")
    assert "Held" not in burst and page.text("#stack").endswith("\n(cut short: depth)")
    assert page.open("site-2")["Held"] == "1.0 KiB"
    assert page.texts("dialog .links li") == ["2 from inet_create (site 1, merged-1152)",
                                              "nic_list [nic]"]


def test_report_of_an_inconclusive_scan_gives_no_lost_figure(report):
    page = report(tsv(sample()[:2], scan="inconclusive: it was interrupted")
                  + survey_tsv([], scan="none", ram_slab=1 << 20))
    assert page.text(".status") == "NO PROBLEM SEEN"
    assert page.text("#tile-lost").startswith("Unknown")
    assert all("it was interrupted" in page.text(part) for part in ("#tile-lost", "#trust"))
    assert "None found" not in page.text("body") and "Lost" not in page.texts("#graphs button")
    assert {row[5] for row in page.cells("entries")} == {"-"}
    assert page.open("site-1")["Lost"] == "Unknown"


def test_report_shows_groups_as_inferred(report):
    page = report(tsv([site("kmemdup", 9, retainers="group 1")])
                  + survey_tsv(groups(), estimated=1))
    rows = page.cells("entries")
    assert [[row[0].partition(" group")[0], *row[1:3], row[5]] for row in rows[:4]] == [
        ["likely nic_event [nic]", "8.0 MiB", "4,096", "2.0 MiB"],
        ["points to nic_ops [nic], nic_timeout.cold", "~2.0 MiB", "~1,024", "~0 B"],
        ["likely sk_alloc or kmemdup", "1.0 MiB", "512", "0 B"],
        ["unknown", "512.0 KiB", "256", "-"]]
    assert len(page.all("#entries .inferred")) == 6 and rows[-1][0].endswith("reclaimable")
    assert len(page.cells("inferred-lost")) == 1
    assert "2.0 MiB with no site is lost" in page.text("#tile-inferred")
    assert [row.split("\n") for row in page.texts(".ram li")] == [["free", "768.0 MiB"],
                                                                  ["slab", "256.0 MiB"]]
    assert page.text("#tile-lost b") == "0 B" and not page.all("#flame [title^=kstrdup]")
    page.all("#graphs button")[-1].click()
    assert page.all("#flame [title^='(inferred): ~11.5 MiB']")
    assert page.all("#flame [title^='points to nic_ops [nic], nic_timeout.cold: ~2.0 MiB']")
    assert page.all("img") == [] and HOSTILE in page.text("#entries")
    page.open("site-1")
    assert page.texts("dialog .links a") == [
        "likely nic_event [nic] (group 1, kmalloc-2k, inferred)"]
    page.open("group-1")
    assert "Likely stack" in page.texts("dialog h3") and page.all("dialog .inferred")


def test_report_of_a_survey_alone_has_no_figure_of_sites(report):
    page = report(survey_tsv(groups(), scan="none"))
    assert [tile.get_attribute("id") for tile in page.all(".tiles > div")] == ["tile-inferred"]
    assert "lost" not in page.text("#tile-inferred") and page.all("#flame [title^=kstrdup]")


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_pages_of_real_runs(report, boot, tmp_path):
    real_runs.record(boot(memory_mib=1024), tmp_path)
    for name, lost, doubt in (("complete", r"\d", "could not be checked"),
                              ("sampled", "~", "~ marks an estimate"),
                              ("inconclusive", "Unknown", "it was interrupted"),
                              ("unscanned", "Unknown", "no scan was run")):
        page = report(tmp_path / name, width=390, scheme="dark")
        assert_verdict_is_first(page, tmp_path / name)
        assert_readable(page, "dark")
        assert doubt in page.text("#trust") and page.run(DEAD_LINKS) == []
        page.search(" Leaky_New_Message+0x1/0x2 [kallsites_leaky]")
        page.one("#entries [href^='#site']").click()
        assert re.match(lost, page.shows("site")["Lost"])
        assert "leaky_write+" in page.text("#stack")
        assert_readable(page, "dark")

    page = report(tmp_path / "complete")
    page.one(".holders a").click()
    page.shows("Holder: process")
    assert page.text("#view-title").startswith("process collector/")
    page.one("#all-parts").click()
    assert len(page.cells("parts")) > 10 and page.run(DEAD_LINKS) == []
    page.one("#parts a").click()
    page.shows("site")
    assert "udp_sendmsg+" in page.text("#stack") and "UDP socket" in page.texts(".path li")[1]
