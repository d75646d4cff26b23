# SPDX-License-Identifier: GPL-2.0
"""Explain a machine on which a driver had been leaking before kallsites came."""

from . import build, kernels
from .guest import Guest

# The driver leaks each message that it rejects.
LEAK = """\
send() { for i in $(seq $1); do echo hello; echo '!oops' || :; done >/dev/leaky; }
send 30000 2>/dev/null
while sleep 1; do send 10; done >/dev/null 2>&1 &"""
EXPLAIN = "kallsites explain --ko kallsites.ko"


def main() -> None:
    kernel = kernels.get("6.12")
    print(f"Building for Debian's {kernel.release} and booting it.", flush=True)
    modules = build.modules(kernel)
    with Guest(kernel) as guest:
        print("A driver leaks on an error path, and goes on leaking.", flush=True)
        guest.run(f"hostname demo\ninsmod {modules}/kunit/kallsites_leaky.ko\n{LEAK}")
        print(f"The next command watches for 30 s, and then scans.\n\n# {EXPLAIN}", flush=True)
        print(guest.run(f"cd {modules}\nPATH={kernels.ROOT}/scripts/bin:/usr/sbin:/usr/bin\n"
                        f"{EXPLAIN}", timeout=1200), end="")


if __name__ == "__main__":
    main()
