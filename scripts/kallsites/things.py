# SPDX-License-Identifier: GPL-2.0
"""What kernel objects are, in the words of someone who runs programs."""

import re

from .sites import Entry, Site

# A pattern for the functions, caches and symbols of a site or group. The first to match wins,
# so what is made of other things, as a namespace is, comes before them.
THINGS = [(re.compile(pattern), words) for pattern, words in (
    (r"copy_net_ns|net_namespace", "network namespaces"),
    (r"cgroup_mkdir|mem_cgroup_css_alloc", "cgroups"),
    (r"vfs_get_tree|alloc_vfsmnt|mnt_cache|copy_mnt_ns", "mounts"),
    (r"\bnft_|\bnf_tables_|\bxt_alloc|\bip_set_", "firewall rules"),
    (r"nf_conntrack", "tracked connections"),
    (r"\bfib6?_|ip_fib_|ip6_route_add", "routes"),
    (r"\bneigh_", "neighbour (ARP) entries"),
    (r"(?<![a-z])skb(?![a-z])|skbuff|sk_page_frag", "network packets"),
    (r"\bsk_alloc|\bsk_clone|sock_inode", "sockets"),
    (r"pipe_write|alloc_pipe_info|pipe_resize", "pipes"),
    (r"epoll|\bep_insert", "epoll watches"),
    (r"[if]s?notify|fanotify", "file watches and their events"),
    (r"io_uring|io_kiocb", "io_uring rings"),
    (r"simple_xattr", "extended attributes"),
    (r"\bload_msg|\bmsg_msg", "queued IPC messages"),
    (r"\bkey_alloc|key_jar|user_preparse", "keys"),
    (r"\bbpf_|\bhtab_", "BPF maps and programs"),
    (r"ring_buffer_|\brb_allocate|\b__rb_allocate", "trace buffers"),
    (r"\b_*(pte|pmd|pud)_alloc", "page tables"),
    (r"vm_area_|anon_vma|maple_node", "memory mappings"),
    (r"dup_task_struct|task_struct|copy_process", "threads"),
    (r"alloc_empty_file|\bfilp\b", "open files"),
    (r"shmem_alloc_inode|shmem_inode", "tmpfs files"),
    (r"load_module|move_module|execmem_alloc", "modules' code"),
)]
# The same for the steps of a holder's path, which also cover pages and plain buffers.
ON_PATHS = [(re.compile(pattern), words) for pattern, words in (
    (r";receive queue", "unread network data"), (r";send queue", "unsent network data"),
    (r"\(pipe\);", "unread data in pipes"), (r";page tables", "page tables"),
    (r"^queue ", "queued IPC messages"))]
# Drivers that take whole pages by design, and in bulk.
PAGE_TAKERS = {"zfs": "its cache", "nvidia": "graphics", "amdgpu": "graphics", "i915": "graphics",
               "xe": "graphics", "nouveau": "graphics", "vmw_balloon": "the host's balloon",
               "hv_balloon": "the host's balloon", "mlx5_core": "network queues",
               "ice": "network queues", "i40e": "network queues", "bnxt_en": "network queues"}


def thing_on(path: str) -> str:
    return next((words for pattern, words in ON_PATHS if pattern.search(path)), "")


def thing(entry: Entry) -> str:
    """Empty if it is nothing that we have a word for."""
    # The name of a merged cache may be unrelated, and its title says nothing.
    text = f"{entry.stack};{entry.cache_title}"
    if not isinstance(entry, Site):
        text += f";{entry.symbols};{entry.likely_function}"
    # A driver's own objects are not those of the system call that reached it.
    if entry.module and (end := text.rfind(f"[{entry.module}]", 0, len(entry.stack))) >= 0:
        text = text[:end]
    return next((words for pattern, words in THINGS if pattern.search(text)), "")
