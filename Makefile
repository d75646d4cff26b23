# SPDX-License-Identifier: GPL-2.0

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
# Where packages go.
OUT ?= build
PYTHON := PYTHONPATH=scripts PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3
# T selects tests by name, as pytest's -k does, and K by kernel.
PYTEST := $(PYTHON) -m pytest scripts/tests $(if $(T),-k '$(T)') $(if $(K),--kernel '$(K)')

.PHONY: modules clean install uninstall deb rpm wheel demo shell test test-all kunit bench

modules clean:
	@test -d $(KDIR) || { echo "No kernel headers in $(KDIR):" \
		"set KDIR, or see scripts/bin/kallsites check." >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@

# With DESTDIR, these only copy or remove files, and leave DKMS alone.
install uninstall:
	@scripts/packaging/install $@ "$(DESTDIR)" "$(PREFIX)"

# These and install take Chart.js from CHART_JS, or else from Debian's package.
deb rpm:
	@scripts/packaging/$@ "$(OUT)"

# Debian 12's hatchling declares a library for editable installs that Debian lacks.
wheel:
	@$(PYTHON) -m build --wheel --no-isolation --skip-dependency-check --outdir "$(OUT)"

demo:
	@scripts/install-packages guest
	@$(PYTHON) -m vm.demo

# K names the kernel; see scripts/vm/kernels.py.
shell:
	@scripts/install-packages guest $(if $(K),test test-all)
	@$(PYTHON) -m vm.shell $(if $(K),'$(K)')

test:
	@scripts/install-packages guest test command $(if $(K),test-all)
	@$(PYTEST)

test-all:
	@scripts/install-packages guest test command test-all
	@$(PYTEST) --all

# The tables' suites under user-mode Linux. T is a glob, such as kallsites-sites.
kunit:
	@scripts/install-packages guest test
	@$(PYTHON) -m vm.uml $(if $(T),'$(T)')

bench:
	@scripts/install-packages guest test command bench
	@$(PYTHON) -m bench $(B)
