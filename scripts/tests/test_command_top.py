# SPDX-License-Identifier: GPL-2.0
"""top in a terminal."""

from command_kit import (HOSTILE, MARKED, Terminal, groups, kallsites, marked, sample, survey_tsv,
                         tsv)
from view_kit import MOUNT, READER, write_held


def listed(screen):
    """The rows between the headings and the first blank line."""
    rows = [" ".join(row.split()) for row in screen]
    first = next(n for n, row in enumerate(rows) if "LIVE OBJECTS" in row) + 1
    return rows[first:rows.index("", first)]


def test_top_and_diff_mark_what_is_not_exact(tmp_path):
    (tmp_path / "tsv").write_text(tsv(marked(), **MARKED, scan="none"))
    with Terminal("top", tmp_path / "tsv") as terminal:
        screen = terminal.press(until="(cut short: depth)")
    assert screen[2] == MARKED["caveat_thinned"]
    assert " ".join(screen[4].split()) == (
        "~1.1 MiB ~1,024 ~+1.1 MiB - ~0 - 1 inet_create, merged-1152")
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
        assert "2  nic_open [nic], page" in screen[4] and "1.0 MiB" in screen[4]
        assert "250.1 KiB" in terminal.press("Down", until="  sk_alloc+0x10")[5]
        assert "+62.5 KiB" in terminal.press("g", until="nic_event+0x10")[4]
        terminal.press("Enter", until="No holder: the scan found site 3 lost.")
        assert "4.0 MiB" in terminal.press("l", "r", until="vfs_open+0x10")[4]
        terminal.press("/", "onerror", "Enter", until=f"  {HOSTILE}+0x10")
        terminal.press("/", "zz", until="No site matches")
        terminal.tmux("resize-window", "-x", "20", "-y", "3")
        terminal.press("Enter", "End", "]", until="q quit")
        assert terminal.quit() == 0


def test_top_lists_groups_among_the_sites(tmp_path):
    (tmp_path / "tsv").write_text(tsv(sample()) + survey_tsv(groups()))
    with Terminal("top", tmp_path / "tsv") as terminal:
        screen = terminal.press(until="likely the stack of site 3:")
        rows = [" ".join(row.split()) for row in screen]
        first = rows.index("8.0 MiB 4,096 - - - 2.0 MiB g1 "
                           "(inferred) likely nic_event [nic], kmalloc-2k")
        assert rows[first + 2].endswith("nic_open [nic], page")
        assert rows[1].startswith("1.4 MiB unreclaimable")
        assert any(row.startswith("With no site: ~11.5 MiB unreclaimable") for row in rows)
        assert "(inferred)" not in "".join(terminal.press("i", until="i shows them"))
        terminal.press("i", "/", "nic_ops", "Enter", until="group 2 (inferred)")


def test_top_totals_by_function_module_cache_and_holder(tmp_path):
    with Terminal("top", write_held(tmp_path / "rec"), columns=109, rows=40) as terminal:
        terminal.press(until="FUNCTION, MEMORY")
        assert listed(terminal.press("b", until="SITE  FUNCTION\n"))[0] == (
            "48.0 MiB 24,576 0 B udp_sendmsg, 1 site")
        assert listed(terminal.press("b", until="SITE  MODULE"))[:3] == [
            "49.4 MiB 25,800 0 B (kernel), 3 sites", "24.0 MiB 24,576 0 B nic, 1 site",
            "~10.0 MiB ~5,120 - nic (inferred), 2 groups"]
        terminal.press("b", until="SITE  CACHE")
        assert listed(terminal.press("Enter", until="kmalloc-2k (Esc goes back)")) == [
            "48.0 MiB 24,576 0 B 1 udp_sendmsg, kmalloc-2k",
            "400.0 KiB 200 0 B 4 cgroup_mkdir, kmalloc-2k"]
        mount = f"400.0 KiB 200 - {MOUNT}"
        assert listed(terminal.press("b", until="SITE  HOLDER")) == [
            f"50.0 MiB 26,112 - {READER}", mount]
        screen = terminal.press("/", "mkdir", until="search: mkdir")
        assert listed(screen) == [mount] and f"{MOUNT}, and likely 800.0 KiB of pages" in screen


def test_top_follows_a_path_and_comes_back(tmp_path):
    with Terminal("top", write_held(tmp_path / "rec"), rows=40) as terminal:
        terminal.press(until=f"path: {READER} > fd 3 > inet_create (site 3, UDP) >")
        steps = listed(terminal.press("Enter", until="path to site 1"))
        assert steps[0].endswith(READER) and steps[1] == "fd 3"
        assert [step.split(" - ")[-1].split("0 B ")[-1] for step in steps[2:]] == [
            "3 inet_create, UDP", "g3 (inferred) likely sk_alloc or kmemdup, kmalloc-2k",
            "1 udp_sendmsg, kmalloc-2k"]
        terminal.press("Down", "Enter", until="No path is known for fd 3.")
        terminal.press("Down", until="  sk_prot_alloc+0x10/0x80")
        terminal.press("Enter", until="path to site 3")
        assert len(listed(terminal.press("Enter", until=f"held by {READER} (Esc"))) == 3
        terminal.press("Left", "Left", until="site 3: UDP")
        terminal.press("Escape", until="FUNCTION, MEMORY")
        assert "held by" not in "".join(terminal.press("Down", until="path to 1.0 KiB of it"))
        terminal.press("/", " [ 1.5] ? CGROUP_mkdir+0x99/0xaa ", "Enter", until="site 4: kmalloc")
        terminal.press("/", "Escape", until="site 1: kmalloc")
        terminal.press("/", "site 3", "Enter", until="site 3: UDP")
        terminal.press("?", until="go back")
        assert terminal.quit() == 0
