# SPDX-License-Identifier: GPL-2.0
"""What a run did to each site, and what the scan's results say about the objects that stayed."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field

from . import frames
from .sites import Site, Snapshot
from .variables import Variables

# The kernel fills pools and tables of its own in whichever task first needs them, and
# keeps them. What it allocates in these functions is not the calling module's to free.
KERNEL_KEEPS = frozenset({
    # Page tables of the vmalloc area, and its spare bookkeeping.
    "__pte_alloc_kernel", "__pmd_alloc", "__pud_alloc", "alloc_vmap_area",
    # Page tables that split a large mapping.
    "__change_page_attr_set_clr", "__change_page_attr",
    # Per-CPU chunks.
    "pcpu_create_chunk", "pcpu_populate_chunk",
    # The object vectors of slabs.
    "memcg_alloc_slab_cgroups", "alloc_slab_obj_exts",
    # A new NAPI instance allocates and frees one packet, which fills the CPU's caches.
    "napi_get_frags_check",
})
# A slab cache's link in /sys/kernel/slab, and the entry that it names, outlive the cache.
CACHE_MAKERS = frozenset({"kmem_cache_create_usercopy", "__kmem_cache_create_args"})
PER_CPU = "(per-CPU)"
# A pointer, padded to a cache line at most. A larger variable may be a table, which can fill.
SINGLE_VARIABLE_BYTES = 64
POINTER_BYTES = 8

Key = tuple[str, str, int, str, str, str]


@dataclass(eq=False)
class Delta:
    """One stack's sites before and after. An unload moves objects from one of them to another."""

    before: list[Site] = field(default_factory=list)
    after: list[Site] = field(default_factory=list)
    # Whether all of its growth is suspect, and not only its lost objects.
    stayed: bool = False

    @property
    def site(self) -> Site:
        return max(self.after, key=lambda site: site.live_bytes)

    def was(self, column: str) -> int:
        return sum(getattr(site, column) for site in self.before)

    def now(self, column: str) -> int:
        return sum(getattr(site, column) for site in self.after)

    def rise(self, column: str) -> int:
        return self.now(column) - self.was(column)

    @property
    def grew(self) -> bool:
        return self.rise("live_objects") > 0 or self.rise("live_bytes") > 0

    @property
    def lost(self) -> int:
        return max(self.rise("lost_objects"), 0)

    @property
    def orphaned(self) -> int:
        """Bytes of taken pages that have come to outlive their file or process."""
        return max(self.rise("orphaned_bytes"), 0)

    @property
    def unreferenced(self) -> int:
        """Bytes of new pages that only a device can know. Page tables are of no interest."""
        return max(self.rise("unreferenced_bytes") - self.rise("page_table_bytes"), 0)

    @property
    def estimated(self) -> bool:
        """Whether some of the run's objects may not be on the books."""
        return bool(self.was("estimated") or self.now("estimated") or self.rise("thinned"))

    def is_noise(self, column: str) -> bool:
        """Thinning changes the estimate of older objects, which can look like a rise."""
        return bool(self.was(column) and self.now("thinned") and self.estimated)

    @property
    def holders(self) -> list[str]:
        return list(dict.fromkeys(name for site in self.after for name in site.holders))

    @property
    def roots(self) -> set[int]:
        """The sites that its lost objects hang from; none if some are roots themselves."""
        hanging = [site.roots for site in self.after]
        if sum(sum(roots.values()) for roots in hanging) < self.now("lost_objects"):
            return set()
        return {root for roots in hanging for root in roots}


def compare(before: Snapshot, after: Snapshot,
            wanted: Callable[[Site], object]) -> dict[Key, Delta]:
    """The stacks for which any site of `after` is `wanted`."""
    def key(site: Site) -> Key:
        return (site.kind, site.cache, site.reclaimable, site.taken, site.context,
                site.stack.replace(frames.UNLOADED, ""))

    found = {key(site): Delta() for site in after.sites if wanted(site)}
    for side, snapshot in (("before", before), ("after", after)):
        for site in snapshot.sites:
            if delta := found.get(key(site)):
                getattr(delta, side).append(site)
    return found


def inner_functions(site: Site, module: str) -> list[str]:
    """The other code between the allocator and the module; none if the module called it."""
    inner = []
    for text in site.frames:
        if module and frames.parse(text).module == module:
            break
        inner.append(frames.function(text))
    return inner


def kernel_keeps(site: Site, module: str) -> bool:
    """Whether the module only set off this allocation. Its own calls never count."""
    inner = inner_functions(site, module)
    return bool(inner and site.reclaimable or KERNEL_KEEPS.intersection(inner)
                or "__kernfs_new_node" in inner and CACHE_MAKERS.intersection(inner))


class Holders:
    """Tells by what holds a site's objects whether there can be more of them."""

    def __init__(self, module: str, sites: list[Site]) -> None:
        self._module = module
        self._sites = {f"site {site.id}": site for site in sites}
        self._size = functools.cache(Variables().size)
        # By the retainer name of a site that is a cache: its number of objects.
        self._caches: dict[str, int] = {}

    def _variables(self, delta: Delta) -> dict[str, int]:
        """The holders that are variables, with their sizes."""
        names = (name for name in delta.holders if name not in ("untracked", "MANY", PER_CPU)
                 and not name.startswith(("site ", "group ", "stack of ")))
        return {name: size for name in names if (size := self._size(name))}

    def _is_foreign(self, delta: Delta) -> bool:
        """Other code allocated it, and no variable of the module holds it."""
        return bool(inner_functions(delta.site, self._module)) and not any(
            name.endswith(f" [{self._module}]") for name in delta.holders)

    def _has_one_place(self, delta: Delta) -> bool:
        """It is on no list, and each holder has room for one object: a new one would replace it."""
        room = {name: 1 for name, size in self._variables(delta).items()
                if size <= SINGLE_VARIABLE_BYTES} | self._caches
        # This name also covers per-CPU arrays, which keep stale pointers to slab objects.
        if delta.site.kind == "page":
            room[PER_CPU] = os.cpu_count() or 1
        # A stack holds nothing for long.
        places = [room.get(name, 0) for name in delta.holders if not name.startswith("stack of ")]
        return (not delta.now("linked_objects") and all(places)
                and delta.now("live_objects") <= sum(places))

    def _is_singleton(self, delta: Delta) -> bool:
        """The module that made it keeps it in a pointer, and the list that it is on is another's.

        A slab cache that a subsystem creates for its first driver is such an object.
        """
        makers = {name.partition(" ")[2] for name in inner_functions(delta.site, self._module)}
        own: list[int] = []
        others: list[int] = []
        for name, size in self._variables(delta).items():
            module = name.partition(" ")[2]
            (own if module and module in makers else others).append(size)
        return delta.now("live_objects") == 1 and own == [POINTER_BYTES] and bool(others)

    def _is_for_others(self, delta: Delta) -> bool:
        """The module only made a pool grow: every holder of these pages is known, and another's."""
        def is_other(name: str) -> bool:
            site = self._sites.get(name)
            return f" [{self._module}]" not in site.stack if site else name == PER_CPU

        holders = [name for name in delta.holders if not name.startswith("stack of ")]
        return bool(self._module and delta.site.pool and delta.site.kind == "page" and holders
                    and all(map(is_other, holders)))

    def one_time_caches(self, suspects: list[Delta]) -> list[Delta]:
        waiting = [delta for delta in suspects if self._is_foreign(delta)
                   and not (delta.now("lost_objects") or delta.estimated or delta.site.taken)]
        caches = []
        # What only a cache holds is a cache too, so repeat until none is added.
        while found := [d for d in waiting if self._has_one_place(d) or self._is_singleton(d)
                        or self._is_for_others(d)]:
            caches += found
            waiting = [delta for delta in waiting if delta not in found]
            self._caches |= {f"site {s.id}": s.live_objects for d in found for s in d.after}
        return caches

    def show_a_leak(self, delta: Delta, scanned: bool) -> bool:
        """False if all that is known is that other code made it, and something still holds it."""
        # Stacks, and per-CPU arrays of free objects, are full of stale pointers.
        stale = [name for name in delta.holders if name.startswith("stack of ")
                 or name == PER_CPU and delta.site.kind != "page"]
        return bool(delta.lost or delta.site.taken or not self._is_foreign(delta)
                    or delta.now("linked_objects") or scanned and stale == delta.holders)
