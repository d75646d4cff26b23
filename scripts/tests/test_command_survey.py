# SPDX-License-Identifier: GPL-2.0
"""Surveys in saved files and recordings, and the difference between two."""

import gzip
import io

import pytest

from command_kit import RELEASED, call, group, groups, kallsites, sample, survey_tsv, tsv
from kallsites import Error, diff
from kallsites.recording import Capture, Writer
from kallsites.source import Source
from kallsites.tsv import parse

SITES, SURVEY = tsv(sample()), survey_tsv(groups())


def record(path, *surveys):
    with io.FileIO(path, "w") as file:
        writer = Writer(file)
        for survey in surveys:
            writer.add(Capture(SITES, "alpha", {}, {}, survey))
    return path


@pytest.mark.parametrize("text", [SITES + SURVEY, SURVEY + SITES,
                                  f"$ cat a\n{SITES}$ cat b\n{SURVEY}$ ".replace("\n", "\r\n")],
                         ids=["sites first", "survey first", "pasted"])
def test_one_file_can_hold_both_tables(text):
    found = parse(text)
    assert (found.sites, found.survey) == (parse(SITES).sites, parse(SURVEY).survey)
    assert [g.bytes for g in found.groups] == [g["bytes"] for g in groups()] and found.has_sites


def test_a_survey_that_is_cut_off_is_refused():
    text = survey_tsv(groups()[::-1])
    assert parse(text[:-1]).survey == parse(text).survey
    for length in range(len(text) - 1):
        with pytest.raises(Error):
            parse(text[:length])


@pytest.mark.parametrize("text, words", [
    (survey_tsv([], survey="none"), "holds no survey"), (SURVEY * 2, "follows the last"),
    (SURVEY.replace("survey 1", "survey 2"), "survey.tsv version 2"),
    (SITES + survey_tsv([], ram_slab="1 GB"), "in its survey.tsv: '# ram_slab' is '1 GB'"),
    (survey_tsv([group("a", 1, symbols="\x1b[2J")]), "U\\+001B")], ids=lambda text: text[-12:])
def test_a_bad_survey_gets_its_cause(text, words):
    with pytest.raises(Error, match=words):
        parse(text)


def test_a_recording_stores_each_survey_once(tmp_path):
    later = survey_tsv(groups()[:1], time=1700000000)
    surveys = ["", SURVEY, SURVEY, later, later, ""]
    source = Source(str(record(tmp_path / "rec", *surveys)))
    assert [source[n].survey for n in range(6)] == [parse(SITES + s).survey for s in surveys]
    assert gzip.decompress((tmp_path / "rec").read_bytes()).count(b"# kallsites survey") == 2


def test_released_files_have_no_survey_and_say_so(tmp_path):
    (tmp_path / "new").write_text(SITES + SURVEY)
    for old in RELEASED / "kallsites.rec", RELEASED / "sites.tsv":
        assert Source(str(old))[-1].survey is None
        assert "not compared: there is no survey before" in kallsites("diff", old, tmp_path / "new")


@pytest.mark.parametrize("before, after, expected", [
    # The function is known on one day only.
    ([group("a", 5)], [group("a", 9, "f")], {"likely f": 4}),
    ([group("a", 5, "f")], [group("a", 9)], {"likely f": 4}),
    # Its objects look different on the second day.
    ([group("a", 5, "f")], [group("b", 3, "f"), group("c", 6, "f")], {"likely f": 4}),
    # Part of it is nameless on the second day, which is no growth.
    ([group("a", 9, "f")], [group("b", 1, "f"), group("a", 8)], {"likely f": 0}),
    # Two functions with the same looks stay apart, and neither gets what is nameless.
    ([group("a", 5, "f"), group("a", 5, "g")],
     [group("a", 5, "f"), group("a", 7, "g"), group("a", 1)],
     {"likely f": 0, "likely g": 2, "unknown": 1}),
    ([group("a", 5, "f")], [group("a", 5, cache="other")], {"likely f": -5, "unknown": 5})])
def test_groups_are_matched_by_function_and_then_by_looks(before, after, expected):
    found = diff.group_changes(*(parse(survey_tsv(rows)).groups for rows in (before, after)),
                               "stack")
    assert {c.entry.function: c.objects for c in found.values()} == expected


def test_diff_of_two_surveys_shows_the_stack_that_grew(tmp_path):
    for day, leaked in (("monday", 100), ("tuesday", 612)):
        (tmp_path / day).write_text(survey_tsv(
            [group("a", 9000, "kmemdup,idle"), group("b", leaked, "kmemdup,drip@nic", module="nic"),
             group("c", 50)], time=leaked))
    days = tmp_path / "monday", tmp_path / "tuesday"
    out = kallsites("diff", *days)
    assert "with no site (inferred): +1.0 MiB in +512 objects; 1 group changed" in out
    assert "likely the stack of site 3:\n      kmemdup+0x10/0x80\n      drip+" in out
    assert "stacks changed" not in out and "regrouped" not in out
    assert "18.8 MiB  nic (inferred)" in kallsites("diff", *days, "--by", "module")
    assert "the same survey" in call("diff", days[0], days[0]).stderr
    assert "the same survey" in kallsites("diff", record(tmp_path / "rec", SURVEY, SURVEY))
    assert "--survey needs the live module" in call("diff", *days, "--survey").stderr


def test_diff_doubts_a_change_that_the_whole_cache_does_not_show(tmp_path):
    (tmp_path / "before").write_text(survey_tsv([group("a", 500), group("b", 500, "f")]))
    (tmp_path / "after").write_text(survey_tsv([group("b", 1001, "f")], time=1))
    assert kallsites("diff", tmp_path / "before", tmp_path / "after").count(
        "perhaps only regrouped: all groups of kmalloc-2k changed by +2.0 KiB") == 2


def test_a_failed_survey_and_an_overlap_are_told(tmp_path):
    (tmp_path / "failed").write_text(SITES + survey_tsv([], survey="failed: it was interrupted"))
    (tmp_path / "sampled").write_text(tsv(sample(), estimated=1) + SURVEY)
    out = kallsites("diff", tmp_path / "failed", tmp_path / "sampled")
    assert "The survey failed: it was interrupted." in out and "do not add them up" in out
    assert "there is no survey before" in out
