# SPDX-License-Identifier: GPL-2.0
"""Many writers at once, input of every shape, and users who have no business here."""

import re

from machine import FILES, SETTINGS, parse_sites
from torture import REPORTS, X86, torture
from torture import rig_fixture  # noqa: F401

LIMIT = 255
COMMANDS = ["start", "stop", "reset", "baseline", "survey"]
# The first value of each is one that records everything.
VALUES = {
    "depth": ["32", "1", "64"],
    "track": ["all", "slab", "page,percpu", "vmalloc,user", "all,user"],
    "sample": ["0", "100", "4K", "1G"],
    "max_memory": ["256M", "1G", "131072K"],
    "interval": ["10", "1", "86400"],
    "min_age": ["1"],
    "max_retainers": ["8", "1", "32"],
    "listed": ["20", "0", "1"],
    "verify_stacks": ["1", "0", "off"],
    "filter_module": ["", "kallsites_*", "a,b?,c-d"],
    "filter_function": ["", "torture_get_*,vfs_*", "*"],
    "filter_cache": ["", "kmalloc-*", "dentry,torture"],
    "filter_size": ["", "64-4K", "-100", "1M-"],
    "filter_pid": ["0", "1"],
    "filter_cgroup": ["", "/"],
    "split": ["none", "task", "cgroup"],
    "recursion": ["0", "1", "64"],
    "depth_rules": ["", "torture_*:2,vfs_write:64", "*:1"],
    "recursion_rules": ["", "*:1,a:0"],
    "groups": ["", "[kallsites_torture],vfs_write+ksys_write", "*"],
    "pools": ["", "a:4K:b:arg1,c:arg2+8:d:arg6"],
}
RANGES = {"depth": (1, 64), "interval": (1, 86400), "min_age": (1, 3600),
          "max_retainers": (1, 32), "listed": (0, 1000000), "recursion": (0, 64)}
SCRAPS = [*(bytes([c]) for c in b",:+-*?[]\\/ \t\n%0129KMG\x01\x7f\xff"), b"%s%n%px", b"..",
          b"\xef\xbb\xbf", b"4294967297", b"18446744073709551617", b"17179869184G", b"0x10",
          b",a" * 16, b"+a" * 33, b"a" * 250]
# The white space of the kernel's isspace().
SPACE = b" \t\n\v\f\r\xa0"
STATE = f"grep -E '^# (setting_|state)' {FILES}/sites.tsv"


def write(name, value):
    return f"echo '{value}' >{SETTINGS}/{name}"


@torture()
def test_writers_and_readers_at_once(rig):
    def order():
        if rig.random.random() < 0.7:
            name = rig.random.choice(list(VALUES))
            return write(name, rig.random.choice(VALUES[name]))
        return f"echo {rig.random.choice(COMMANDS)} >{rig.random.choice([FILES, SETTINGS])}/control"

    def reader(number):
        names = rig.random.sample(REPORTS, len(REPORTS))
        return (f"for name in {' '.join(names)}; do cat {FILES}/$name >/dev/null; done\n"
                f"dd bs={rig.random.randrange(500, 5000)} <{FILES}/sites.tsv "
                f">$(mktemp /share/tsv{number}.XXXXXX)")

    rig.vm.load(max_memory="256M", min_age=1)
    rig.start_storm()
    # A reset may take away the profile that a scan is reading.
    scanner = f"echo scan >{FILES}/control || :; sleep 1"
    with rig.meanwhile(scanner, *map(reader, range(3))):
        writers = ["\n".join(order() for _ in range(rig.size(12, 300))) for _ in range(3)]
        rig.run(*(f"({script}) & writer{number}=$!" for number, script in enumerate(writers)),
                "wait $writer0; wait $writer1; wait $writer2")

    for path in rig.vm.share.glob("tsv?.*"):
        text = path.read_text()
        sites = parse_sites(text)
        assert f"\n# rows {len(sites)}\n" in text
        assert len({site.id for site in sites}) == len(sites)
        assert all(0 <= s.live_objects <= s.allocs and 0 <= s.live_bytes for s in sites)
        path.unlink()
    assert rig.vm.stats()["stack_mismatches"] == 0
    rig.run(*(write(name, values[0]) for name, values in VALUES.items()),
            write("control", "start"))
    rig.assert_recovered()


def mutate(random, text):
    for _ in range(random.randrange(1, 4)):
        at = random.randrange(len(text) + 1)
        text = random.choice([
            text[:at] + random.choice(SCRAPS) + text[at:],
            text[:at] + random.choice(SCRAPS) + text[at + 1:],
            text[:at] + text[at + 1:],
            text[:at] + bytes([random.randrange(1, 256)]) + text[at:],
            text + b"," + text])
    return text or b" "


def verdict(name, text):
    """Whether the manual says that `text` is accepted; None where this model cannot tell."""
    text = text.removeprefix(b"\xef\xbb\xbf").strip(SPACE)
    if len(text) > LIMIT:
        return False
    if name == "control":
        return text.decode("latin-1") in COMMANDS
    if name in RANGES:
        least, most = RANGES[name]
        return bool(re.fullmatch(rb"\+?\d+", text)) and least <= int(text) <= most
    return None


def attempt(path, text):
    """Prints how a write of `text` went, in one line."""
    escaped = "".join(f"\\{byte:03o}" for byte in text)
    return (f"printf '{escaped}' >/tmp/text\n"
            f"if cat /tmp/text 2>&1 >{path}; then echo accepted; fi")


@torture(matrix=["6.1", "debug", "arm64"])
def test_fuzzed_commands_and_settings(rig):
    rig.vm.load()
    corpus = [(name, value.encode()) for name, values in {**VALUES, "control": COMMANDS}.items()
              for value in values]
    outcomes = set()
    for _ in range(rig.size(1, 30)):
        cases = [(name, mutate(rig.random, text))
                 for name, text in rig.random.choices(corpus, k=100 if rig.heavy else 50)]
        script = []
        for name, text in cases:
            path = f"{FILES if name == 'control' else SETTINGS}/{name}"
            show = f"while IFS= read -r line; do printf '%s ' \"$line\"; done <{path}; echo"
            script += [show, attempt(path, text), show]
        lines = rig.run(*script).split("\n")
        for number, (name, text) in enumerate(cases):
            before, outcome, after = lines[3 * number:3 * number + 3]
            accepted = outcome == "accepted"
            assert accepted or ("Invalid argument" in outcome and after == before), (name, text)
            assert verdict(name, text) in (None, accepted), (name, text)
            if accepted and name in RANGES:
                assert int(after) == int(re.search(rb"\d+", text)[0])
            outcomes.add(accepted)
        # Whatever was accepted is now applied to stacks, and printed.
        assert len(rig.run(STATE).splitlines()) == 1 + len(VALUES)
    assert outcomes == {True, False}


@torture(matrix=["6.1", "debug"])
def test_overlong_input_is_refused_at_the_limit(rig):
    rig.vm.load()
    longest = b"a" * LIMIT
    assert rig.run(attempt(f"{SETTINGS}/filter_function", longest)) == "accepted\n"
    before = rig.run(STATE)
    for path in (f"{SETTINGS}/filter_function", f"{SETTINGS}/control", f"{FILES}/control"):
        for size in (LIMIT + 1, 4096, 4097, 16 << 20):
            result = rig.vm.call(f"head -c {size} /dev/zero | tr '\\0' a >/tmp/text\n"
                                 f"dd if=/tmp/text of={path} bs={size}" if size < 1 << 20 else
                                 f"dd if=/dev/zero of={FILES}/control bs={size} count=1")
            assert result.status and "Invalid argument" in result.err, (path, size)
    assert f"longer than {LIMIT} bytes" in rig.run("dmesg | tail -n 20")
    for hidden in (b"stop\0", b"stop\0start", b"stop" + b" " * 4096 + b"x"):
        assert "Invalid argument" in rig.run(attempt(f"{FILES}/control", hidden))
    assert rig.run(STATE) == before


@torture(matrix=X86)
def test_an_unprivileged_user_can_read_and_change_nothing(rig):
    rig.vm.load()
    before = rig.run(STATE)
    paths = rig.run(f"ls -d {FILES}/* {SETTINGS}/*").split()
    assert len(paths) == len(REPORTS) + len(VALUES) + 2
    tries = "; ".join(f"true <{path}; true >{path}" for path in paths)
    # Some administrators open up debugfs itself.
    result = rig.vm.call(
        "chmod 755 /sys/kernel/debug; trap 'chmod 700 /sys/kernel/debug' EXIT\n"
        f"/usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups /busybox/sh -c '{tries}'")
    assert result.err.count("Permission denied") == 2 * len(paths), result.err
    assert rig.run(STATE) == before


@torture()
def test_no_output_holds_an_address_or_contents(rig):
    rig.run("dmesg -c >/dev/null")
    rig.vm.load(min_age=1)
    # Leaks from code that is gone, whose addresses have no name.
    rig.run(rig.vm.insmod("castor"), "rmmod kallsites_castor")
    rig.start_storm()
    rig.await_turns(rig.size(4000, 100_000))
    rig.switch(storm=0)
    rig.run(f"echo scan >{FILES}/control")
    text = rig.run(f"cat {FILES}/* {SETTINGS}/*", "dmesg | grep kallsites: || :")
    assert "torture_get_slab" in text and "castor_leak" in text
    secret = "kallsites-torture-secret"
    # An address takes 12 or more hexadecimal digits; so does a hashed one, or a decimal one.
    assert re.findall(rf".*(?:[0-9a-fA-F]{{12}}|\(_*ptrval_*\)|{secret}|"
                      rf"{secret[:4].encode().hex(' ')}).*", text) == []
