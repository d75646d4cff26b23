# SPDX-License-Identifier: GPL-2.0
"""File and line, from small objects that are compiled here."""

import json
import re
import struct

import pytest

from command_kit import kallsites, pprof, tsv
from kallsites import lines, live
from kallsites.tsv import parse
from vm.kernels import run

CODE = """void *allocate(void);
static inline __attribute__((always_inline)) void *inner(void)
{
    return allocate();
}
__attribute__((section("%s"))) int outer(void)
{
    return inner() != 0;
}
__attribute__((section("%s"))) void *allocate(void) { return 0; }
"""


def build(path, section=".text"):
    """Returns the frame of the call to allocate(), and the build ID."""
    source = path.with_name("code.c")
    source.write_text(CODE % (section, section))
    run("gcc", "-g", "-Wl,--build-id", "-nostdlib", *(["-r"] if path.suffix == ".ko" else
        ["-static", "-Wl,-e,outer"]), "-o", path, source)
    code = run("objdump", "-d", "--no-show-raw-insn", path)
    start, back, end = (int(re.search(pattern, code)[1], 16) for pattern in (
        r"(\w+) <outer>:", r"call.*\n *(\w+):", r"(\w+) <allocate>:"))
    return (f"outer+{back - start:#x}/{end - start:#x}",
            re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1])


def places(frame, build_ids, given=()):
    snapshot = parse(tsv([]))
    snapshot.build_ids = build_ids
    return [(line.function, line.file.split("/")[-1], line.number)
            for line in lines.Lines(given).resolve(snapshot, [frame])[frame]]


EXPECTED = [("inner", "code.c", 4), ("outer", "code.c", 8)]


@pytest.mark.parametrize("path, module, section", [
    ("boot/vmlinux-6.12.0", "", ".text"),
    ("lib/modules/6.12.0/kernel/my-nic.ko", "my_nic", ".text"),
    ("lib/modules/6.12.0/kernel/my-nic.ko", "my_nic", ".init.text")])
def test_installed_debug_info_is_used_only_if_it_matches(tmp_path, monkeypatch, path, module,
                                                         section):
    monkeypatch.setattr(lines, "DEBUG", tmp_path)
    (tmp_path / path).parent.mkdir(parents=True)
    frame, build_id = build(tmp_path / path, section)
    frame += f" [{module}]" * bool(module)
    assert places(frame, {module: build_id}) == EXPECTED
    assert places(frame, {module: build_id[::-1]}) == places(frame, {}) == []
    assert places(f"{frame} (unloaded)", {module: build_id}) == []


def test_without_a_build_id_a_given_file_must_fit(tmp_path, capsys):
    frame, _ = build(tmp_path / "nic.ko")
    assert places(f"{frame} [nic] (unloaded)", {}, [tmp_path]) == EXPECTED
    assert places(f"{frame}0 [nic] (unloaded)", {}, [tmp_path]) == []
    assert "no debug info for this build of nic" in capsys.readouterr().err


def test_lines_reach_every_format(tmp_path):
    frame, _ = build(tmp_path / "vmlinux")
    (tmp_path / "none").write_text(tsv([]))
    (tmp_path / "tsv").write_text(tsv([dict(stack=frame, live_bytes=64, live_objects=1)]))
    given = tmp_path / "tsv", "--debug-info", tmp_path / "vmlinux"
    stack = rf"inner \(inlined\)  \S+code.c:4\n *{re.escape(frame)}  \S+code.c:8"
    assert re.search(stack, kallsites("diff", tmp_path / "none", *given))
    page = kallsites("report", *given, "-o", "-")
    (rows, _), = json.loads(re.search(r'application/json">(.*)</script>', page)[1])["frames"]
    assert re.search(stack, "\n".join(rows))
    kallsites("export", "-f", "pprof", *given, "-o", tmp_path / "pb")
    assert re.search(r"inner \S+code.c:4 \(inline\)\n.*outer \S+code.c:8",
                     pprof("-top", "-lines", tmp_path / "pb"))


def test_build_id_is_found_among_other_notes():
    notes = struct.pack("=III8s4s", 6, 1, 3, b"Linux", b"x") + \
        struct.pack("=III4s4s", 4, 4, 3, b"GNU", b"\xab\xcd\x00\x01")
    assert live.build_id(notes) == "abcd0001" and live.build_id(notes[:24]) == ""


def test_a_file_that_is_not_elf_is_named(tmp_path, capsys):
    (tmp_path / "nic.ko").write_text("not a module")
    assert places("outer+0x9/0x20 [nic]", {}, [tmp_path]) == []
    assert "nic.ko: not a valid ELF file" in capsys.readouterr().err
