# SPDX-License-Identifier: GPL-2.0
"""Measure kallsites and its peers in guests, and print Markdown tables."""

import argparse
import sys

from vm import kernels
from vm.guest import GuestError

from . import overhead, profile, scale, scan, survey, tables, workloads
from .tools import TOOLS

DEFAULT_KERNELS = ["6.1", "6.12"]
SCALE = {"objects": scale.objects, "cpus": scale.cpus, "interfaces": scale.interfaces,
         "scan": scan.growth, "survey": survey.growth}
ONCE = {"kmemleak": scan.against_kmemleak, "tables": tables.run}
PARTS = ["overhead", *SCALE, *ONCE]
EXAMPLES = """examples:
  make bench B='overhead -k 6.12 -t kallsites -w base'
  make bench B='overhead -k frame-pointer -t kallsites memleak -w base fresh'
  make bench B='objects interfaces -k 6.1'
  make bench B='profile pipe -t sampled'"""


def main() -> None:
    available = workloads.available()
    names = list(dict.fromkeys([w.group for w in available] + [w.name for w in available]))
    parser = argparse.ArgumentParser(prog="bench", description=__doc__, epilog=EXAMPLES,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"{', '.join(PARTS)} (default: all); or: profile WORKLOAD")
    parser.add_argument("-k", "--kernel", action="extend", nargs="+", choices=kernels.NAMES,
                        metavar="KERNEL", help="%(choices)s (default: 6.1 and 6.12)")
    parser.add_argument("-t", "--tool", action="extend", nargs="+", choices=TOOLS,
                        metavar="TOOL", help="%(choices)s (default: all)")
    parser.add_argument("-w", "--workload", action="extend", nargs="+", choices=names,
                        metavar="WORKLOAD", help="%(choices)s (default: all)")
    options = parser.parse_args()

    if options.parts[:1] == ["profile"]:
        chosen = [w for w in available if [w.name] == options.parts[1:]]
        if not chosen:
            parser.error(f"profile takes one of: {', '.join(w.name for w in available)}")
        for name in options.kernel or ["6.12"]:
            for tool in options.tool or ["kallsites"]:
                profile.run(kernels.get(name), TOOLS[tool], chosen[0])
        return

    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}; choose from: {', '.join(PARTS)}")
    chosen = [w for w in available if {w.name, w.group} & set(options.workload or names)]
    for part in options.parts or PARTS:
        if part in ONCE:
            ONCE[part]()
            continue
        for kernel in map(kernels.get, options.kernel or DEFAULT_KERNELS):
            if part == "overhead":
                overhead.run(kernel, [TOOLS[tool] for tool in options.tool or TOOLS],
                             [w for w in chosen if w.runs_on(kernel)])
            else:
                SCALE[part](kernel)


if __name__ == "__main__":
    try:
        main()
    except GuestError as error:
        sys.exit(f"bench: {error}")
