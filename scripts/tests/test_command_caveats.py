# SPDX-License-Identifier: GPL-2.0
"""A caveat of the module's reaches the user, whether or not the command knows its name."""

import pytest

from command_kit import Terminal, kallsites, pprof, sample, tsv
from kallsites import gate, live, record, recording
from kallsites.lines import Lines
from kallsites.tsv import parse

SENTENCE = "The moon was full"
UNKNOWN = dict(caveat_of_a_later_release=f"{SENTENCE}.")


def test_every_view_shows_an_unknown_caveat(tmp_path):
    (source := tmp_path / "tsv").write_text(tsv(sample(), **UNKNOWN))
    assert f'class="caveat">{SENTENCE}' in kallsites("report", source, "-o", "-")
    assert SENTENCE in kallsites("diff", source, source)
    assert 'caveat{name="of_a_later_release"} 1' in kallsites("export", "-f", "prometheus", source)
    kallsites("export", "-f", "pprof", source, "-o", tmp_path / "pb")
    assert SENTENCE in pprof("-comments", tmp_path / "pb")
    with Terminal("top", source) as terminal:
        assert terminal.press(until="ring_alloc")[2] == f"{SENTENCE}."


def test_record_tells_a_caveat_once(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(record.signals, "block", lambda: None)
    monkeypatch.setattr(live, "require", lambda: None)
    monkeypatch.setattr(live, "capture",
                        lambda *_: recording.Capture(tsv(sample(), **UNKNOWN), "", {}, {}))
    record.main(tmp_path / "rec", 0, 3, False, False)
    assert capsys.readouterr().err.count(SENTENCE) == 1


@pytest.mark.parametrize("name, settings, verdict", [
    ("of_a_later_release", {}, gate.Verdict.CLEAN), ("selftest", {}, gate.Verdict.INCONCLUSIVE),
    ("selftest", {"track": "slab"}, gate.Verdict.CLEAN)])
def test_the_gates_verdict_repeats_a_caveat(monkeypatch, name, settings, verdict):
    snapshot = parse(tsv([], **{f"caveat_{name}": f"{SENTENCE}."}))
    monkeypatch.setattr(live, "excerpt", lambda *_: "")
    monkeypatch.setattr(gate.Gate, "measure", lambda *_: (snapshot, snapshot, []))
    options = gate.Options(["true"], "", 0, 0, settings, None, True, [])
    found, reason = gate.Gate(options).judge(Lines(), True)
    assert found == verdict and reason.endswith(SENTENCE)
