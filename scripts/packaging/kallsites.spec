# SPDX-License-Identifier: GPL-2.0
#
# The script "rpm" beside this file stages the files, and defines tree and kallsites_version.

# The staged files are final.
%global __os_install_post %{nil}

Name:           kallsites
Version:        %{kallsites_version}
Release:        1
Summary:        Kernel memory profiler for stock kernels
License:        GPL-2.0-only AND MIT
BuildArch:      noarch

# One package serves RHEL 9 and Fedora, wherever it was built.
AutoReqProv:    no
Provides:       bundled(js-chart.js) = 3
Requires:       dkms, gcc, kmod, make
Requires:       libdw.so.1()(64bit)
Requires:       python3 >= 3.9, python3-jinja2 >= 2.11, python3-protobuf >= 3.12
# RHEL has this only in EPEL, and only one export needs it.
Recommends:     python3-prometheus_client
Requires(preun):     dkms
Requires(posttrans): dkms

%description
A loadable module that shows which call stacks own kernel memory and who keeps
it alive, and a command that turns this into a leak gate, a live view, an HTML
report, pprof profiles and Prometheus metrics.

DKMS builds the module for each kernel whose headers are installed.

%install
mkdir -p %{buildroot}
cp -a %{tree}/etc %{tree}/usr %{buildroot}

# Debian's rpm lacks systemd's macros.
%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl disable --now kallsites.service kallsites-load.service || :
fi
if [ -n "$(dkms status kallsites/%{version})" ]; then
	dkms remove kallsites/%{version} --all || :
fi

# In an upgrade, only this runs after the old package has removed its module.
%posttrans
[ -n "$(dkms status kallsites/%{version})" ] || dkms add kallsites/%{version}
for headers in /lib/modules/*/build/Makefile; do
	[ ! -e "$headers" ] ||
		dkms install kallsites/%{version} -k "$(echo "$headers" | cut -d/ -f4)" || :
done
[ -e "/lib/modules/$(uname -r)/build/Makefile" ] ||
	echo "kallsites was not built for the running kernel; 'kallsites check' says what to do."
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload && systemctl try-restart kallsites.service || :
fi

%files
%license /usr/share/licenses/kallsites
%config(noreplace) /etc/kallsites.conf
/usr/bin/kallsites
/usr/lib/systemd/system/kallsites.service
/usr/lib/systemd/system/kallsites-load.service
/usr/lib/systemd/system-preset/90-kallsites.preset
/usr/share/kallsites
/usr/share/man/man8/kallsites.8.gz
/usr/src/kallsites-%{version}
