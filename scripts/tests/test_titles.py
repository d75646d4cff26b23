# SPDX-License-Identifier: GPL-2.0
"""A site is titled by the frame that tells it from its siblings."""

import re

import pytest

import command_kit as kit
from staged import commit
from test_reports import section


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("5.10", "6.1", "7.x", "6.12-arm64")
def test_titles_pass_over_wrappers(vm):
    vm.load("faulty")
    vm.load()
    vm.run(commit("session", 2) + commit("reply", 3))
    sites = vm.sites("faulty_commit")

    def titles(through):
        return {site.title for site in sites if through in site.functions}

    # Only its siblings show that these three are wrappers.
    assert titles("faulty_memory") == {"faulty_send_request [kallsites_faulty]",
                                       "faulty_send_reply [kallsites_faulty]"}
    # These are known by their names.
    for wrapper in ("__alloc_skb", "faulty_alloc_table", "faulty_open_session"):
        assert titles(wrapper) == {"faulty_open_session [kallsites_faulty]"}, wrapper

    named = r"faulty_send_reply \[kallsites_faulty\]"
    vm.set(listed=0)
    for report in ("sites", "growth"):
        assert re.search(rf": site \d+, slab kmalloc-1k, by {named}\n", vm.read(report))
    vm.set(filter_module="kallsites_faulty")
    vm.control("reset")
    vm.run(commit("reply", 3))
    for report in ("summary", "growth"):
        assert re.search(rf"3 .* {named}\n?", section(vm.read(report), "By title"))


def test_diff_takes_a_title_that_moved_for_no_change(tmp_path):
    for name, title, objects in (("before", "wrapper", 100), ("after", "caller", 116)):
        (tmp_path / name).write_text(kit.table(
            "sites", {"title": "", **kit.COLUMNS},
            [kit.site("wrapper,caller", objects, title=title)], kit.FACTS, {}))
    out = kit.kallsites("diff", tmp_path / "before", tmp_path / "after", "--by", "title")
    assert re.search(r"\+1.0 KiB +\+16 .* caller\n", out) and "wrapper" not in out
