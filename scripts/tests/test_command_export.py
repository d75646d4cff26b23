# SPDX-License-Identifier: GPL-2.0
"""The exports, as their real consumers read them."""

import re
import subprocess
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from command_kit import (HOSTILE, MARKED, eventually, group, groups, kallsites, many_sites, marked,
                         pprof, sample, site, survey_tsv, tsv, unpacked, write_recording)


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
    assert len(found) <= 69 + 8 * 20 and total(found, "estimated") == 1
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
