# SPDX-License-Identifier: GPL-2.0
"""The reports tell the story of an investigation, and agree with each other."""

import re
import subprocess

import pytest

from machine import FILES, parse_sites, sizes, total
from planted import plant, start
from workload import PAGE, everywhere, made_by, on_one_kernel, only, quickly_on_one, route_of
from workload import known_fixture  # noqa: F401

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
MIB = 1 << 20


def line_with(text, pattern):
    return re.search(f"^.*{pattern}.*$", text, re.M)[0]


def section(text, title):
    return text.split(f"\n{title}")[1].split("\n\n")[0]


def classes(counts):
    return [int(count) for count in counts.split(",")]


def test_summary_explains_the_kernels_counters(known):
    known.load()
    known.do("create_reclaimable_cache", size=4088)
    known.get("kmalloc", 8192, 4096)
    known.get("kmem_cache_alloc", 6144, 4088)
    known.get("vmalloc", 20, MIB)
    known.get("alloc_percpu", 512, 16384, "free_percpu")
    # As a driver's pages are, these are in no line of /proc/meminfo.
    known.get("alloc_compound", 128, MIB, "free_pages")
    summary = known.run(f"cat {FILES}/summary")

    kinds = section(summary, "By kind")
    for counter, mib in [("SUnreclaim", 32), ("SReclaimable", 24), ("VmallocUsed", 20),
                         ("Percpu", 16), ("all else", 128)]:
        tracked, change, _ = sizes(line_with(kinds, counter))
        # Per-CPU chunks keep their bookkeeping in vmalloc areas.
        assert mib * MIB <= tracked < (mib + (18 if counter == "VmallocUsed" else 2)) * MIB, kinds
        assert change == pytest.approx(tracked, rel=0.25), kinds
    assert sizes(line_with(summary, "predates the load"))[0] > 20 * MIB

    assert known.vm.kernel.release in summary and " depth=32" in summary
    assert "0 allocations dropped; own memory" in summary
    assert sizes(line_with(section(summary, "By module"), "kallsites_known$"))[0] > 195 * MIB
    for title, name, mib in [("module", "kallsites_known, reclaimable", 24),
                             ("cache", "kmalloc-4k", 32), ("cache", "known_cache, recl", 24),
                             ("function", r"known_alloc_percpu \[kallsites_known\]", 16)]:
        assert sizes(line_with(section(summary, f"By {title}"), name))[0] == \
            pytest.approx(mib * MIB, rel=0.03)
    assert re.search(r"\n +known_alloc_compound\+", summary.split("Top stacks")[1].split("\n\n")[1])


@on_one_kernel
def test_reclaimable_memory_does_not_bury_a_small_leak(known):
    known.load()
    known.control("baseline")
    known.shell("i=0; while [ $((i += 1)) -le 2000 ]; do test -e /sys/absent$i || :; done")
    known.get("kmalloc", 20, 4096)
    dentries = [s for s in known.sites("dentry") if s.cache == "dentry"]
    assert total(dentries, "live_objects") >= 2000 and {s.reclaimable for s in dentries} == {1}
    for name in ("sites", "growth", "summary"):
        before, after = known.vm.read(name).split("\nReclaimable: the kernel")
        assert "known_kmalloc+" in before and not re.search("site .*reclaimable", before)
        assert "slab dentry" in after
    known.run("echo 2 >/proc/sys/vm/drop_caches")


@on_one_kernel
def test_growth_since_the_baseline(known):
    known.load(interval=1)
    slot = known.slot_sizes()["kmalloc-1k"]
    known.get("kmalloc", 500, 1024, route="c")
    shrinking = known.get("kmalloc", 50, 1024, route="cc")
    known.control("baseline")
    known.free(shrinking.part(0, 20))
    known.get("kmalloc", 300, 1024, route="b")
    for _ in range(20):
        known.get("kmalloc", 10, 1024, route="a")
        known.shell("sleep 0.2")
    known.control("stop")
    text = known.run(f"cat {FILES}/sites.tsv")
    seconds, intervals = (int(re.search(rf"# {name} (\d+)", text)[1])
                          for name in ("baseline_seconds", "intervals"))
    sites = {route_of(s): s for s in made_by(parse_sites(text), "kmalloc")}
    assert {route: (s.grown_objects, s.grown_bytes) for route, s in sites.items()} == \
        {route: (n, n * slot) for route, n in {"c": 0, "cc": -20, "b": 300, "a": 200}.items()}
    assert sites["a"].bytes_per_hour == pytest.approx(200 * slot * 3600 / seconds, rel=0.3)
    assert sites["cc"].bytes_per_hour < 0
    # A steady leak rises again and again; a burst rises once.
    assert 2 <= sites["a"].rising_intervals <= intervals
    assert [sites[route].rising_intervals for route in ("b", "c", "cc")] == [1, 0, 0]

    growth = known.vm.read("growth")
    assert re.search(r" \+480 .* known_kmalloc \[kallsites_known\]", section(growth, "By function"))
    assert re.search(rf"\+300 objects, not steady: site {sites['b'].id},.*\n  rose in 1 of", growth)
    assert [sites[route].steady for route in ("b", "c", "cc")] == [0, 0, 0]
    assert growth.index(f"site {sites['b'].id},") < growth.index(f"site {sites['a'].id},")
    assert f"site {sites['c'].id}," not in growth


@on_one_kernel
def test_only_steady_growth_has_a_rate(known):
    known.load(interval=2)
    steady = known.reserve(400, 1024)
    known.control("baseline")
    known.get("kmalloc", 300, 1024, route="b")
    for part in range(400):
        known.do("kmalloc", steady.part(part, 1), route="a")
        known.shell("sleep 0.2")
        if part % 5 == 4 and known.run(f"sed -n '/^# intervals [3-9]/p; /^id/q' {FILES}/sites.tsv"):
            break
    steady.count = part + 1
    growth = known.vm.read("growth")
    sites = {route_of(s): s for s in made_by(known.sites(), "kmalloc")}
    assert (sites["a"].steady, sites["b"].steady) == (1, 0)
    _, rate = sizes(line_with(growth, f"per hour: site {sites['a'].id},"))
    assert rate == pytest.approx(sites["a"].bytes_per_hour, rel=0.4)
    assert sizes(line_with(section(growth, "By function"), "known_kmalloc"))[1] == rate


@on_one_kernel
def test_a_merged_cache_goes_by_its_size(vm):
    vm.load()
    # It holds a Unix socket.
    vm.run(f"syslogd -n -O /dev/null & sleep 1; cd {FILES}; echo scan >control\n"
           "cp sites.tsv sites summary growth folded retainers /share; kill $!")
    merged = [s for s in parse_sites((vm.share / "sites.tsv").read_text())
              if s.merged and s.live_objects]
    assert all(s.cache_title == f"merged-{s.live_bytes // s.live_objects}" for s in merged)
    assert any("sk_alloc" in s.functions for s in merged) or vm.kernel.has("KASAN")
    for name in ("sites", "summary", "growth", "folded", "retainers"):
        text = (vm.share / name).read_text()
        for cache in {s.cache for s in merged if not s.cache.startswith("kmalloc-")}:
            assert not re.search(rf"slab {cache}\b|\[{cache}\] |\({cache}\)|\d  {cache}(,|$)",
                                 text, re.M), (name, cache)


@on_one_kernel
def test_free_pages_on_cpus_do_not_count_as_in_use(known):
    known.load()
    known.free(known.get("alloc_pages", 20000, PAGE, "free_pages"))
    known.get("alloc_pages", 2560, PAGE, "free_pages")
    kinds = section(known.run(f"cat {FILES}/summary"), "By kind")
    tracked, change, _ = sizes(line_with(kinds, "all else"))
    assert change == pytest.approx(tracked, rel=0.15) and 10 * MIB <= tracked < 12 * MIB, kinds


@on_one_kernel
@pytest.mark.parametrize("wait, age_class", [(3, 1), pytest.param(62, 2, marks=pytest.mark.slow)])
def test_ages_lifetimes_and_peak(known, wait, age_class):
    known.load(interval=1)
    old = known.get("kmalloc", 100, 1024)
    known.get("kmalloc_and_kfree", 1000, 64)
    known.shell(f"sleep {wait}")
    known.free(old.part(0, 70))
    known.get("kmalloc", 5, 1024)
    sites = known.sites()
    site = only(made_by(sites, "kmalloc"))
    ages = classes(site.ages)
    assert classes(site.lifetimes) == [70 * (n == age_class) for n in range(5)]
    # On a busy host the five new objects can have aged by the time of the read.
    assert sum(ages) == 35 and ages[age_class] >= 30 and ages[0] + ages[1] >= 5
    assert classes(only(made_by(sites, "kmalloc_and_kfree")).lifetimes)[0] > 990
    assert site.peak_bytes == 100 * known.slot_sizes()["kmalloc-1k"]


@on_one_kernel
def test_flame_graph_and_callgrind_totals_equal_the_sites(known):
    # Filtered, so that nothing changes from one read to the next.
    known.load(filter_function="known_hop_*", split="task")
    known.shell(r"printf 'a;b 12\n' >/proc/self/comm")
    known.get("kmalloc", 1000, 100, route="a???")
    known.get("kmalloc", 10, 3000, route="bbb", context="softirq")
    known.get("alloc_pages", 7, 2 * PAGE, "free_pages", route="c")
    known.get("vmalloc", 3, 5 * PAGE, route="a")
    known.get("alloc_percpu", 5, 64, "free_percpu", route="b")
    known.run(f"cp {FILES}/folded {FILES}/callgrind {FILES}/sites.tsv /share")
    sites = parse_sites((known.vm.share / "sites.tsv").read_text())

    def consume(*command):
        done = subprocess.run(command, cwd=known.vm.share, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return re.sub(r"(?<=\d),(?=\d)", "", done.stdout)

    svg = consume("perl", FLAMEGRAPH, "--countname=bytes", "folded")
    assert f"<title>all ({total(sites)} bytes, 100%)" in svg
    assert f"<title>known_alloc_pages [kallsites_known] ({14 * PAGE} bytes" in svg

    def costs(text, name):
        return [int(n) for n in re.sub(r"\([ \d.]+%\)", "", line_with(text, name)).split()[:2]]

    own = consume("callgrind_annotate", "--threshold=100", "callgrind")
    assert costs(own, "PROGRAM TOTALS") == [total(sites), total(sites, "live_objects")]
    assert sum(costs(line, ":")[0] for line in own.splitlines()
               if re.match(r" *\d.*\?\?\?:", line)) == total(sites)
    assert costs(own, ":known_alloc_pages ") == [14 * PAGE, 7]
    inclusive = consume("callgrind_annotate", "--inclusive=yes", "--threshold=100", "callgrind")
    assert costs(inclusive, ":known_follow ")[0] == total(sites)


@everywhere
@quickly_on_one
def test_sites_prints_what_sites_tsv_holds(known):
    known.load()
    known.get("kmalloc", 40000, 100, route="ab")
    site = only(made_by(known.sites(), "kmalloc"))
    first = known.vm.read("sites").split("\n\n")[1].splitlines()
    assert f"in 40000 objects: site {site.id}, slab kmalloc-128" in first[0]
    assert f"{site.live_bytes} bytes, 4000000 requested" in first[1]
    assert [line.strip() for line in first[3:]] == site.frames


@on_one_kernel
def test_allocated_bytes_count_what_is_freed_too(known):
    known.load()
    known.free(known.get("kmalloc", 30, 1024),
               known.get("alloc_pages", 5, 2 * PAGE, "free_pages"))
    known.get("alloc_pages", 3, 4 * PAGE, "free_pages")
    sites = known.sites()
    assert only(made_by(sites, "kmalloc")).allocated_bytes == 30 * known.slot_sizes()["kmalloc-1k"]
    pages = made_by(sites, "alloc_pages")
    assert (total(pages, "allocated_bytes"), total(pages)) == (22 * PAGE, 12 * PAGE)


@on_one_kernel
def test_reports_for_people_are_short_and_say_where_the_rest_is(vm):
    start(vm, plant(plain=200, front=200) + f"echo scan >{FILES}/control", listed=None)

    def entries(name):
        text = vm.read(name)
        rest = re.search(r"\nLeft out: (\d+) more. sites.tsv .*\n.*/listed\n\Z", text)
        entry = r"(?m)^ *\d+ +\d+ +g?\d+ +\d+  " if name == "retainers" else r": (site|group) \d+,"
        return len(re.findall(entry, text)), int(rest[1]) if rest else 0, text

    shown, rest, text = entries("sites")
    assert 20 <= shown <= 25 and rest and text.startswith(f"{shown + rest} sites hold")
    assert text.partition("\nReclaimable: the")[0].count(": site ") == 20
    shown, rest, _ = entries("growth")
    assert 20 <= shown <= 25 and rest

    shown, rest, text = entries("retainers")
    assert shown == 40 and set(re.findall(r"\nset (\d+)", text)) == set(
        re.findall(r"(?m)^ *\d+ +\d+ +g?\d+ +(\d+)  ", text))
    vm.set(listed=0)
    assert entries("retainers")[:2] == (40 + rest, 0)
    leaks, rest, _ = entries("leaks")
    assert leaks >= 2 and not rest
    vm.set(listed=1)
    assert entries("leaks")[:2] == (1, leaks - 1)
