# SPDX-License-Identifier: GPL-2.0
"""kallsites as its own oracle: what it infers of old objects, against what it once recorded."""

from collections import Counter

import pytest

from surveys import GROWTH_DRIVERS, HELD_OUT, TUNED, Grower, Survey

OBJECTS, HANDFUL, ROUNDS = 2400, 5, 3


def is_hard(row):
    """Its cache's name tells nothing of it."""
    return row.kind == "slab" and (row.cache.startswith("kmalloc-") or row.merged) \
        and row.cache != "kmalloc-large"


def recorded(vm):
    truth = Counter()
    for site in filter(is_hard, vm.sites()):
        truth[site.cache, site.functions[0]] += site.live_bytes
    return truth


def inferred(vm):
    named = Counter()
    for group in filter(is_hard, Survey(vm).groups):
        if group.likely_function:
            named[group.cache, group.likely_function.split()[0]] += group.bytes
    return named


def grow_in_churned_slabs(vm, keeper, kinds):
    """In each round a second process makes the same kinds at the same time, and then goes."""
    vm.run(keeper.start())
    for _ in range(ROUNDS):
        churner = Grower("churner")
        vm.run(churner.start() + churner.grow(1, kinds) +
               churner.ask(OBJECTS // ROUNDS // 2, reversed(kinds)) +
               keeper.grow(OBJECTS // ROUNDS, kinds) + churner.wait() + churner.stop(), 900)
    # The namespaces go in the background.
    vm.run("sleep 8")


def score(vm, truth, older):
    """The shares of `truth` that got the right function and a wrong one."""
    named = inferred(vm) - older
    right, wrong = named & truth, named - truth
    print(f"{truth.total()} bytes: {right.total() / truth.total():.2%} right, "
          f"{wrong.total() / truth.total():.2%} wrong\n"
          f"  missed: {(truth - named).most_common(8)}\n  wrong: {wrong.most_common(8)}")
    return right.total() / truth.total(), wrong.total() / truth.total()


@pytest.mark.slow
@pytest.mark.parametrize("zeroed", [1, 0])
def test_old_objects_get_the_function_that_allocated_them(boot, zeroed):
    kinds = TUNED + HELD_OUT
    vm = boot(cmdline=f"init_on_alloc={zeroed}")
    keeper = Grower("keeper")
    vm.run(f"{GROWTH_DRIVERS}\n{vm.insmod()}")
    grow_in_churned_slabs(vm, keeper, kinds)
    # Nothing tells where the objects from before the first load are from, so they are left out.
    older, truth = inferred(vm), recorded(vm)
    vm.run(f"rmmod kallsites\n{vm.insmod()}")

    # While half of the kinds have no recorded object, they must not be taken for the others.
    vm.run(keeper.grow(HANDFUL, kinds[::2]))
    _, wrong_of_half = score(vm, truth, older)
    vm.run(keeper.grow(HANDFUL, kinds[1::2]))
    right, wrong = score(vm, truth, older)
    assert truth.total() > 5 << 20
    assert right >= 0.95 and wrong <= 0.01 and wrong_of_half <= 0.01
