# SPDX-License-Identifier: GPL-2.0
"""The deb on a Debian that boots from its initramfs into systemd, and whose power is cut."""

import re
import shutil

import pytest

from command_kit import kallsites
from kallsites.source import Source
from logs import GREEDY, TAKE_ALL
from machine import FILES, SETTINGS, built, parse_sites
from vm.guest import Guest
from vm.kernels import ROOT, run
from vm.system import System

pytestmark = [pytest.mark.slow, pytest.mark.kernels("6.12")]
RECORDINGS = "/var/lib/kallsites"
INSTALL = "dpkg -i --force-depends /srv/kallsites_*.deb"


@pytest.fixture
def system(kernel, tmp_path):
    """The modules are built already, so DKMS is a program that does nothing."""
    modules = built(kernel)
    system = System(kernel, tmp_path, [
        modules / "kallsites.ko",
        *(modules / f"kunit/kallsites_{name}.ko" for name in ("greedy", "leaky"))])
    run("make", "deb", f"OUT={system.root}/srv", cwd=ROOT)
    system.run(f"""mkdir /usr/lib/dkms
                   ln -s /bin/true /usr/lib/dkms/common.postinst
                   ln -s /bin/true /usr/sbin/dkms
                   {INSTALL}""")
    return system


def snapshots(count):
    """A command that waits for so many more, after any that is being taken."""
    return f"""for _ in $(seq {count + 1}); do
                   size=$(stat -Lc %s {RECORDINGS}/current.rec || :)
                   until now=$(stat -Lc %s {RECORDINGS}/current.rec) && [ $now != "$size" ]; do
                       systemctl is-active -q kallsites; sleep 0.5
                   done
               done"""


def fetch(guest, name, to):
    guest.run(f"cp {RECORDINGS}/{name} /share/rec")
    return shutil.move(guest.share / "rec", to)


def sites_through(guest, function):
    return [site for site in parse_sites(guest.run(f"cat {FILES}/sites.tsv"))
            if function in site.functions]


def test_the_morning_after_a_leak_and_a_power_cut(system, tmp_path):
    # As a driver of the machine, it is loaded early in the boot.
    system.run("""echo kallsites_leaky >/etc/modules-load.d/leaky.conf
                  sed -i 's/^#interval.*/interval = 2/; s/^#depth.*/depth = 40/' /etc/kallsites.conf
                  sed -i 's/^#survey_interval.*/survey_interval = 10s/' /etc/kallsites.conf
                  systemctl preset-all 2>/dev/null || :
                  test "$(systemctl is-enabled kallsites)" = disabled
                  systemctl enable kallsites""")
    machine = dict(system.write_disk(), memory_mib=512)

    with Guest(system.kernel, **machine) as guest:
        assert sites_through(guest, "misc_register")
        assert "\n# gaps 0\n" in (facts := guest.run(f"cat {FILES}/sites.tsv"))
        assert "\n# setting_depth 40\n" in facts
        guest.run(f"modprobe kallsites_greedy\n{snapshots(0)}")
        for _ in range(6):
            guest.run(f"echo 25 >{GREEDY}/take\n{snapshots(1)}")
        # The killer comes for the recorder too, and systemd brings it back.
        guest.run("systemctl kill --signal KILL kallsites\n"
                  "until [ $(systemctl show --value -p NRestarts kallsites) = 1 ] &&\n"
                  f"systemctl is-active -q kallsites; do sleep 1; done\n{snapshots(1)}")
        guest.run(f"{TAKE_ALL}\n{snapshots(1)}\n"
                  "until journalctl -kq | grep -q 'the kernel holds'; do sleep 1; done")
        before = fetch(guest, "current.rec", tmp_path / "before")
        # The last of these may be under way, and not on the disk yet.
        taken = len(Source(str(before))) - 1
        guest.run(snapshots(0))

    with Guest(system.kernel, **machine) as guest:
        guest.run(snapshots(0))
        night = fetch(guest, "previous.rec", tmp_path / "night.rec")
        log = guest.run("journalctl -k -b -1 -g kallsites:")
        assert len(guest.run(f"ls {RECORDINGS}/*-*.rec").split()) == 2
        assert guest.run("systemctl list-units --failed --no-legend 'kallsites*'") == ""
        assert guest.run("systemd-analyze verify --man=no --recursive-errors=no "
                         "/usr/lib/systemd/system/kallsites* 2>&1") == ""

    assert len(source := Source(str(night))) > taken > 12
    for text in (source[-1].reports["oom-log"], log):
        assert re.search(r"(?s)out of memory: .* \d+% of RAM; .* is from greedy_take_page", text)
    print(f"{len(source)} snapshots of {len(source[-1].sites)} sites: {night.stat().st_size} bytes")
    assert source[0].survey.complete and source[0].survey.time < source[-1].survey.time
    print(verdict := kallsites("explain", night))
    first = "\n".join(verdict.splitlines()[:24])
    assert "greedy_take_page" in first and "kallsites_greedy" in first


def test_the_initramfs_and_the_life_of_the_package(system):
    system.run("echo kallsites depth=48 >>/etc/initramfs-tools/modules")
    with Guest(system.kernel, **system.write_disk()) as guest:
        # udev loaded this driver in the initramfs, and the unit is still off.
        assert any(site.live_bytes for site in sites_through(guest, "virtblk_probe"))
        assert guest.call("systemctl is-active kallsites").out == "inactive\n"

        guest.run("printf '[module]\\ndepth = 99\\n' >/etc/kallsites.conf")
        assert guest.call("systemctl enable --now kallsites").status
        guest.run("until journalctl -qu kallsites | grep -q 'refused depth=99'; do sleep 1; done")
        guest.run("printf '[module]\\ndepth = 20\\n' >/etc/kallsites.conf")
        guest.run("systemctl start kallsites")
        assert guest.run(f"cat {SETTINGS}/depth") == "20\n"

        # An upgrade restarts it. What the file no longer sets is put back, and no site is lost.
        guest.run(f"printf '[recording]\\ninterval = 1\\n' >/etc/kallsites.conf\n{INSTALL}\n"
                  + snapshots(1))
        assert guest.run(f"cat {SETTINGS}/depth") == "48\n"
        assert sites_through(guest, "virtblk_probe")

        guest.run("dpkg --purge kallsites")
        assert guest.call("systemctl is-active kallsites").out == "inactive\n"
        assert guest.run("find /etc /var/lib /usr/lib/systemd -name 'kallsites*'") == ""
