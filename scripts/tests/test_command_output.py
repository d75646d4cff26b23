# SPDX-License-Identifier: GPL-2.0
"""Where results go, and what happens when they cannot go there."""

import gzip
import os
import subprocess

import pytest

from command_kit import KALLSITES, kallsites, many_sites, sample, tsv

EXPORT = "export -f prometheus tsv"


@pytest.fixture
def shell(tmp_path):
    """Runs a line in which "$0" is the command."""
    (tmp_path / "tsv").write_text(tsv(sample()))
    return lambda line: subprocess.run(["bash", "-c", line, KALLSITES], cwd=tmp_path,
                                       capture_output=True, text=True)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_owner(shell, tmp_path, mode):
    out = tmp_path / "out"
    out.touch()
    (tmp_path / "link").symlink_to("out")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(out, *owner)
    out.chmod(mode)
    os.utime(out, (1, 1))
    assert shell(f'"$0" {EXPORT} -o link').returncode == 0
    now = out.stat()
    assert (now.st_mode & 0o7777, now.st_uid, now.st_gid) == (mode, *owner) and now.st_mtime > 1
    assert "kallsites_info" in out.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "out", "tsv"]


@pytest.mark.parametrize("target", ["/dev/stdout >>log", "/dev/fd/5 5>>log", "/dev/stderr 2>>log",
                                    "/proc/self/fd/1 >>log", "link >>log"])
def test_a_descriptor_is_written_and_not_replaced(shell, tmp_path, target):
    assert shell(f'ln -s /dev/stdout link; echo old >log; "$0" {EXPORT} -o {target}').stderr == ""
    assert (tmp_path / "log").read_text() == "old\n" + kallsites(
        "export", "-f", "prometheus", tmp_path / "tsv")


@pytest.mark.parametrize("arguments", [EXPORT, "report tsv -o -", "diff tsv tsv", "--help"])
@pytest.mark.parametrize("redirection, cause", [(">/dev/full", "No space left on device"),
                                                (">&-", "Bad file descriptor")])
def test_a_full_or_closed_stdout_gets_one_line(shell, arguments, redirection, cause):
    done = shell(f'"$0" {arguments} {redirection}')
    assert (done.returncode, done.stderr) == (1, f"kallsites: standard output: {cause}\n")


@pytest.mark.parametrize("redirection", ["<&- >&- 2>&-", "2>/dev/full"])
def test_a_stream_that_is_not_needed_may_fail(shell, tmp_path, redirection):
    assert shell(f'"$0" report tsv -o out {redirection}').returncode == 0
    assert (tmp_path / "out").read_text().strip().endswith("</html>")


def test_a_reader_that_leaves_ends_the_command_quietly(shell, tmp_path):
    (tmp_path / "tsv").write_text(tsv(many_sites(2000)))
    done = shell('set -o pipefail; "$0" report tsv -o - | head -c 1')
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("cap_mib, cause", [(100, "out of memory"), (700, "JSON values")])
def test_a_recording_that_expands_gets_one_line(shell, tmp_path, cap_mib, cause):
    (tmp_path / "rec").write_bytes(gzip.compress(b"# kallsites recording 1\n") + gzip.compress(
        b'{"stacks": [' + b"[], " * (25 << 20) + b"[]]}\n", 1))
    done = shell(f'ulimit -v {cap_mib << 10}; "$0" report rec')
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and cause in done.stderr
