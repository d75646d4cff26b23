# SPDX-License-Identifier: GPL-2.0
"""A heap profile in pprof's format, with no addresses, so that hosts merge by name."""

from __future__ import annotations

import functools
import gzip
import itertools
from collections import defaultdict
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from . import figures, frames
from .dwarf import Line
from .lines import Lines
from .sites import Entry, Snapshot
from .survey import INFERRED

# The fields of pprof's profile.proto that are used, as name: (number, type). A list repeats.
# All of its scalars are varints, so int64 stands for each.
SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Profile": {"sample_type": (1, ["ValueType"]), "sample": (2, ["Sample"]),
                "mapping": (3, ["Mapping"]), "location": (4, ["Location"]),
                "function": (5, ["Function"]), "string_table": (6, ["string"]),
                "time_nanos": (9, "int64"), "duration_nanos": (10, "int64"),
                "period_type": (11, "ValueType"), "comment": (13, ["int64"]),
                "default_sample_type": (14, "int64")},
    "ValueType": {"type": (1, "int64"), "unit": (2, "int64")},
    "Sample": {"location_id": (1, ["int64"]), "value": (2, ["int64"]), "label": (3, ["Label"])},
    "Label": {"key": (1, "int64"), "str": (2, "int64")},
    "Mapping": {"id": (1, "int64"), "filename": (5, "int64"), "has_functions": (7, "int64")},
    "Location": {"id": (1, "int64"), "mapping_id": (2, "int64"), "line": (4, ["Line"])},
    "Line": {"function_id": (1, "int64"), "line": (2, "int64")},
    "Function": {"id": (1, "int64"), "name": (2, "int64"), "filename": (4, "int64")},
}
# Sample type: its unit and column.
VALUES = {"inuse_objects": ("count", "live_objects"), "inuse_space": ("bytes", "live_bytes"),
          "alloc_objects": ("count", "allocs"), "alloc_space": ("bytes", "allocated_bytes"),
          "grown_space": ("bytes", "grown_bytes"),
          "lost_objects": ("count", "lost_objects"), "lost_space": ("bytes", "lost_bytes")}
# Groups have types of their own, so that no total mixes what was seen with what is inferred.
GROUP_VALUES = {"inferred_objects": ("count", "objects"), "inferred_space": ("bytes", "bytes"),
                "inferred_lost_space": ("bytes", "lost_bytes")}
UNSIZED = "alloc_space is empty, as the module that made this did not count allocated bytes."
MAX_NANOS = (1 << 63) - 1


@functools.cache
def profile_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="profile.proto", syntax="proto3")
    for name, fields in SCHEMA.items():
        message = file.message_type.add(name=name)
        for field_name, (number, declared) in fields.items():
            field = message.field.add(name=field_name, number=number)
            repeated = isinstance(declared, list)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            kind = declared[0] if isinstance(declared, list) else declared
            if kind in SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, kind
            else:
                field.type = field.TYPE_STRING if kind == "string" else field.TYPE_INT64
    return message_factory.GetMessages([file])["Profile"]


def export(snapshot: Snapshot, lines: Lines) -> bytes:
    profile = profile_class()()
    strings: dict[str, int] = defaultdict(itertools.count(1).__next__, {"": 0})
    functions: dict[tuple[str, str], int] = defaultdict(itertools.count(1).__next__)
    locations: dict[str, int] = defaultdict(itertools.count(1).__next__)

    for name, (unit, _) in (VALUES | GROUP_VALUES).items():
        profile.sample_type.add(type=strings[name], unit=strings[unit])
    profile.default_sample_type = strings["inuse_space"]
    profile.period_type.type, profile.period_type.unit = strings["space"], strings["bytes"]
    profile.time_nanos = min(snapshot.number("time") * 10**9, MAX_NANOS)
    profile.duration_nanos = snapshot.number("recorded_seconds") * 10**9
    unsized = any(s.allocs for s in snapshot.sites) and not any(
        s.allocated_bytes for s in snapshot.sites)
    profile.comment.extend(strings[f"{snapshot.host or 'kallsites'}: {comment}"] for comment in
                           (f"kernel {snapshot.facts['kernel']}", snapshot.coverage(),
                            *snapshot.caveats().values(), *snapshot.survey_notes(),
                            *[UNSIZED] * unsized))
    profile.mapping.add(id=1, filename=strings["kernel"], has_functions=1)

    def add(entry: Entry, stack: list[str], values: list[int], **tags: str) -> None:
        sample = profile.sample.add(location_id=map(locations.__getitem__, stack), value=values)
        for key, value in (("kind", entry.kind), ("cache", entry.cache_title),
                           ("module", entry.module), ("host", snapshot.host),
                           ("title", entry.title), ("holder", figures.main_holder(entry)),
                           ("estimated", "yes" if entry.estimated else "no"),
                           ("reclaimable", "yes" if entry.reclaimable else "no"), *tags.items()):
            if value:
                sample.label.add(key=strings[key], str=strings[value])

    for site in snapshot.sites:
        add(site, site.shown_frames,
            [getattr(site, column) for _, column in VALUES.values()] + [0] * len(GROUP_VALUES),
            context=site.context, owner=site.owner, cut_short=site.cut_short, site=site.fingerprint)
    for group in snapshot.groups:
        add(group, [*group.shown_frames, INFERRED],
            [0] * len(VALUES) + [getattr(group, column) for _, column in GROUP_VALUES.values()],
            inferred="yes", group=group.label)

    for text, found in lines.resolve(snapshot, locations).items():
        location = profile.location.add(id=locations[text], mapping_id=1)
        *inlined, outer = found or [Line("", "", 0)]
        for line in (*inlined, outer._replace(function=frames.function(text))):
            location.line.add(function_id=functions[line.function, line.file], line=line.number)
    for (name, file), number in functions.items():
        profile.function.add(id=number, name=strings[name], filename=strings[file])
    profile.string_table.extend(strings)
    return gzip.compress(profile.SerializeToString(), compresslevel=3, mtime=0)
