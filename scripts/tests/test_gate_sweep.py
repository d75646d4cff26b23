# SPDX-License-Identifier: GPL-2.0
"""The gate on in-tree modules. docs/gate.md explains each verdict that is not clean."""

import pytest

from gate_drivers import DRIVERS, recipe
from gate_kit import CLEAN, INCONCLUSIVE, LEAK, gate

pytestmark = [pytest.mark.kernels("6.12"), pytest.mark.slow]
TUNNELS = ["geneve", "ipip", "ip_gre"]
SILENT = ["vcan", "sch_netem"]
CLEAN_DRIVERS = [name for name in DRIVERS if name not in ("null_blk", *TUNNELS, *SILENT)]


def judged(vm, driver, options="", parameters=""):
    return gate(vm, f"--module {driver} --no-lines {options}", recipe(driver, parameters))


@pytest.mark.parametrize("driver", CLEAN_DRIVERS)
def test_a_clean_driver_passes(vm, driver):
    done = judged(vm, driver)
    # Whichever module first needs a larger array of per-namespace data leaves that array behind.
    if done.status == INCONCLUSIVE and "holds 1 object" in done.err \
            and "net_alloc_generic" in done.out:
        done = judged(vm, driver, "--repeat 3")
    assert done.status == CLEAN


@pytest.mark.matrix("6.1")
def test_the_first_network_driver_does_not_own_the_caches_of_packets(boot):
    assert judged(boot(), "vxlan").status == CLEAN


@pytest.mark.parametrize("driver", SILENT)
def test_a_driver_that_allocates_nothing_is_not_called_clean(vm, driver):
    done = judged(vm, driver)
    assert done.status == INCONCLUSIVE and "no allocation was seen" in done.err


@pytest.mark.matrix("6.1")
@pytest.mark.parametrize("driver, runs", [("dummy", 20), ("veth", 20), ("vxlan", 5), ("loop", 1),
                                          ("brd", 1), ("bridge", 1), ("zram", 1)])
def test_a_clean_driver_passes_every_time(vm, driver, runs):
    for attempt in range(runs):
        assert judged(vm, driver).status == CLEAN, f"run {attempt + 1}"


def test_null_blk_leaks_a_hardware_queue_if_it_has_a_poll_queue(vm):
    done = judged(vm, "null_blk")
    assert done.status == LEAK and "blk_mq_alloc_and_init_hctx" in done.out
    assert judged(vm, "null_blk", parameters="poll_queues=0").status == CLEAN


@pytest.mark.parametrize("driver", TUNNELS)
def test_repeating_decides_about_the_routes_that_a_tunnel_leaves_cached(vm, driver):
    done = judged(vm, driver)
    assert done.status == INCONCLUSIVE and "dst_alloc" in done.out and "--repeat" in done.err
    assert judged(vm, driver, "--repeat 3").status == CLEAN
