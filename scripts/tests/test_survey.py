# SPDX-License-Identifier: GPL-2.0
"""The survey: where RAM is, and what the objects that have no site are."""

import re

import pytest

from machine import FILES, SETTINGS, sizes
from planted import plant, start_late
from surveys import GUEST, SURVEY, Survey
from workload import quickly_on_all, everywhere, on_one_kernel

MIB = 1 << 20


def in_kfence(vm, cache, frame):
    """The live objects that KFENCE has taken into its own pool."""
    objects = vm.run("cat /sys/kernel/debug/kfence/objects 2>/dev/null || :").split("kfence-#")
    # The frame is also on the stack of what an interrupt allocates below it.
    return sum(f"cache={cache}\n" in text and frame in text and "freed by" not in text
               for text in objects)


def assert_adds_up(vm, survey):
    assert survey.total == int(vm.run("grep MemTotal /proc/meminfo").split()[1]) << 10
    assert sum(survey.ram.values()) == pytest.approx(survey.total, rel=0.01)


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
def test_each_kind_of_memory_has_its_line(boot):
    vm = boot()
    vm.run(f"""modprobe zram; echo 64M >/sys/block/zram0/disksize
        python3 -c pass; {vm.insmod('planted')}; {vm.insmod('known')}; {vm.insmod()}
        echo stop >{FILES}/control""")
    before = Survey(vm)
    run = "/sys/module/kallsites_known/parameters/run"
    after = Survey(vm, f"""{plant(request=8192, ring=16, pool_page=4096)}
        echo 8 >/proc/sys/vm/nr_hugepages
        dd if=/dev/urandom of=/tmp/noise bs=1M count=1
        for _ in $(seq 16); do cat /tmp/noise; done >/tmp/shmem
        dd if=/tmp/shmem of=/dev/zram0 bs=1M oflag=direct
        echo kmalloc 1 16 {MIB} - task - >{run}
        echo alloc_compound 100 16 {MIB} - task - >{run}
        echo alloc_percpu 200 512 16384 - task - >{run}
        python3 {GUEST}/odd_pages.py 16 >/tmp/odd &
        until grep -q ready /tmp/odd; do kill -0 $!; sleep 0.2; done
        {SURVEY}""")
    assert_adds_up(vm, before)
    assert_adds_up(vm, after)
    grown = {kind: (after.ram[kind] - before.ram[kind]) / MIB for kind in after.ram}
    for kind in ("slab", "page_pool", "hugetlb", "shmem", "zsmalloc", "percpu", "pinned",
                 "orphaned", "kmalloc_large"):
        assert 15 <= grown[kind] <= 18.5, (kind, grown)
    # The interpreter has pages too, and per-CPU chunks keep their bookkeeping in vmalloc areas.
    assert 16 <= grown["user"] <= 24 and 15 <= grown["vmalloc"] <= 34, grown
    assert 14 <= grown["other"] <= 20, grown

    counters = {name: int(kib) << 10 for name, kib in
                re.findall(r"(\w+): +(\d+) kB", vm.run("cat /proc/meminfo"))}
    for kind, counted in dict(
            page_cache=counters["Cached"] + counters["Buffers"] - counters["Shmem"],
            page_tables=counters["PageTables"], stacks=counters["KernelStack"],
            slab_reclaimable=counters["SReclaimable"]).items():
        assert after.ram[kind] == pytest.approx(counted, rel=0.2), kind
    caches = [fact.split() for name, fact in after.facts.items() if name.startswith("cache_")]
    assert sum(int(c[0]) for c in caches) == after.ram["slab"] + after.ram["slab_reclaimable"]
    assert caches[0][2:] == ["0", "kmalloc-2k", "kmalloc-2k"] and int(caches[0][1]) > 8192


@everywhere
@quickly_on_all
def test_old_objects_are_charged_to_the_module_that_they_point_to(vm):
    start_late(vm, request=5000, ring=4)
    assert "No survey yet" in vm.read("survey") and Survey(vm, "").facts["survey"] == "none"
    # Even before a survey, the summary says what slabtop would.
    assert re.search(r"\nLargest slab caches\n.*\n(.*\n)?.* kmalloc-2k\n", vm.read("summary"))

    survey = Survey(vm)
    assert_adds_up(vm, survey)
    requests, = survey.pointing_to("planted_request_done")
    rings, = survey.pointing_to("planted_ring", "vmalloc")
    # KFENCE puts an object at either end of its page by chance, and a survey looks at the start.
    count = requests.objects
    assert 5000 - in_kfence(vm, "kmalloc-2k", "planted_request+") <= count <= 5000
    assert (requests.cache, requests.module, requests.likely_site, requests.estimated) == (
        "kmalloc-2k", "kallsites_planted", "", 0)
    assert (rings.objects, rings.bytes) == (4, 4 * MIB)

    text = vm.read("survey")
    entry = re.search(rf"\n(.*) in {count} objects: group {requests.id}, slab kmalloc-2k\n"
                      r".* planted_request_done \[kallsites_planted\]", text)
    assert sizes(entry[1]) == pytest.approx([requests.bytes], rel=0.01)
    assert f"group {requests.id}: unknown, points to planted_request_done" in vm.read("summary")
    assert not re.search("planted-secret|ffff[0-9a-f]{12}", text + vm.read("survey.tsv"))

    # One new allocation explains them all, and is itself in no group.
    later = Survey(vm, plant(request=1) + SURVEY)
    (site,), (same,) = vm.sites("planted_request"), later.pointing_to("planted_request_done")
    assert (same.likely_site, same.likely_stack, same.objects, same.fingerprint) == (
        str(site.id), site.stack, count, requests.fingerprint)
    assert f"Likely from site {site.id}," in vm.read("survey")


@on_one_kernel
def test_a_survey_follows_an_unloaded_module_and_goes_with_a_reset(vm):
    start_late(vm, request=500)
    before, = Survey(vm, plant(request=1) + SURVEY).pointing_to("planted_request_done")
    after, = Survey(vm, "rmmod kallsites_planted").pointing_to("planted_request_done")
    site, = (s for s in vm.sites("planted_request") if s.unloaded)
    assert before.likely_site != after.likely_site == str(site.id)
    assert after.likely_function == "planted_request [kallsites_planted] (unloaded)"
    assert Survey(vm, f"echo reset >{FILES}/control").groups == []


@on_one_kernel
def test_past_max_memory_a_survey_samples_and_says_so(vm):
    start_late(vm, ticket=1_200_000, request=1000)
    vm.set(max_memory="16M")
    before = vm.stats()["own_bytes"]
    survey = Survey(vm)
    (tickets,), (requests,) = (survey.pointing_to(f"planted_{name}_done")
                               for name in ("ticket", "request"))
    assert (survey.facts["estimated"], tickets.estimated) == ("1", 1)
    assert tickets.objects == pytest.approx(1_200_000, rel=0.02)
    assert (requests.objects, requests.estimated) == (1000, 0)
    assert f"group {tickets.id}, slab kmalloc-64, estimate\n" in vm.read("survey")
    assert vm.stats()["own_bytes"] < before + MIB

    # The loop ends only if a signal arrives during a survey.
    vm.run(f"""echo 128M >{SETTINGS}/max_memory
        until grep -q '^# survey failed' {FILES}/survey.tsv; do
            {SURVEY} & sleep 0.1; kill $!; wait $! || true
        done""", 60)
    assert vm.read("survey") == "The last survey failed: it was interrupted.\n"
