# SPDX-License-Identifier: GPL-2.0
"""What the module tells the kernel log when memory runs out or the kernel panics."""

import re

from machine import sizes

GREEDY = "/sys/module/kallsites_greedy/parameters"
# Runs a command whose process is the OOM killer's first choice.
VICTIM = "sh -c 'echo 1000 >/proc/self/oom_score_adj; {}' || :"
HOG = VICTIM.format("exec tail /dev/zero")
TAKE_ALL = VICTIM.format(f"echo 1000000 >{GREEDY}/take")


class Log:
    def __init__(self, time, text):
        self.time, self.text, self.lines = time, text, text.splitlines()
        self.unreclaimable, self.total, self.slab = sizes(self.lines[0])
        self.in_sites, self.without_site, self.own = sizes(self.lines[2])
        self.verdict = self.lines[-1]

    def site(self, rank):
        """The bytes, the recent growth and the functions of the first site of this rank."""
        title, stack = re.search(rf"(?m)^{rank}: (.*)\n((?:  .*\n)+)", self.text).groups()
        return *sizes(title), re.findall(r"(?m)^  (\w+)", stack)


def logs_in(console):
    """A read or a scan that fails for lack of memory has a line of its own, which is left out."""
    lines = re.findall(r"(?m)^\[ *([\d.]+)\] kallsites: (?!no memory to )(.*?)\r?$", console)
    starts = [n for n, (_, line) in enumerate(lines)
              if line.startswith(("out of memory:", "at the panic:"))]
    found = [Log(float(lines[start][0]), "\n".join(line for _, line in lines[start:end]))
             for start, end in zip(starts, [*starts[1:], None])]
    for log in found:
        assert len(log.lines) <= 60 and log.verdict.startswith("the kernel holds"), log.text
        assert not re.search(r"[0-9a-f]{12}|\(unnamed\)", log.text), log.text
    return found
