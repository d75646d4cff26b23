# SPDX-License-Identifier: GPL-2.0
"""Made-up inputs for the kallsites command, and ways to run it and its consumers."""

import io
import random
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from kallsites.recording import Capture, Writer
from vm import debian, kernels

# Written by release 1.0.0. Every later release must open them.
RELEASED = Path(__file__).with_name("released")
KALLSITES = kernels.ROOT / "scripts/bin/kallsites"
FACTS = dict(kernel="6.12.0", time=1700000000, state="recording", recorded_seconds=600,
             baseline_seconds=300, intervals=30, estimated=0, dropped=0, missed_frees=0,
             own_bytes=4096, scan="complete", setting_sample=0, setting_filter_module="",
             setting_filter_pid=0, scan_judged_bytes=5 << 20, scan_unjudged_bytes=70 << 20)
COLUMNS = dict(id=0, kind="slab", cache="kmalloc-64", merged=0, reclaimable=0, module="",
               unloaded=0, context="task", owner="", live_bytes=0, live_objects=0,
               requested_bytes=0, allocs=0, frees=0, failed=0, peak_bytes=0, grown_bytes=0,
               grown_objects=0, bytes_per_hour=0, rising_intervals=0, ages="0,0,0,0,0",
               lifetimes="0,0,0,0,0", estimated=0, lost_objects=0, lost_bytes=0, retainers="",
               cache_title="", steady=0, thinned=0, missed_frees=0, cut_short="", held_bytes=0,
               linked_objects=0, lost_under="", stack="")
SURVEY_FACTS = dict(kernel="6.12.0", time=1699999000, survey="complete", estimated=0,
                    scan="complete", ram_total=1 << 30, ram_free=3 << 28, ram_slab=1 << 28,
                    ram_balloon=0)
GROUP_COLUMNS = dict(id=0, kind="slab", cache="kmalloc-2k", cache_title="kmalloc-2k", merged=0,
                     reclaimable=0, bytes=0, objects=0, estimated=0, fingerprint="", symbols="",
                     module="", likely_site="", likely_function="", candidates="", judged_bytes=0,
                     held_bytes=0, lost_objects=0, lost_bytes=0, holder="", path="",
                     likely_stack="")
# What a task can call itself, as the module prints it.
HOSTILE = r"""</script><img src=x onerror=alert(1)>"'{{7*7}}%s$(id)\012\134"""


def site(functions, objects, each=64, offset=0x10, **columns):
    """`functions` is innermost first, with "@module" after those of modules."""
    stack = ";".join(f"{name}+{offset:#x}/0x80" + f" [{module}]" * bool(module)
                     for name, _, module in (f.partition("@") for f in functions.split(",")))
    return dict(stack=stack, live_objects=objects, live_bytes=objects * each,
                cache_title=columns.get("cache", COLUMNS["cache"]),
                held_bytes=objects * each * ("retainers" in columns)) | columns


def table(name, columns, rows, usual, facts):
    cells = [list(map(str, {**columns, "id": n, **row}.values())) for n, row in enumerate(rows, 1)]
    facts = {**usual, "last_stack_length": len(cells[-1][-1]) if rows else 0, "rows": len(rows),
             **facts}
    lines = [f"# kallsites {name} 1", *(f"# {k} {v}" for k, v in facts.items()),
             *map("\t".join, [columns, *cells])]
    return "\n".join(lines) + "\n"


def tsv(sites, **facts):
    return table("sites", COLUMNS, sites, FACTS, facts)


def group(fingerprint, objects, likely="", each=2048, **columns):
    """`likely` is a stack, as site() takes one."""
    stack = site(likely, 0)["stack"] if likely else ""
    return dict(fingerprint=fingerprint, objects=objects, bytes=objects * each, likely_stack=stack,
                likely_function=re.sub(r"\+\S+", "", stack.partition(";")[0]),
                likely_site=3 if likely else "", judged_bytes=objects * each) | columns


def survey_tsv(groups, **facts):
    return table("survey", GROUP_COLUMNS, groups, SURVEY_FACTS, facts)


def sample(step=1, offset=0x10):
    """A machine on which two sites grow with `step`."""
    return [
        site("alloc_inode,vfs_open,do_syscall_64", 4096, 1024, offset, reclaimable=1,
             cache="inode_cache"),
        site("ring_alloc@nic,nic_open@nic,do_syscall_64", 256, 4096, offset, kind="page", cache="",
             module="nic", retainers="nic_devices [nic];site 4"),
        site("kstrdup,nic_event@nic,worker_thread", 1000 * step, 64, offset, module="nic",
             grown_bytes=64000 * step, rising_intervals=30, lost_objects=10, lost_bytes=640),
        site("sk_alloc,do_syscall_64", 2000 + step, 128, offset, grown_bytes=-128, allocs=9000),
        site(f"{HOSTILE},do_syscall_64", 1500, 64, offset, owner=HOSTILE, cache=HOSTILE,
             retainers=f"stack of {HOSTILE}/1")]


MARKED = dict(estimated=1, caveat_thinned="One site is thinned out.")


def marked():
    """A burst that is an estimate, of a merged cache and cut short; and a steady, exact leak."""
    return [site("sk_prot_alloc,inet_create", 1024, 1152, cache="signal_cache", merged=1,
                 cache_title="merged-1152", estimated=1, thinned=8, cut_short="depth",
                 grown_bytes=1152 << 10, bytes_per_hour=7 << 20, rising_intervals=2),
            site("drip@nic", 48, grown_bytes=3072, bytes_per_hour=36 << 10, steady=1,
                 rising_intervals=30, lost_objects=32, lost_bytes=2048, lost_under="1:2:128",
                 held_bytes=1024, retainers="nic_list [nic]")]


def groups():
    """One of each degree of knowledge, the largest first."""
    return [group("a1", 4096, "kstrdup,nic_event@nic,worker_thread", module="nic",
                  lost_objects=1024, lost_bytes=2 << 20),
            group("b2", 1024, symbols="nic_ops [nic];nic_timeout.cold", module="nic", estimated=1),
            group("c3", 512, candidates="sk_alloc;kmemdup"), group("d4", 256, judged_bytes=0),
            group("e5", 128, reclaimable=1), group("f6", 1, symbols=HOSTILE, cache_title=HOSTILE)]


def many_sites(count, seed=1):
    """Stacks of 6 to 20 frames, from a pool of 5,000 functions."""
    rng = random.Random(seed)
    pool = [f"kernel_function_{n}" + f"@mod{n}" * (n % 50 == 0) for n in range(5000)]
    return [site(",".join(rng.choices(pool, k=rng.randint(6, 20))), rng.randint(1, 999),
                 cache=f"cache{n % 300}", module=f"mod{n % 100}", reclaimable=int(n % 7 == 0),
                 grown_bytes=rng.randint(-999, 999), lost_bytes=64 * (n % 97 == 0))
            for n in range(count)]


def write_recording(path, snapshots, host="alpha", reports=None):
    """Returns the file's size after each snapshot."""
    sizes = []
    with io.FileIO(path, "w") as file:
        writer = Writer(file)
        for n, sites in enumerate(snapshots):
            writer.add(Capture(tsv(sites, time=FACTS["time"] + 60 * n), host, {}, reports or {}))
            sizes.append(file.tell())
    return sizes


def call(*arguments, **options):
    return subprocess.run([KALLSITES, *map(str, arguments)], capture_output=True, text=True,
                          **options)


def kallsites(*arguments):
    done = call(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def unpacked(package):
    return kernels.cached(package, lambda path: debian.Archive().unpack([package], path))


def pprof(*arguments):
    return kernels.run("go", "tool", "pprof", "-symbolize=none", *arguments)


def eventually(probe, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


class Terminal:
    """The command in a tmux server of its own."""

    def __init__(self, *arguments, columns=120, rows=30):
        self._home = tempfile.TemporaryDirectory()
        self._status = Path(self._home.name, "status")
        self.tmux("new-session", "-d", "-x", str(columns), "-y", str(rows),
                  shlex.join(map(str, (KALLSITES, *arguments)))
                  + f"; echo $? >{self._status}; read _")

    def tmux(self, *arguments):
        return kernels.run("tmux", "-f", "/dev/null", "-S", f"{self._home.name}/socket", *arguments)

    def press(self, *keys, until):
        """The screen's lines, once they hold `until`."""
        self.tmux("send-keys", *keys)
        return eventually(lambda: until in (screen := self.tmux("capture-pane", "-p"))
                          and screen.splitlines(), 30)

    def quit(self):
        self.tmux("send-keys", "q")
        return int(eventually(lambda: self._status.exists() and self._status.read_text()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        self._home.cleanup()
