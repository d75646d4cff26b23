# SPDX-License-Identifier: GPL-2.0
"""make install and uninstall, and the packages. DKMS, dpkg and rpm install only in guests."""

import gzip
import itertools
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from command_kit import RELEASED, groups, kallsites, sample, survey_tsv, tsv, write_recording
from vm import debian
from vm.cache import cached
from vm.guest import Guest
from vm.kernels import ROOT, run

HOUR = 3600
CHART_JS = "/usr/share/javascript/chart.js/chart.min.js"


def files(tree):
    return {str(p.relative_to(tree)) for p in tree.rglob("*") if not p.is_dir()}


@pytest.fixture
def chart_js(tmp_path):
    """A setting for make, with a copy that a page can be told to hold."""
    copy = tmp_path / "our chart.js"
    copy.write_text(open(CHART_JS).read() + "// The packaged copy.\n")
    return f"CHART_JS={copy}"


def check_report(command, tmp_path):
    write_recording(tmp_path / "rec", map(sample, (1, 2)))
    page = run(command, "report", "rec", "-o", "-", cwd=tmp_path)
    assert "nic_event" in page and "// The packaged copy." in page


def test_staged_install_works_alone_and_uninstall_removes_it(tmp_path, chart_js):
    stage = tmp_path / "a stage"
    run("make", "install", f"DESTDIR={stage}", chart_js, cwd=ROOT)
    check_report(stage / "usr/local/bin/kallsites", tmp_path)
    source = stage / "usr/src" / kallsites("--version").strip().replace(" ", "-")
    needed = run("git", "ls-files", "Kbuild", "dkms.conf", "module", "tables", "debugfs", cwd=ROOT)
    assert files(source) >= set(needed.split())
    run("make", "uninstall", f"DESTDIR={stage}", cwd=ROOT)
    assert files(stage) == set()


def test_the_units_follow_the_prefix_and_changed_settings_are_kept(tmp_path):
    where, settings = (f"DESTDIR={tmp_path}", "PREFIX=/opt/k"), tmp_path / "etc/kallsites.conf"
    run("make", "install", *where, cwd=ROOT)
    units = "".join(unit.read_text() for unit in tmp_path.glob("opt/k/lib/systemd/system/*"))
    assert re.findall(r"(?m)^Exec\w+=(\S+)", units) == ["/opt/k/bin/kallsites"] * 3
    settings.write_text("[module]\n")
    for target in ("install", "uninstall"):
        run("make", target, *where, cwd=ROOT)
        assert settings.read_text() == "[module]\n"


def test_the_manual_and_the_docs_have_every_option():
    manual = run("env", "MANWIDTH=200", "LC_ALL=C", "man", "--warnings", "-l",
                 ROOT / "scripts/packaging/kallsites.8")
    docs = "".join((ROOT / f"docs/{page}.md").read_text()
                   for page in ("command", "gate", "explain", "unattended"))
    assert "warning" not in manual
    for command in ("explain", "check", "run", "top", "record", "service", "diff", "report",
                    "export"):
        for option in set(re.findall(r"--[a-z-]+", kallsites(command, "--help"))) - {"--help"}:
            assert option in manual and option in docs


def make(target, into, *settings):
    run("make", target, f"OUT={into}", *settings, cwd=ROOT)
    return next(into.glob("*.whl" if target == "wheel" else f"*.{target}"))


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return make("deb", tmp_path_factory.mktemp("deb"))


def test_the_package_holds_the_command_the_source_and_the_manual(package):
    listing = run("dpkg-deb", "-c", package)
    for path in ("usr/bin/kallsites ->", "/dkms.conf", "man8/kallsites.8.gz", "page/report.js",
                 "share/kallsites/kallsites.rules.yml"):
        assert path in listing
    assert "system/kallsites.service" in listing and "init-top/kallsites" in listing
    assert {line.split()[1] for line in listing.splitlines()} == {"root/root"}
    assert run("dpkg-deb", "-f", package, "Version") == kallsites("--version").split(" ")[1]


def test_the_package_passes_lintian(package):
    report = run("lintian", "--allow-root", "--display-info", "--pedantic", package)
    assert not re.search(r"(?m)^[EWIP]: ", report), report


@pytest.mark.parametrize("target", ["deb", "rpm", "wheel", "install"])
def test_nothing_is_packaged_without_chart_js(tmp_path, target):
    done = subprocess.run(["make", target, f"DESTDIR={tmp_path}", f"OUT={tmp_path}",
                           f"CHART_JS={CHART_JS.replace('.min.', '.esm.')}"],
                          cwd=ROOT, capture_output=True, text=True)
    assert done.returncode and "chart.js@3" in done.stdout + done.stderr
    assert files(tmp_path) == set()


def test_the_rpm_holds_a_command_that_works_and_names_what_it_needs(tmp_path, chart_js):
    package = make("rpm", tmp_path, chart_js)

    def query(*options):
        return run("rpm", f"--dbpath={tmp_path}/database", "-qp", *options, package)

    assert query("--qf", "%{NAME} %{VERSION}\n") == kallsites("--version")
    assert set(query("--qf", "[%{FILEUSERNAME} %{FILEGROUPNAME} ]").split()) == {"root"}
    assert {"dkms", "libdw.so.1()(64bit)", "python3 >= 3.9"} <= set(query("-R").splitlines())
    assert query("--configfiles") == "/etc/kallsites.conf\n"
    assert "/usr/lib/systemd/system/kallsites.service" in query("--list").split()
    assert query("--recommends") == "python3-prometheus_client\n"
    run("sh", "-ec", 'mkdir root; cd root; rpm2cpio "$0" | cpio -id', package, cwd=tmp_path)
    check_report(tmp_path / "root/usr/bin/kallsites", tmp_path)
    assert list(tmp_path.glob("root/usr/src/kallsites-*/dkms.conf"))


def test_the_wheel_installs_with_the_distributions_libraries(tmp_path, chart_js):
    wheel, home = make("wheel", tmp_path, chart_js), tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", home)
    run(home / "bin/python", "-m", "pip", "install", "--no-index", "--no-compile", wheel)
    check_report(home / "bin/kallsites", tmp_path)
    assert (home / "share/man/man8/kallsites.8").exists()


@pytest.fixture
def old_python():
    """Debian 11's Python 3.9, whose libraries are no newer than RHEL 9's."""
    def fill(path):
        with debian.archive(["bullseye"]) as archive:
            archive.unpack(["python3.9-minimal", "libpython3.9-minimal", "libpython3.9-stdlib",
                            "libffi7", "libssl1.1", "libmpdec3", "libprotobuf23", "python3-six",
                            "python3-protobuf", "python3-jinja2", "python3-markupsafe",
                            "python3-prometheus-client", "python3-decorator",
                            "python3-pkg-resources"], path)

    path = cached("python3.9", fill)
    return ["env", f"LD_LIBRARY_PATH={path}/usr/lib/x86_64-linux-gnu", f"PYTHONHOME={path}/usr",
            f"PYTHONPATH={path}/usr/lib/python3/dist-packages", path / "usr/bin/python3.9", "-B"]


@pytest.mark.slow
def test_the_wheel_gives_the_same_results_on_python_3_9(tmp_path, old_python):
    zipfile.ZipFile(make("wheel", tmp_path)).extractall(tmp_path)
    old = [*old_python, "-c", "import sys, kallsites.cli; sys.exit(kallsites.cli.main())"]
    for source in tmp_path.glob("kallsites/*.py"):
        run(*old_python, "-c", f"import kallsites.{source.stem}", cwd=tmp_path)
    rec, surveyed = RELEASED / "kallsites.rec", tmp_path / "tsv"
    surveyed.write_text(tsv(sample()) + survey_tsv(groups()))
    assert run(*old, "diff", rec, cwd=tmp_path) == kallsites("diff", rec)
    for source, arguments in itertools.product((rec, surveyed), (
            ["report"], ["export", "-f", "prometheus"], ["export", "-f", "pprof"])):
        kallsites(*arguments, source, "-o", ours := tmp_path / "ours")
        run(*old, *arguments, source, "-o", theirs := tmp_path / "theirs", cwd=tmp_path)
        decode = gzip.decompress if "pprof" in arguments else bytes
        assert decode(ours.read_bytes()) == decode(theirs.read_bytes())


class Debian:
    """A writable layer over the host's system in a guest, with DKMS and without the checkout."""

    def __init__(self, guest):
        self.guest = guest
        dkms = cached("dkms", lambda path: run("apt-get", "download", "dkms", cwd=path))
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

    def refuse_the_kernel(self):
        """Its headers then say 9.0, so that DKMS builds only the placeholder, and is quick."""
        self.run("sed -i 's/_MAJOR .*/_MAJOR 9/; s/_PATCHLEVEL .*/_PATCHLEVEL 0/' "
                 f"{self.guest.kernel.headers}/include/generated/uapi/linux/version.h")

    def check_installed(self):
        assert ": installed" in self.run("dkms status kallsites")
        assert "DKMS module signing key" in self.run("modinfo -F signer kallsites")
        self.run("""cd /srv
                    kallsites check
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
    """The running kernel stands for the new one."""
    run("make", "install", f"DESTDIR={system.guest.share}/stage", cwd=ROOT)
    system.refuse_the_kernel()
    said = system.run("""
        cp -a /share/stage/usr /
        dkms add /usr/src/kallsites-*
        /etc/kernel/postinst.d/dkms $(uname -r) 2>&1
        ! modprobe kallsites 2>&1 || echo loaded
        kallsites run -- true 2>&1 || dmesg | tail -n 3""")
    for words in ("will not load on this kernel", "the module was not built for this kernel",
                  "kallsites: not built for this kernel"):
        assert f"{words}: kallsites is checked up to Linux" in said
    assert "loaded" not in said.split()


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_the_rpm_keeps_dkms_in_step_through_an_upgrade(system):
    """This system's packages are dpkg's, so rpm is told not to look for its dependencies."""
    package = f"/share/{make('rpm', system.guest.share).name}"
    rpm = "rpm --dbpath /srv/rpm --nodeps"
    system.refuse_the_kernel()
    for action in ("--install", "--reinstall"):
        assert "will not load on this kernel" in system.run(f"{rpm} {action} {package} 2>&1")
        assert ": installed" in system.run("dkms status kallsites")
    assert "is only a placeholder" in system.run("! kallsites check")
    system.run(f"{rpm} --erase kallsites")
    system.check_removed()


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
