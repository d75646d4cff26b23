# SPDX-License-Identifier: GPL-2.0
"""Ways to run the command in a guest, on the driver in kunit/drivers/gate."""

from command_kit import KALLSITES
from vm.kernels import ROOT

CLEAN, LEAK, FAILED, INCONCLUSIVE = 0, 3, 4, 5
NOTHING, POINTER, IN_LIST, PACKET, REFERENCE, IN_TABLE, REGISTERED = range(7)
OURS = "--module kallsites-gate"
SERVE = "sh -c 'echo >/sys/module/kallsites_gate/parameters/serve'"
# Debian's programs, not Busybox's.
COMMAND = f"env PATH=/usr/sbin:/usr/bin {KALLSITES}"


def gate_line(vm, options, command):
    return (f"{COMMAND} run --fail-on-leak --ko {vm.module('kallsites')} --set min_age=1 "
            f"{options} -- {command}")


def gate(vm, options, command):
    done = vm.call(gate_line(vm, options, command), 900)
    print(done.out, done.err)  # For pytest to show, whole, with a failure.
    return done


def cycle(vm, forget):
    return f"sh -c 'insmod {vm.module('gate')} forget={forget} && rmmod kallsites_gate'"


def loaded(vm):
    return "kallsites" in vm.run("cut -d' ' -f1 /proc/modules").split()


def line_of(code):
    lines = (ROOT / "kunit/drivers/gate/driver.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if code in line)
