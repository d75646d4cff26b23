# SPDX-License-Identifier: GPL-2.0
"""Made-up inputs for the kallsites command, and ways to run it and its consumers."""

import io
import random
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from kallsites.recording import Capture, Writer
from vm import kernels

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
# What a task can call itself, as the module prints it.
HOSTILE = r"""</script><img src=x onerror=alert(1)>"'{{7*7}}%s$(id)\012\134"""


def site(functions, objects, each=64, offset=0x10, **columns):
    """`functions` is innermost first, with "@module" after those of modules."""
    stack = ";".join(f"{name}+{offset:#x}/0x80" + f" [{module}]" * bool(module)
                     for name, _, module in (f.partition("@") for f in functions.split(",")))
    return dict(stack=stack, live_objects=objects, live_bytes=objects * each,
                cache_title=columns.get("cache", COLUMNS["cache"]),
                held_bytes=objects * each * ("retainers" in columns)) | columns


def tsv(sites, **facts):
    facts = {**FACTS, "last_stack_length": len(sites[-1]["stack"]) if sites else 0,
             "rows": len(sites), **facts}
    lines = ["# kallsites sites 1", *(f"# {k} {v}" for k, v in facts.items()),
             "\t".join(COLUMNS),
             *("\t".join(map(str, {**COLUMNS, "id": n, **row}.values()))
               for n, row in enumerate(sites, 1))]
    return "\n".join(lines) + "\n"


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
    return kernels.cached(package, lambda path: kernels.unpack([package], path))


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
