/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of a running scan share. docs/scan.md tells how it works.
 *
 * The task that asked for the scan leads it, and hands each long step to all
 * workers at once. Everything here may sleep. A step that fails leaves its error
 * in the scan, which makes the later ones return early.
 */
#ifndef KS_SCAN_STATE_H
#define KS_SCAN_STATE_H

#include <linux/completion.h>
#include <linux/kallsyms.h>
#include <linux/notifier.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>

#include "../books.h"
#include "../entry.h"
#include "findings.h"

#define KS_PAGE_WORDS		(PAGE_SIZE / sizeof(long))
#define KS_MAX_SLAB_SLOTS	BIT(15)
#define KS_FRAME_PARTITION	MAX_ORDER_NR_PAGES
#define KS_GRANULE_SHIFT	16

/* An object's state is the id of its retainer set, and these. */
#define KS_OBJECT_SET		((1U << KS_SET_BITS) - 1)
#define KS_OBJECT_DUE		(1U << 22)	/* to be read, by whoever claims it */
#define KS_OBJECT_LISTED	(1U << 23)	/* to be read, and on a worker's list */
#define KS_OBJECT_LEAF		(1U << 24)	/* was read, and has no link within its site */
#define KS_OBJECT_SETTLED	(1U << 25)	/* pointers to it are of no more interest */
#define KS_OBJECT_COVERED	(1U << 26)	/* is read as a region, under better names */
#define KS_OBJECT_SEEN		(1U << 27)	/* a suspect that is still on the books */
#define KS_OBJECT_GONE		(1U << 28)	/* a suspect that was freed */
#define KS_OBJECT_LINKED	(1U << 29)	/* is part of a list or a tree */
#define KS_OBJECT_KIND_SHIFT	30
/* Once the suspects are confirmed. In place of a set, such an object has its root's site. */
#define KS_OBJECT_LOST		KS_OBJECT_SEEN

/* What the scan does with a site's objects. */
enum ks_site_class {
	KS_SITE_LEFT_OUT,
	KS_SITE_ORDINARY,
	KS_SITE_EXEMPT,		/* they are held in a way that we cannot see */
};

/**
 * struct ks_scan_site - what the scan knows of a site
 * @set: its singleton, once that is needed
 * @class: an &enum ks_site_class
 * @shift: the scan has room for only one in 2^@shift of its objects
 * @estimated: its figures are estimates already, so its findings may be too
 */
struct ks_scan_site {
	u32 set;
	u8 class;
	u8 shift;
	bool estimated;
};

/**
 * struct ks_object - the scan's copy of an object on the books
 * @start: a pointer to it; for a per-CPU object, the per-CPU pointer
 * @end: the first value that points past it
 * @entry: its word in the objects table
 * @state: see above
 * @next: while it is listed: the number of the next object, plus one
 * @checksum: while it is a suspect: of its contents
 */
struct ks_object {
	unsigned long start;
	unsigned long end;
	u64 entry;
	atomic_t state;
	union {
		u32 next;
		u32 checksum;
	};
};

/* The objects that reach into one granule of addresses lie in @first to @last. */
struct ks_granule {
	unsigned long key;
	u32 first;
	u32 last;
};

struct ks_span {
	unsigned long start;
	unsigned long bytes;
};

/*
 * Page frames of RAM. Bit @bit of the scan's bitmap is that of @start. Bits and
 * frames are aligned alike, and no two ranges share a partition.
 */
struct ks_ram {
	unsigned long start;
	unsigned long end;
	unsigned long bit;
};

/* How the memory that is being read gets its name as a retainer. */
enum ks_source_kind {
	KS_FROM_UNTRACKED,
	KS_FROM_MEMMAP,		/* a struct page */
	KS_FROM_IMAGE,		/* the direct map, where the kernel's image may lie */
	KS_FROM_MODULE,
	KS_FROM_PERCPU,
	KS_FROM_STACK,
	KS_FROM_OBJECT,
};

/* Roots that are read by their virtual addresses, or as per-CPU pointers. */
struct ks_region {
	unsigned long start;
	unsigned long end;
	enum ks_source_kind kind;
	pid_t pid;
};

/**
 * struct ks_source - the memory that a worker is reading
 * @kind: how it is named
 * @shift: its address less the one that it goes by; a CPU's offset, or 0
 * @self: pointers into this do not count
 * @named: the addresses that @set is right for
 * @set: the singleton of its name
 * @handle: of an object: its site
 * @held_by: of an object: its own set
 * @linked: of an object: it points to another of its site
 * @pid: of a stack
 * @comm: of a stack
 */
struct ks_source {
	enum ks_source_kind kind;
	unsigned long shift;
	struct ks_span self;
	struct ks_span named;
	u32 set;
	u32 handle;
	u32 held_by;
	bool linked;
	pid_t pid;
	char comm[TASK_COMM_LEN];
};

struct ks_worker {
	struct ks_scan *scan;
	struct work_struct work;
	struct task_struct *task;	/* while it runs */
	struct ks_source source;
	u32 list;			/* the number of the first listed object, plus one */
	u32 last_union[3];		/* two sets, and their union */
	u32 checksum;
	u32 root;			/* the site of the lost object that it started from */
	u64 kernel_bytes;		/* in use in the frames that it has walked */
	unsigned long last_word;	/* for a reference that lies across two reads */
	unsigned long last_end;

	/* The words of one page that may be pointers, and where they were. */
	unsigned long words[KS_PAGE_WORDS];
	u16 places[KS_PAGE_WORDS];
	DECLARE_BITMAP(free_slots, KS_MAX_SLAB_SLOTS);
	char name[KSYM_SYMBOL_LEN];
	char escaped[4 * KSYM_SYMBOL_LEN];
};

typedef void ks_job_t(struct ks_worker *worker);

struct ks_scan {
	struct ks_books *books;
	struct ks_findings *findings;
	int err;
	const char *doubt;		/* why the result is inconclusive */
	struct list_head blocks;	/* all memory from ks_scan_alloc() */
	struct task_struct *leader;
	unsigned long leader_sp;	/* its stack is the scan's below this */

	struct ks_worker *workers;
	unsigned int worker_count;
	ks_job_t *job;
	atomic_long_t claimed;
	atomic_t running;
	struct completion done;
	struct ks_object_walk walk;

	/* By address, and none overlaps another. */
	struct ks_object *objects;
	u32 count;
	u32 room;
	struct ks_scan_site *sites;	/* by handle */
	u32 untracked;			/* a singleton */

	/* These cover the objects that are not settled. */
	struct ks_granule *granules;
	unsigned int granule_bits;
	struct ks_span pointers;
	struct ks_span percpu_pointers;
	struct ks_span page_pointers;	/* the struct pages of those that are pages */
	bool thorough;			/* look for references in disguise too */

	struct ks_ram *ram;
	unsigned int ram_count;
	unsigned int ram_room;
	unsigned long frames;
	struct ks_span memmap;		/* the struct pages of all RAM */
	unsigned long *skipped;		/* frames that the walk of RAM does not read */
	struct ks_span forbidden;	/* frames that nothing reads */
	struct notifier_block hotplug;

	struct ks_region *regions;
	unsigned int region_count;
	unsigned int region_room;
	struct ks_span static_percpu;

	/* Memory whose pointers are dead, by address. */
	struct ks_span *stale;
	unsigned long stale_count;
	unsigned long stale_room;
};

/* workers.c */
int ks_workers_init(struct ks_scan *scan);
/* Run @job in every worker, and wait. Returns the scan's error. */
int ks_workers_run(struct ks_scan *scan, ks_job_t *job);
/* Claim the next @size of @total things. False if none are left, or the scan failed. */
bool ks_claim(struct ks_scan *scan, unsigned long total, unsigned long size, unsigned long *from,
	      unsigned long *to);
/* The same, while @job can claim partitions of the objects table from the walk. */
int ks_workers_walk_books(struct ks_scan *scan, ks_job_t *job);
/* Yield the CPU. False if the scan has failed, or its leader has a signal. */
bool ks_scan_goes_on(struct ks_scan *scan);

/* scratch.c: zeroed memory that is never read as a root, and goes with the scan. */
struct ks_scan *ks_scan_create(void);
void ks_scan_destroy(struct ks_scan *scan);
void *ks_scan_alloc(struct ks_scan *scan, size_t count, size_t size);
void ks_skip_own_memory(struct ks_scan *scan);

/* census.c */
int ks_take_census(struct ks_scan *scan);
/* Turn an address on the books into an object's start. */
unsigned long ks_object_start(unsigned int kind, unsigned long address);
/* Whether a cache's objects describe other objects for a debugging tool. */
bool ks_cache_is_opaque(const char *name);

/* sort.c: by start. */
void ks_sort_objects(struct ks_scan *scan, struct ks_object *objects, u32 count);

/* lookup.c */
int ks_index_objects(struct ks_scan *scan);
/* The object that @pointer points into. It may miss settled ones. */
struct ks_object *ks_object_at(const struct ks_scan *scan, unsigned long pointer);
/* The first object that ends after @address, or the end of the array. */
struct ks_object *ks_object_from(const struct ks_scan *scan, unsigned long address);

/* ram.c */
enum ks_frame_use {
	KS_USE_NONE,		/* free or absent */
	KS_USE_FOREIGN,		/* only its struct page may be read */
	KS_USE_SLAB,
	KS_USE_BOOT,
	KS_USE_KERNEL,
};

int ks_ram_init(struct ks_scan *scan);
void ks_ram_exit(struct ks_scan *scan);
/* With preemption off, from before pfn_to_online_page() gave @page. */
enum ks_frame_use ks_frame_use(struct page *page);
/* Where @address is in the direct map, or NULL if that is not the kernel's RAM now. */
const void *ks_readable(const struct ks_scan *scan, unsigned long address);
/* Copy from the direct map at an address that may be anything. */
bool ks_peek(const struct ks_scan *scan, void *to, unsigned long address, size_t bytes);
/* The word at such an address, or 0. The second also gives 0 for what is no pointer there. */
unsigned long ks_word_at(const struct ks_scan *scan, unsigned long address);
unsigned long ks_pointer_at(const struct ks_scan *scan, unsigned long address);
bool ks_is_mapped(unsigned long address);
/* Keep the walk of RAM off the whole pages in a range of virtual addresses. */
void ks_skip(struct ks_scan *scan, unsigned long start, unsigned long end);
/* Start a pass's bitmap, with the RAM that describes other RAM. */
void ks_skip_afresh(struct ks_scan *scan);

/* hazards.c: why this machine must not be scanned, or NULL. */
const char *ks_scan_hazard(void);
/* Page frames that must not be read, although they are listed as RAM. */
struct ks_span ks_gart_frames(void);

/* frames.c, slabs.c and regions.c: the roots. */
void ks_read_frames(struct ks_worker *worker);
/* @head is a copy of the struct page of @pfn. */
void ks_read_slab(struct ks_worker *worker, unsigned long pfn, const struct page *head,
		  unsigned int order);
int ks_find_regions(struct ks_scan *scan);
void ks_read_regions(struct ks_worker *worker);
/* Under RCU: the module after @module, all the way round from THIS_MODULE to NULL. */
struct module *ks_next_module(struct module *module);

/* read.c. Addresses are those that the source goes by. */
typedef void ks_reader_t(struct ks_worker *worker, const unsigned long *words, unsigned int count,
			 unsigned long address);
ks_reader_t ks_read_words;
/* Leave the words that may be pointers with the worker, and return how many they are. */
unsigned int ks_sift(struct ks_worker *worker, const unsigned long *words, unsigned int count);
/* Copy words to the worker's own, and return how many there were before any fault. */
unsigned int ks_copy_words(struct ks_worker *worker, const unsigned long *words, unsigned int count);
void ks_read_range(struct ks_worker *worker, unsigned long start, unsigned long end,
		   ks_reader_t *reader);
/* The part of a range that lies in no object. */
void ks_read_gaps(struct ks_worker *worker, unsigned long start, unsigned long end);
void ks_read_object(struct ks_worker *worker, const struct ks_object *object, ks_reader_t *reader);

/* disguised.c: looks for the references that are not aligned pointers. */
ks_reader_t ks_read_disguised;

/* mark.c */
/* The word at @address, which was read from @place, points into @object. */
void ks_mark(struct ks_worker *worker, struct ks_object *object, unsigned long pointer,
	     unsigned long address, const unsigned long *place);
/* One pass over all memory. */
int ks_mark_all(struct ks_scan *scan);
/* Count a suspect as held by untracked memory. ks_propagate() must follow. */
void ks_acquit(struct ks_scan *scan, struct ks_object *object);
int ks_propagate(struct ks_scan *scan);

/* names.c. These return ids of sets; MANY after failing the scan. */
u32 ks_source_set(struct ks_worker *worker, unsigned long address);
u32 ks_named_set(struct ks_worker *worker, const char *name);
u32 ks_join_sets(struct ks_worker *worker, u32 a, u32 b);

/* stale.c */
int ks_find_stale(struct ks_scan *scan);
bool ks_is_stale(const struct ks_scan *scan, const unsigned long *place);
/* @start is in the direct map, or 0. */
void ks_add_stale(struct ks_scan *scan, unsigned long start, unsigned long bytes);

/* sheaves.c, stale_rcu.c and stale_stacks.c add what they find. */
void ks_find_sheaves(struct ks_scan *scan);
/* @timer_function is the address of that field in some per-CPU delayed work. */
void ks_find_rcu_pages(struct ks_worker *worker, unsigned long timer_function);
/* @pointer is the value of some per-CPU variable of the worker's source. */
void ks_find_dead_stack(struct ks_worker *worker, unsigned long pointer);

/* vmap.c: whether @place, which points to the start of @area, is vmalloc's own. */
bool ks_is_vmalloc_record(const struct ks_scan *scan, const struct ks_object *area,
			  const unsigned long *place);

/* confirm.c, roots.c and tally.c */
int ks_confirm(struct ks_scan *scan, unsigned int min_age, ktime_t *waited);
int ks_find_lost_roots(struct ks_scan *scan);
int ks_tally_findings(struct ks_scan *scan, bool conclusive);

static inline bool ks_within(const struct ks_span *span, unsigned long address)
{
	return address - span->start < span->bytes;
}

static inline u32 ks_object_state(const struct ks_object *object)
{
	return atomic_read(&object->state);
}

static inline enum ks_kind ks_object_kind(const struct ks_object *object)
{
	return ks_object_state(object) >> KS_OBJECT_KIND_SHIFT;
}

static inline bool ks_is_suspect(const struct ks_object *object)
{
	/* Pages may be held by frame numbers and page tables, so they are all roots. */
	return !(ks_object_state(object) & (KS_OBJECT_SET | KS_OBJECT_SETTLED)) &&
	       ks_object_kind(object) != KS_PAGE;
}

static inline bool ks_is_exempt(const struct ks_scan *scan, const struct ks_object *object)
{
	return scan->sites[ks_entry_handle(object->entry)].class == KS_SITE_EXEMPT;
}

/* Allows for the two flags that a scatterlist keeps in such a pointer. */
static inline bool ks_is_page_pointer(const struct ks_scan *scan, unsigned long word)
{
	return ks_within(&scan->memmap, word) && (word - scan->memmap.start) % sizeof(struct page) < 4;
}

static inline unsigned long ks_page_address(unsigned long page)
{
	return (unsigned long)__va(PFN_PHYS(page_to_pfn((struct page *)(page & ~3UL))));
}

/* Per-CPU pointers can be as small as counts and sizes. Allow those only tag bits. */
static inline bool ks_is_plain_number(const struct ks_object *object, unsigned long pointer)
{
	return pointer < SZ_4G && pointer - object->start >= sizeof(u32);
}

static inline void ks_list_object(struct ks_worker *worker, struct ks_object *object)
{
	object->next = worker->list;
	worker->list = object - worker->scan->objects + 1;
}

/* Take an object off the worker's list. NULL if that is empty. */
static inline struct ks_object *ks_next_listed(struct ks_worker *worker)
{
	struct ks_object *object = worker->list ? &worker->scan->objects[worker->list - 1] : NULL;

	if (object)
		worker->list = object->next;
	return object;
}

static inline int ks_scan_fail(struct ks_scan *scan, int err)
{
	return cmpxchg(&scan->err, 0, err) ?: err;
}

static inline void ks_read_from(struct ks_worker *worker, enum ks_source_kind kind)
{
	worker->source = (struct ks_source){ .kind = kind };
}

#define ks_for_each_object(object, scan) \
	for (object = (scan)->objects; object < (scan)->objects + (scan)->count; object++)

#endif /* KS_SCAN_STATE_H */
