# SPDX-License-Identifier: GPL-2.0
"""Boot a guest with the module loaded, and give a prompt in it."""

import argparse
import os
import shutil
import sys
import termios

from . import build, kernels
from .guest import Guest, GuestError
from .kernels import ROOT

A_YEAR = 365 * 24 * 60 * 60


def main() -> None:
    parser = argparse.ArgumentParser(prog="make shell", description=__doc__)
    parser.add_argument("kernel", nargs="?", default="6.12",
                        help=f"{', '.join(kernels.NAMES)}, or a folder")
    name = parser.parse_args().kernel
    if not sys.stdin.isatty():
        sys.exit("make shell needs a terminal")
    kernel = kernels.get(name)
    print(f"Building for {kernel.release} and booting it.")
    modules = build.modules(kernel)
    print("kallsites will be loaded, and the test drivers are in $DRIVERS. 'exit' ends the guest.")
    size, mode = shutil.get_terminal_size(), termios.tcgetattr(sys.stdin)
    try:
        with Guest(kernel, memory_mib=2048, terminal=True) as guest:
            guest.run(f"""insmod {modules}/kallsites.ko
                export DRIVERS={modules}/kunit PATH=$PATH:{ROOT}/scripts/bin TERM=xterm
                exec 0<>/dev/hvc0 1>&0 2>&0
                stty rows {size.lines} cols {size.columns}
                setsid -c sh -i || :""", A_YEAR)
    except GuestError as error:
        sys.exit(str(error))
    finally:
        # QEMU is killed, and leaves the terminal raw.
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, mode)
        os.set_blocking(sys.stdin.fileno(), True)


if __name__ == "__main__":
    main()
