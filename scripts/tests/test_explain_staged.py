# SPDX-License-Identifier: GPL-2.0
"""`kallsites explain` on machines that were staged before kallsites came."""

import json
import shutil
import signal

import pytest

import staged
from command_kit import kallsites

pytestmark = pytest.mark.kernels("6.12")


@pytest.mark.slow
@pytest.mark.matrix("6.1")
@pytest.mark.parametrize("name", staged.STAGES)
def test_the_first_screen_is_right(boot, name, tmp_path):
    vm = staged.start(boot, staged.STAGES[name], tmp_path)
    text = vm.run(staged.explain(vm, "--watch 12 -o /share/saved.rec"), timeout=1200)
    saved = shutil.copy(vm.share / "saved.rec", tmp_path / f"{name}.rec")
    staged.check(text, staged.STAGES[name])
    assert "kallsites " not in vm.run("cat /proc/modules")
    assert kallsites("explain", saved, "--no-lines") == text


def test_an_old_leak_is_found_and_the_module_goes_again(boot, tmp_path):
    vm = staged.start(boot, stage := staged.Stage(
        staged.commit("reply", 20000), staged.PROBLEM,
        [staged.Expected(18, 20, ["was leaked", "not watched", "Lost"])], 512), tmp_path)
    staged.check(vm.run(staged.explain(vm, "--watch 0")), stage)
    assert "kallsites " not in vm.run("cat /proc/modules")


@pytest.mark.slow
def test_a_signal_leaves_the_machine_as_it_was_found(vm):
    def interrupt(step):
        return int(vm.run(f"""
            {staged.explain(vm, '--keep --watch ' + ('1h' if step == 'watching' else '0'))} \\
                >/tmp/out 2>/tmp/progress &
            until grep -qs {step} /tmp/progress; do kill -0 $!; sleep 0.1; done
            kill $!; wait $! || echo $?; cat /tmp/out; rm /tmp/progress"""))

    for step in ("watching", "looking"):
        assert interrupt(step) == 128 + signal.SIGTERM
        assert "kallsites " not in vm.run("cat /proc/modules")
    vm.load(depth=7)
    vm.control("stop")
    assert interrupt("watching") == 128 + signal.SIGTERM
    assert (vm.facts()["state"], vm.facts()["setting_depth"]) == ("stopped", "7")


@pytest.mark.slow
def test_keep_leaves_the_module_recording(vm):
    verdict = json.loads(vm.run(staged.explain(vm, "--watch 0 --keep --json")))
    assert verdict["kernel"] == vm.kernel.release and verdict["ram"]["kernel"] > 0
    assert (vm.facts()["state"], vm.facts()["scan"]) == ("recording", "complete")
