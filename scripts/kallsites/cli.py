# SPDX-License-Identifier: GPL-2.0
"""Arguments, exit codes and one-line errors. Each subcommand imports only what it needs."""

from __future__ import annotations

import argparse
import gc
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from . import VERSION, Error, diff, distribution, live, output, signals, source, streams
from .lines import Lines
from .source import LIVE, Source
from .text import explained, note

SOURCE = ("a recording, RECORDING@N for its Nth snapshot, a saved sites.tsv or survey.tsv, "
          "'-' or 'live'")
UNITS = {"s": 1, "m": 60, "h": 3600}
WATCH_SECONDS = 30


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"{message}; see '{self.prog} --help'")
        sys.exit(2)


def within(kind: type[int] | type[float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    return number


def setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or name == "control":
        raise argparse.ArgumentTypeError(f"{text!r} is not a setting as NAME=VALUE")
    return name, value


def span(text: str) -> float:
    """Seconds, or a number with a unit."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|m|min|h)?", text.strip().lower())
    if not match or (value := float(match[1]) * UNITS[(match[2] or "s")[0]]) > 86400:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90, 10m or 2h, up to 24h")
    return value


def lines_of(args: argparse.Namespace) -> Lines:
    return Lines(args.debug_info, not args.no_lines)


def look_first(args: argparse.Namespace, *sources: str) -> None:
    """Does --scan or --survey. A scan makes a survey too."""
    if word := next((word for word in ("scan", "survey") if vars(args).get(word)), ""):
        if LIVE not in sources:
            raise Error(f"--{word} needs the live module; for a recording, give it to 'record'")
        live.command(word)


def check_command(args: argparse.Namespace) -> None:
    from . import check
    check.main(args.ko)


def explain_command(args: argparse.Namespace) -> None:
    from . import explain
    given = [f"--{name}" for name in ("watch", "keep", "ko") if vars(args)[name] is not None]
    if given and args.source != LIVE:
        raise Error(f"{given[0]} is for the live machine; leave it out to explain a file")
    watch = WATCH_SECONDS if args.watch is None else args.watch
    explain.main(explain.Options(args.source, watch, bool(args.keep), args.ko, args.output,
                                 args.json), lines_of(args))


def run_command(args: argparse.Namespace) -> int:
    from . import gate, suppressions
    return gate.main(gate.Options(args.command, args.module, args.repeat, args.settle,
                                  dict(args.set), args.ko, args.fail_on_leak,
                                  suppressions.read(args.suppress)), lines_of(args))


def top_command(args: argparse.Namespace) -> None:
    from . import top
    look_first(args, args.source)
    top.main(args.source, args.interval, lines_of(args))


def record_command(args: argparse.Namespace) -> None:
    from . import record
    record.main(args.output, args.interval, args.count, args.scan, args.survey)


def service_command(args: argparse.Namespace) -> None:
    from . import service
    service.main(args.settings, args.check, args.load_only)


def diff_command(args: argparse.Namespace) -> None:
    look_first(args, args.after)
    diff.main([args.before, *filter(None, [args.after])], args.by, args.limit, lines_of(args))


def scanned_source(args: argparse.Namespace, reports: tuple[str, ...] = ()) -> Source:
    look_first(args, args.source)
    return Source(args.source, reports)


def report_command(args: argparse.Namespace) -> None:
    from . import report
    output.check(args.output, args.source)
    lines = lines_of(args)
    output.write(args.output, report.render(scanned_source(args, source.REPORTS), lines).encode())
    if args.output != "-":
        note(f"wrote {args.output}")


def export_command(args: argparse.Namespace) -> None:
    output.check(args.output, args.source, binary=args.format == "pprof")
    lines = lines_of(args)
    snapshot = scanned_source(args)[-1]
    if args.format == "pprof":
        from . import pprof
        output.write(args.output, pprof.export(snapshot, lines))
    else:
        from . import prometheus
        output.write(args.output, prometheus.export(snapshot, args.limit))


def parser() -> Parser:
    root = Parser(prog="kallsites", description="Show which call stacks own kernel memory.")
    root.add_argument("--version", action="version", version=f"kallsites {VERSION}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    survey: dict[str, Any] = dict(action="store_true", help="survey the memory with no site first")
    seconds = within(float, 0.1, 86400)

    def command(name: str, action: Callable[[argparse.Namespace], int | None], meaning: str,
                lines: bool = True, reads: bool = False) -> Callable[..., object]:
        sub = commands.add_parser(name, help=meaning, description=f"{meaning.capitalize()}.")
        sub.set_defaults(action=action)
        if reads:
            sub.add_argument("source", nargs="?", default=LIVE, metavar="SOURCE",
                             help=f"{SOURCE} (the default)")
        if lines:
            group = sub.add_argument_group("file and line")
            group.add_argument("--debug-info", action="append", type=Path, default=[],
                               metavar="PATH", help="a vmlinux, a .ko, or a directory of them")
            group.add_argument("--no-lines", action="store_true", help="read no debug info")
        return sub.add_argument

    add = command("explain", explain_command, "say whether kernel memory is a problem, and whose",
                  reads=True)
    add("--watch", type=span, metavar="TIME",
        help=f"how long to watch for growth, such as 90, 10m or 0 ({WATCH_SECONDS} seconds)")
    add("--keep", action="store_true", default=None,
        help="leave the module loaded, so that a later run knows more")
    add("-o", "--output", metavar="FILE",
        help="also write a .html page, a .json file, a .rec recording, or else the text")
    add("--json", action="store_true", help="give the verdict as JSON, in place of the text")
    add("--ko", type=Path, metavar="PATH", help="load this kallsites.ko, not the installed one")

    add = command("check", check_command, "say what keeps the module from loading here",
                  lines=False)
    add("--ko", type=Path, metavar="PATH", help="check this kallsites.ko, not the installed one")

    add = command("run", run_command, "run a command and judge what it leaves in kernel memory")
    add("--fail-on-leak", action="store_true", help="exit with 3 on a leak, 5 if inconclusive")
    add("--module", default="", metavar="NAME",
        help="judge what this module left behind, reachable or not")
    add("--repeat", type=within(int, 2, 10000), default=0, metavar="N",
        help="warm up, run N rounds, and judge what grew in every round")
    add("--settle", type=within(float, 0, 3600), default=15, metavar="SECONDS",
        help="the longest wait for deferred frees (15)")
    add("--set", action="append", type=setting, default=[], metavar="NAME=VALUE",
        help="a setting of the module, for this run")
    add("--suppress", action="append", type=Path, default=[], metavar="FILE",
        help="pass the known leaks that this file lists")
    add("--ko", type=Path, metavar="PATH", help="load this kallsites.ko, not the installed one")
    add("command", nargs="+", metavar="CMD", help="the command and its arguments, after --")

    add = command("top", top_command, "watch the sites in a terminal", reads=True)
    add("--interval", type=seconds, default=2, metavar="SECONDS", help="between updates (2)")
    add("--survey", **survey)

    add = command("record", record_command, "write snapshots over time to one file", lines=False)
    add("-o", "--output", type=Path, default=Path("kallsites.rec"), metavar="FILE",
        help="a new file (kallsites.rec)")
    add("--interval", type=seconds, default=60, metavar="SECONDS", help="between snapshots (60)")
    add("--count", type=within(int, 1, 99999), metavar="N", help="end after N (else on Ctrl-C)")
    add("--scan", action="store_true", help="at the end, scan for leaks and add a snapshot")
    add("--survey", action="store_true", help="survey the memory with no site for each snapshot")

    add = command("service", service_command, "load the module and keep a rolling recording",
                  lines=False)
    add("--settings", type=Path, metavar="FILE", help="(/etc/kallsites.conf)")
    add("--check", action="store_true", help="only read the settings, and print them")
    add("--load-only", action="store_true", help="only load the module, with its settings")

    add = command("diff", diff_command, "compare two snapshots, or the ends of a recording")
    add("before", metavar="BEFORE", help=SOURCE)
    add("after", nargs="?", metavar="AFTER", help="the same")
    add("--by", choices=diff.KEYS, default="stack", help="what to total by (stack)")
    add("--limit", type=within(int, 1, 10**6), default=0, metavar="N",
        help="changes shown in each part (3 stacks, 1 if reclaimable, or 10 rows)")
    add("--survey", **survey)

    add = command("report", report_command, "write one page for a browser", reads=True)
    add("-o", "--output", default="kallsites.html", metavar="FILE", help="(kallsites.html)")
    add("--scan", action="store_true", help="scan for leaks first")
    add("--survey", **survey)

    add = command("export", export_command, "convert a snapshot for other tools", reads=True)
    add("-f", "--format", required=True, choices=("pprof", "prometheus"))
    add("-o", "--output", default="-", metavar="FILE", help="(standard output)")
    add("--limit", type=within(int, 1, 1000), default=20, metavar="N",
        help="sites, groups, holders, modules and caches with Prometheus series (20)")
    add("--scan", action="store_true", help="scan for leaks first")
    add("--survey", **survey)
    return root


def dispatch() -> int:
    try:
        args = parser().parse_args()
        status: int = args.action(args) or 0
        return status
    finally:
        sys.stdout.flush()


def main() -> int:
    streams.setup()
    signals.exit_on_stop()
    # Sites hold no cycles, so there is no use in searching them for some.
    gc.set_threshold(1_000_000)
    try:
        return dispatch()
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except MemoryError as error:
        error.__traceback__ = None  # Its frames hold the memory.
        note("out of memory; raise this process's limit, or read the file on a larger machine")
    except Error as error:
        note(str(error))
    except ModuleNotFoundError as error:
        packages = [package for name, (package, _) in distribution.LIBRARIES.items()
                    if name.startswith(str(error.name))]
        note(f"the Python library {error.name} is missing"
             + f"; {distribution.install(*packages)}" * bool(packages))
    except ImportError as error:
        note(f"cannot load a library: {error}")
    except OSError as error:
        advice = "; run this with sudo" if isinstance(error, PermissionError) else ""
        note(explained(error) + advice)
    return 1
