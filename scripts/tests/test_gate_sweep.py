# SPDX-License-Identifier: GPL-2.0
"""The gate on in-tree modules. docs/gate.md explains each verdict that is not clean."""

import pytest

from gate_drivers import DRIVERS, recipe
from gate_kit import CLEAN, INCONCLUSIVE, LEAK, gate

pytestmark = [pytest.mark.kernels("6.12"), pytest.mark.slow]
NOT_CLEAN = {"null_blk", "geneve"}


def judged(vm, driver, options="", parameters=""):
    done = gate(vm, f"--module {driver} --no-lines {options}", recipe(driver, parameters))
    print(done.out, done.err)
    return done


@pytest.mark.parametrize("driver", [name for name in DRIVERS if name not in NOT_CLEAN])
def test_a_clean_driver_passes(vm, driver):
    assert judged(vm, driver).status == CLEAN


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


def test_repeating_decides_about_the_routes_that_a_tunnel_leaves_cached(boot):
    vm = boot()
    done = judged(vm, "geneve")
    assert done.status == INCONCLUSIVE and "dst_alloc" in done.out and "--repeat" in done.err
    assert judged(vm, "geneve", "--repeat 3").status == CLEAN
