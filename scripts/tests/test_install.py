# SPDX-License-Identifier: GPL-2.0
"""make install, make uninstall and make deb. DKMS and dpkg run only in guests."""

import re
import shlex
import shutil

import pytest

from command_kit import kallsites, sample, tsv
from vm import kernels
from vm.guest import Guest
from vm.kernels import ROOT, run

HOUR = 3600


def files(tree):
    return {str(p.relative_to(tree)) for p in tree.rglob("*") if not p.is_dir()}


def test_staged_install_works_alone_and_uninstall_removes_it(tmp_path):
    stage = tmp_path / "a stage"
    run("make", "install", f"DESTDIR={stage}", cwd=ROOT)
    (tmp_path / "tsv").write_text(tsv(sample()))
    assert "nic_event" in run(stage / "usr/local/bin/kallsites", "report", "tsv", "-o", "-",
                              cwd=tmp_path)
    source = stage / "usr/src" / kallsites("--version").strip().replace(" ", "-")
    needed = run("git", "ls-files", "Kbuild", "dkms.conf", "module", "tables", "debugfs", cwd=ROOT)
    assert files(source) >= set(needed.split())
    run("make", "uninstall", f"DESTDIR={stage}", cwd=ROOT)
    assert files(stage) == set()


def test_the_manual_and_the_docs_have_every_option():
    manual = run("env", "MANWIDTH=200", "LC_ALL=C", "man", "--warnings", "-l",
                 ROOT / "scripts/packaging/kallsites.8")
    docs = (ROOT / "docs/command.md").read_text() + (ROOT / "docs/gate.md").read_text()
    assert "warning" not in manual
    for command in ("run", "top", "record", "diff", "report", "export"):
        for option in set(re.findall(r"--[a-z-]+", kallsites(command, "--help"))) - {"--help"}:
            assert option in manual and option in docs


@pytest.fixture
def package(tmp_path):
    run(ROOT / "scripts/packaging/deb", tmp_path)
    return next(tmp_path.glob("*.deb"))


def test_the_package_holds_the_command_the_source_and_the_manual(package):
    listing = run("dpkg-deb", "-c", package)
    for path in ("usr/bin/kallsites ->", "/dkms.conf", "man8/kallsites.8.gz", "page/report.js"):
        assert path in listing
    assert {line.split()[1] for line in listing.splitlines()} == {"root/root"}
    assert run("dpkg-deb", "-f", package, "Version") == kallsites("--version").split(" ")[1]


class Debian:
    """A writable layer over the host's system in a guest, with DKMS and without the checkout."""

    def __init__(self, guest):
        self.guest = guest
        dkms = kernels.cached("dkms", lambda path: run("apt-get", "download", "dkms", cwd=path))
        modules = f"/system/usr/lib/modules/{guest.kernel.release}"
        guest.run(f"""
            /usr/sbin/modprobe overlay
            mkdir /system /tmp/upper /tmp/work
            mount -t overlay -o lowerdir=/host,upperdir=/tmp/upper,workdir=/tmp/work none /system
            for path in /proc /sys /dev /share; do
                mkdir -p /system$path
                mount --rbind $path /system$path
            done
            ln -s /proc/self/fd /dev/fd
            # dpkg keeps the host's list of packages, but not their many files and triggers.
            for path in {shlex.quote(str(ROOT))} /usr/lib/modules /var/lib/dkms /run /srv /tmp \\
                    /var/lib/dpkg /etc/dpkg/dpkg.cfg.d; do
                mkdir -p "/system$path"
                mount -t tmpfs none "/system$path"
            done
            cd /system/var/lib/dpkg
            mkdir info triggers updates
            cp /host/var/lib/dpkg/status .
            cp /host/var/lib/dpkg/info/format info
            mkdir {modules}
            cd /lib/modules/{guest.kernel.release}
            cp -a build source modules.builtin* modules.order {modules}""")
        self.run(f"dpkg -i {dkms}/*.deb; test -e /dev/fd/0 -a -e /sys/kernel/debug/tracing")

    def run(self, script):
        return self.guest.run("chroot /system /usr/bin/env PATH=/usr/local/bin:/usr/sbin:/usr/bin "
                              f"sh -ec {shlex.quote(script)}", HOUR)

    def check_installed(self):
        assert ": installed" in self.run("dkms status kallsites")
        self.run("""cd /srv
                    modprobe kallsites
                    mkdir -p /sys/fs/cgroup/witness
                    kallsites report -o /share/report.html
                    rmmod kallsites""")
        assert "cgroup_mkdir" in (self.guest.share / "report.html").read_text()
        assert "--fail-on-leak" in self.run("LC_ALL=C man kallsites")

    def check_removed(self):
        assert self.run("""dkms status
                           ! modprobe -q kallsites || echo loads
                           find /usr /usr/local -maxdepth 2 -name 'kallsites*'
                           find /lib/modules/ -name 'kallsites*'""") == ""


@pytest.fixture
def system(kernel):
    with Guest(kernel, memory_mib=2048) as guest:
        yield Debian(guest)


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_the_package_leads_to_a_report(system, package):
    shutil.copy(package, system.guest.share)
    system.run(f"dpkg -i /share/{package.name}")
    system.check_installed()
    system.run("dpkg -r kallsites")
    system.check_removed()


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_a_kernel_that_is_refused_still_installs(system):
    """The running kernel stands for the new one, with headers that say 9.0."""
    run("make", "install", f"DESTDIR={system.guest.share}/stage", cwd=ROOT)
    said = system.run(f"""
        cp -a /share/stage/usr /
        dkms add /usr/src/kallsites-*
        sed -i 's/_MAJOR .*/_MAJOR 9/; s/_PATCHLEVEL .*/_PATCHLEVEL 0/' \\
            {system.guest.kernel.headers}/include/generated/uapi/linux/version.h
        /etc/kernel/postinst.d/dkms $(uname -r) 2>&1
        ! modprobe kallsites 2>&1 || echo loaded
        kallsites run -- true 2>&1 || dmesg | tail -n 3""")
    for words in ("will not load on this kernel", "the module was not built for this kernel",
                  "kallsites: not built for this kernel"):
        assert f"{words}: kallsites is checked up to Linux" in said
    assert "loaded" not in said.split()


@pytest.mark.slow
@pytest.mark.kernels("6.1")
def test_a_clone_leads_to_a_report(system):
    run("git", "clone", "--bare", "--no-local", ROOT, system.guest.share / "origin.git")
    system.run("""cp -r /share/origin.git /srv
                  git clone file:///srv/origin.git /srv/clone
                  make -C /srv/clone install
                  mv /srv/clone /srv/moved""")
    system.check_installed()
    system.run("make -C /srv/moved uninstall")
    system.check_removed()
