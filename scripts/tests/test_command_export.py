# SPDX-License-Identifier: GPL-2.0
"""The exports, as their real consumers read them."""

import json
import re
import subprocess
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from command_kit import (HOSTILE, MARKED, RELEASED, eventually, group, groups, kallsites,
                         many_sites, marked, pprof, sample, site, survey_tsv, tsv, unpacked,
                         write_recording)
from view_kit import (MOUNT, READER, held_sites, holders, holders_tsv, page_sites, sites_tsv,
                      write_held)
from vm.kernels import ROOT, run

RULES = ROOT / "scripts/packaging/kallsites.rules.yml"


def flat(*arguments):
    """Function: its own value."""
    rows = re.findall(r"(?m)^ *(-?\d+)B? +\S+% +\S+% +\S+ +\S+% +(.*)",
                      pprof("-top", "-unit=byte", "-nodefraction=0", *arguments))
    return {name: int(value) for value, name in rows if int(value)}


def test_pprof_merges_two_hosts(tmp_path):
    for host, sites in (("alpha", sample(1)), ("beta", sample(3, offset=0x24))):
        write_recording(tmp_path / "rec", [sites], host)
        kallsites("export", "-f", "pprof", tmp_path / "rec", "-o", tmp_path / host)
    both = tmp_path / "alpha", tmp_path / "beta"
    assert flat(*both) == {"alloc_inode": 8 << 20, "ring_alloc [nic]": 2 << 20, "kstrdup": 256000,
                           "sk_alloc": 4004 * 128, HOSTILE: 192000}
    assert flat("-tagfocus=host=beta", "-focus=nic_event", *both) == {"kstrdup": 192000}
    assert flat("-sample_index=lost_space", *both) == {"kstrdup": 1280}
    assert flat("-diff_base", *both) == {"kstrdup": 128000, "sk_alloc": 256}
    assert "alloc_inode" not in flat("-tagfocus=reclaimable=no", *both)


def series(text):
    return [s for family in text_string_to_metric_families(text) for s in family.samples]


def check_metrics(text):
    checked = subprocess.run([unpacked("prometheus") / "usr/bin/promtool", "check", "metrics"],
                             input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def total(found, name):
    return sum(s.value for s in found if s.name == f"kallsites_{name}")


@pytest.mark.parametrize("sites", [[], sample(), many_sites(3000)], ids=len)
def test_prometheus_is_valid_bounded_and_adds_up(tmp_path, sites):
    (tmp_path / "tsv").write_text(tsv(sites, estimated=1, gaps=1))
    text = kallsites("export", "-f", "prometheus", tmp_path / "tsv")
    check_metrics(text)
    found = series(text)
    assert len(found) <= 96 + 11 * 20 and total(found, "estimated") == 1
    assert total(found, "filtered") == 1
    for scope in ("", "site_", "module_", "cache_"):
        assert total(found, f"{scope}live_bytes") == sum(s["live_bytes"] for s in sites)


def test_prometheus_keeps_a_small_steady_leak_among_large_sites(tmp_path):
    (tmp_path / "tsv").write_text(tsv(
        many_sites(500) + [site("drip", 1, grown_bytes=64, rising_intervals=30)]))
    found = series(kallsites("export", "-f", "prometheus", "--limit", 3, tmp_path / "tsv"))
    assert total([s for s in found if s.labels.get("function") == "drip"], "site_live_bytes") == 64


def test_exports_name_merged_caches_estimates_and_cut_stacks(tmp_path):
    (tmp_path / "tsv").write_text(tsv(marked(), **MARKED))
    text = kallsites("export", "-f", "prometheus", tmp_path / "tsv")
    found = series(text)
    udp = next(s.labels for s in found if s.labels.get("function") == "sk_prot_alloc")
    assert udp["cache"] == "merged-1152" and "signal_cache" not in text
    for name in ("site_estimated", "site_cut_short"):
        assert [s.labels["site"] for s in found
                if s.name == f"kallsites_{name}" and s.value] == [udp["site"]]
    assert 'kallsites_caveat{name="thinned"} 1' in text
    assert total(found, "scan_unjudged_bytes") == 70 << 20

    kallsites("export", "-f", "pprof", tmp_path / "tsv", "-o", tmp_path / "pb")
    assert flat("-tagfocus=estimated=yes", tmp_path / "pb") == {"sk_prot_alloc": 1152 << 10}
    raw = pprof("-raw", tmp_path / "pb")
    for words in ("merged-1152", "(cut short: depth)", MARKED["caveat_thinned"], "judged 5.0 MiB"):
        assert words in raw
    assert "signal_cache" not in raw


def test_node_exporter_serves_the_file(tmp_path):
    (tmp_path / "tsv").write_text(tsv(sample()))
    kallsites("export", "-f", "prometheus", tmp_path / "tsv", "-o", tmp_path / "kallsites.prom")
    log = tmp_path / "log"
    with log.open("w") as stderr, subprocess.Popen([
            unpacked("prometheus-node-exporter") / "usr/bin/prometheus-node-exporter",
            "--web.listen-address=127.0.0.1:0", "--collector.disable-defaults",
            "--collector.textfile", f"--collector.textfile.directory={tmp_path}"],
            stderr=stderr) as exporter:
        try:
            address = eventually(lambda: re.search(r"address=(127.0.0.1:\d+)\n", log.read_text()))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            text = direct.open(f"http://{address[1]}/metrics").read().decode()
        finally:
            exporter.kill()
    assert "node_textfile_scrape_error 0" in text
    named = [s for s in series(text) if s.labels.get("owner") == HOSTILE]
    assert total(named, "site_live_bytes") == 96000 and named[0].labels["function"] == HOSTILE


def test_pprof_keeps_groups_out_of_the_totals_of_sites(tmp_path):
    both = tmp_path / "surveyed", tmp_path / "plain"
    for profile, survey in zip(both, (survey_tsv(groups()), "")):
        (tmp_path / "tsv").write_text(tsv(sample()) + survey)
        kallsites("export", "-f", "pprof", tmp_path / "tsv", "-o", profile)
    assert flat(both[0]) == flat(both[1])
    assert flat("-sample_index=inferred_space", "-tagfocus=reclaimable=no", *both) == {
        "kstrdup": 8 << 20, "points to nic_ops [nic], nic_timeout.cold": 2 << 20,
        "likely sk_alloc or kmemdup": 1 << 20, "unknown": 1 << 19, f"points to {HOSTILE}": 2048}
    assert flat("-sample_index=inferred_lost_space", "-focus=inferred", "-tagfocus=inferred=yes",
                *both) == {"kstrdup": 2 << 20}


def test_prometheus_bounds_groups_and_keeps_their_series(tmp_path):
    def export(rows):
        (tmp_path / "tsv").write_text(tsv(sample()) + survey_tsv(
            rows, **{f"ram_use_{n}": 1 for n in range(40)}))
        text = kallsites("export", "-f", "prometheus", "--limit", 7, tmp_path / "tsv")
        check_metrics(text)
        return series(text)

    def named(found, function):
        return [(s.labels["group"], s.value) for s in found if s.name == "kallsites_inferred_bytes"
                and s.labels["likely_function"] == function]

    rows = groups() + [group(n, 2) for n in range(500)] + [group("g", 1, "drip", lost_bytes=2048)]
    found = export(rows)
    assert total(found, "inferred_bytes") == sum(row["bytes"] for row in rows)
    assert total(found, "live_bytes") == sum(s["live_bytes"] for s in sample())
    assert total(found, "ram_bytes") == (1 << 30) + 40 and total(found, "inferred_estimated") == 1
    assert len([s for s in found if re.match("kallsites_(inferred|survey|ram)_", s.name)]) \
        == 4 * 7 + 39
    (label, _), = named(found, "drip")
    assert named(export([group("x", 2, "drip,f"), group("y", 3, "drip,g")]), "drip") == [
        (label, 5 * 2048)]


def test_pprof_has_the_bytes_that_were_allocated_and_freed_again(tmp_path):
    churn = site("churn", 0, allocs=50, allocated_bytes=3200)
    (tmp_path / "tsv").write_text(sites_tsv([*held_sites(), churn]))
    kallsites("export", "-f", "pprof", tmp_path / "tsv", "-o", pb := tmp_path / "pb")
    assert flat("-sample_index=alloc_space", pb) == {"__alloc_skb": 2048 * 10**5, "churn": 3200}
    assert flat("-tagfocus=holder=reader", "-tagignore=title=inet_create", pb) == {
        "__alloc_skb": 48 << 20}
    assert "alloc_space is empty" not in pprof("-comments", pb)
    kallsites("export", "-f", "pprof", RELEASED / "sites.tsv", "-o", pb)
    assert "alloc_space is empty" in pprof("-comments", pb)


def test_prometheus_has_counters_and_titles(tmp_path):
    (tmp_path / "tsv").write_text(sites_tsv(held_sites(), dropped=7, missed_frees=2))
    text = kallsites("export", "-f", "prometheus", "--limit", 2, tmp_path / "tsv")
    check_metrics(text)
    found = series(text)
    counts = dict(dropped_allocations=7, missed_frees=2, allocations=10**5, site_allocations=10**5,
                  allocated_bytes=2048 * 10**5, site_allocated_bytes=2048 * 10**5)
    assert set(re.findall(r"# TYPE kallsites_(\w+)_total counter", text)) == set(counts)
    assert {name: total(found, f"{name}_total") for name in counts} == counts
    assert total(found, "dropped_allocations") == 7 and "_created" not in text
    assert {(s.labels["title"], s.labels["function"]) for s in found
            if s.name == "kallsites_site_allocations_total"} == {
        ("udp_sendmsg", "__alloc_skb"), ("Nic_Event [nic]", "kmemdup")}


def test_prometheus_does_not_count_page_tables_as_unreferenced(tmp_path):
    (tmp_path / "tsv").write_text(sites_tsv(page_sites()))
    found = series(kallsites("export", "-f", "prometheus", tmp_path / "tsv"))
    assert total(found, "unreferenced_bytes") == total(found, "site_unreferenced_bytes") == 1 << 20


def test_prometheus_bounds_holders_and_sums_the_processes_of_a_name(tmp_path):
    rows = holders() + [dict(holder=f"process {name}/{pid}", name=name, pid=pid, bytes=4096)
                        for pid in range(500) for name in ("worker", f"job{pid}")]
    (tmp_path / "tsv").write_text(sites_tsv(held_sites()) + holders_tsv(rows))
    text = kallsites("export", "-f", "prometheus", "--limit", 3, tmp_path / "tsv")
    check_metrics(text)
    found = series(text)
    assert {s.labels["holder"]: s.value for s in found if s.name == "kallsites_holder_bytes"} == {
        "reader": 50 << 20, "worker": 500 * 4096, MOUNT: 409600, "(other)": 500 * 4096}
    assert len([s for s in found if re.match("kallsites_(holder|dying|unused|detached)", s.name)]) \
        == 3 * 3 + 7
    assert total(found, "dying_cgroups") == 200 and READER not in text


def test_the_alert_rules_fire_on_a_sick_hosts_exports_and_not_on_a_quiet_ones(tmp_path):
    def exported(source):
        return series(kallsites("export", "-f", "prometheus", source))

    def inputs(found, instance, values):
        return [dict(values=values(s), series="%s{%s}" % (s.name, ",".join(
            f"{name}={json.dumps(value)}"
            for name, value in dict(s.labels, job="node", instance=instance).items())))
            for s in found]

    def sick(s):
        """Eight hours in which all is 30 times as large, and the packets keep coming."""
        if s.labels.get("title") == "udp_sendmsg" or s.name.endswith("allocations_total"):
            return f"0+{max(s.value, 1):.0f}x96"
        scale = 30 if s.name.endswith(("_bytes", "_cgroups")) else "timestamp" not in s.name
        return f"{s.value * scale:.0f}+0x96"

    (tmp_path / "tsv").write_text(tsv(sample()) + survey_tsv(groups()))
    alerts = dict(
        KernelMemoryLost='title="Nic_Event [nic]"', KernelMemoryGrowing='title="udp_sendmsg"',
        OldKernelMemoryLost='title="likely nic_event [nic]"', KernelMemoryHoarded='holder="reader"',
        DyingCgroups="", KallsitesDropsAllocations="", KallsitesExportStale="")
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(alerts)
    (tmp_path / "test.yml").write_text(json.dumps(dict(
        rule_files=[str(RULES)], evaluation_interval="5m", tests=[dict(
            interval="5m",
            input_series=inputs(exported(write_held(tmp_path / "rec")), "sick", sick) + inputs(
                exported(tmp_path / "tsv"), "quiet",
                lambda s: "0+300x96" if "timestamp" in s.name else f"{s.value:.0f}+0x96"),
            promql_expr_test=[dict(
                expr='count by (alertname, instance, title, holder) (ALERTS{alertstate="firing"})',
                eval_time="8h", exp_samples=[dict(
                    labels=f'{{alertname="{alert}", instance="sick", {blamed}}}', value=1)
                    for alert, blamed in alerts.items()])])])))
    promtool = unpacked("prometheus") / "usr/bin/promtool"
    assert "SUCCESS: 7 rules" in run(promtool, "check", "rules", RULES)
    assert "SUCCESS" in run(promtool, "test", "rules", tmp_path / "test.yml")
