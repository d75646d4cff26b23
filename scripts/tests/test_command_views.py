# SPDX-License-Identifier: GPL-2.0
"""The HTML report in a browser, and top in a terminal."""

import pytest
from selenium.webdriver.common.by import By

from browser import chromium
from command_kit import (HOSTILE, MARKED, Terminal, groups, kallsites, many_sites, marked, sample,
                         site, survey_tsv, tsv, write_recording)


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser, tmp_path):
    """Opens the report on tmp_path/input; gives a function that finds elements."""
    def load():
        kallsites("report", tmp_path / "input", "-o", tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)

    yield load
    # A script error shows here, and so does any fetch, which the page's policy forbids.
    assert browser.get_log("browser") == []


def test_report_charts_and_tables(page, browser, tmp_path):
    write_recording(tmp_path / "input", map(sample, (1, 2, 3)), HOSTILE, {"leaks": HOSTILE})
    find = page()
    first = browser.execute_script("return Chart.getChart('timeline').data.datasets[0]")
    assert first["label"].startswith("kstrdup \N{LEFTWARDS ARROW} nic_event [nic]")
    assert [point["y"] for point in first["data"]] == [64000, 128000, 192000]
    assert [cell.text for cell in find("#lost td")[:2]] == ["640 B", "10"]
    find("#lost summary")[0].click()
    assert "nic_event+0x10/0x80 [nic]" in find("#lost pre")[0].text
    assert "nic_devices [nic]\nsk_alloc" in find("#retained tbody tr")[0].text

    assert find("img") == []
    for selector in ("header", "#legend", "#flame", "#retained", "section:last-of-type pre"):
        assert HOSTILE in find(selector)[0].get_attribute("textContent")


def test_report_flame_graph_zooms_and_searches(page, tmp_path):
    (tmp_path / "input").write_text(tsv(sample(), caveat_sampled=HOSTILE))
    find = page()

    def share(name):
        return find(f"#flame [title^='{name}']")[0].size["width"] / find("#flame")[0].size["width"]

    assert share("kstrdup") == pytest.approx(64000 / 1464704, abs=0.002)
    find("#flame [title^=nic_event]")[0].click()
    assert share("kstrdup") == 1 and not find("#flame [title^=sk_alloc]")
    find("#flame [title^='all:']")[0].click()
    find("#search")[0].send_keys("[nic]")
    assert len(find("#flame .match")) == 3
    assert find("#status")[0].text.startswith("Matching: 1.1 MiB, 76.0%")
    find("#graphs button")[1].click()
    assert share("alloc_inode") == 1
    assert [caveat.text for caveat in find(".caveat")] == [HOSTILE]


def test_report_totals_include_sites_too_small_to_draw(page, browser, tmp_path):
    sites = many_sites(7000)
    (tmp_path / "input").write_text(tsv(sites))
    page()
    assert browser.execute_script("return buildTree(data.graphs[0][1]).bytes") == sum(
        s["live_bytes"] for s in sites if not s["reclaimable"])


def test_report_of_nothing(page, tmp_path):
    (tmp_path / "input").write_text(tsv([], scan="none"))
    text = page()("body")[0].text
    assert "Nothing to show" in text and "No scan was run" in text


def test_report_says_what_each_figure_covers(page, tmp_path):
    (tmp_path / "input").write_text(tsv(marked(), **MARKED))
    find = page()

    def cells(table):
        return [[cell.text for cell in row.find_elements(By.TAG_NAME, "td")]
                for row in find(f"#{table} tbody tr")]

    burst, steady = cells("grown")
    assert burst == ["~+1.1 MiB", "~+0", "-", "2 of 30",
                     "sk_prot_alloc \N{LEFTWARDS ARROW} inet_create (stack cut short)",
                     "merged-1152"]
    assert steady[:3] == ["+3.0 KiB", "+0", "+36.0 KiB"]
    assert [row[0] for row in cells("retained")] == ["1.0 KiB"]
    assert cells("lost")[0][-1].startswith("2 from sk_prot_alloc")
    assert "judged 5.0 MiB of kernel memory, and did not judge 70.0 MiB" in find("#verdict")[0].text
    assert find("#flame [title^='(cut short: depth): ~1.1 MiB']")
    assert find("#flame [title^='drip [nic]: 3.0 KiB']")
    assert "signal_cache" not in (tmp_path / "report.html").read_text()


def test_report_of_an_inconclusive_scan_gives_no_lost_figure(page, tmp_path):
    (tmp_path / "input").write_text(tsv(sample()[:2], scan="inconclusive: it was interrupted"))
    find = page()
    assert find("#verdict")[0].text.startswith("Unknown")
    assert "it was interrupted" in find("#verdict")[0].text
    assert "None found" not in find("body")[0].text
    assert "Lost" not in [button.text for button in find("#graphs button")]


def test_top_and_diff_mark_what_is_not_exact(tmp_path):
    (tmp_path / "tsv").write_text(tsv(marked(), **MARKED, scan="none"))
    with Terminal("top", tmp_path / "tsv") as terminal:
        screen = terminal.press(until="(cut short: depth)")
    assert screen[2] == MARKED["caveat_thinned"]
    assert " ".join(screen[4].split()) == (
        "~1.1 MiB ~1,024 ~+1.1 MiB - ~0 - sk_prot_alloc, merged-1152")
    assert "+36.0 KiB" in screen[5] and "~" not in screen[5]

    (tmp_path / "empty").write_text(tsv([]))
    out = kallsites("diff", tmp_path / "empty", tmp_path / "tsv")
    assert "\n~+1.1 MiB in +1,024 objects of merged-1152" in out and "\n+3.0 KiB in" in out
    assert "(cut short: depth)" in out and MARKED["caveat_thinned"] in out
    out = kallsites("diff", tmp_path / "empty", tmp_path / "tsv", "--by", "cache")
    assert "~1.1 MiB  merged-1152" in out and "signal_cache" not in out


def test_top_sorts_selects_and_searches(tmp_path):
    (tmp_path / "tsv").write_text(tsv(sample()))
    with Terminal("top", tmp_path / "tsv") as terminal:
        screen = terminal.press(until="nic_open+0x10/0x80 [nic]")
        assert "ring_alloc [nic]" in screen[4] and "1.0 MiB" in screen[4]
        assert "sk_alloc" in terminal.press("Down", until="  sk_alloc+0x10")[5]
        assert "+62.5 KiB" in terminal.press("g", until="nic_event+0x10")[4]
        assert "4.0 MiB" in terminal.press("l", "r", until="vfs_open+0x10")[4]
        terminal.press("/", "onerror", "Enter", until=f"  {HOSTILE}+0x10")
        terminal.press("/", "zz", until="No site matches")
        terminal.tmux("resize-window", "-x", "20", "-y", "3")
        terminal.press("Enter", "End", "]", until="q quit")
        assert terminal.quit() == 0


def test_report_shows_groups_as_inferred(page, browser, tmp_path):
    sites = [site("kmemdup", 9, retainers="group 1")]
    (tmp_path / "input").write_text(tsv(sites) + survey_tsv(groups(), estimated=1))
    find = page()
    assert [[cell.text for cell in row.find_elements(By.TAG_NAME, "td")[:4]]
            for row in find("#inferred tbody tr")[:4]] == [
        ["8.0 MiB", "4,096", "2.0 MiB", "likely kstrdup \N{LEFTWARDS ARROW} nic_event [nic]"],
        ["~2.0 MiB", "~1,024", "~0 B", "points to nic_ops [nic], nic_timeout.cold"],
        ["1.0 MiB", "512", "0 B", "likely sk_alloc or kmemdup"],
        ["512.0 KiB", "256", "-", "unknown"]]
    assert len(find("#inferred-lost tbody tr")) == len(find("#inferred-reclaimable tbody tr")) == 1
    assert len(find("h2 .inferred")) == 3
    assert "2.0 MiB with no site is lost" in find("#unseen")[0].text
    assert find("#retained td")[-1].text.endswith("nic_event [nic] (group 1, inferred)")
    assert [row.text.split("\n") for row in find(".ram li")] == [["free", "768.0 MiB"],
                                                                 ["slab", "256.0 MiB"]]
    assert find("#verdict b")[0].text == "0 B" and not find("#flame [title^=kstrdup]")
    find("#graphs button")[-1].click()
    assert find("#flame [title^='(inferred): ~11.5 MiB']")
    assert find("#flame [title^='points to nic_ops [nic], nic_timeout.cold: ~2.0 MiB']")
    assert find("img") == [] and HOSTILE in find("#inferred")[0].get_attribute("textContent")


def test_report_of_a_survey_alone_has_no_figure_of_sites(page, tmp_path):
    (tmp_path / "input").write_text(survey_tsv(groups(), scan="none"))
    find = page()
    assert [tile.get_attribute("id") for tile in find(".tiles > div")] == ["unseen"]
    assert "lost" not in find("#unseen")[0].text and find("#flame [title^=kstrdup]")


def test_top_lists_groups_among_the_sites(tmp_path):
    (tmp_path / "tsv").write_text(tsv(sample()) + survey_tsv(groups()))
    with Terminal("top", tmp_path / "tsv") as terminal:
        screen = terminal.press(until="likely the stack of site 3:")
        rows = [" ".join(row.split()) for row in screen]
        first = rows.index("8.0 MiB 4,096 - - - 2.0 MiB (inferred) likely kstrdup, kmalloc-2k")
        assert rows[first + 2].endswith("ring_alloc [nic], page")
        assert rows[1].startswith("1.4 MiB unreclaimable")
        assert any(row.startswith("With no site: ~11.5 MiB unreclaimable") for row in rows)
        assert "(inferred)" not in "".join(terminal.press("i", until="i shows them"))
        terminal.press("i", "/", "nic_ops", "Enter", until="group 2 (inferred)")
