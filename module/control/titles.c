// SPDX-License-Identifier: GPL-2.0
#include <linux/ctype.h>
#include <linux/string.h>

#include "kallsites.h"
#include "snapshot.h"
#include "titles.h"

/* The frames of one site that could be its title. */
struct span {
	const struct ks_frame *const *frames;
	u32 handle;
	u32 count;
};

struct search {
	struct span *spans;
	u32 count;
	u32 end;
	u8 *titles;
};

/* The kernel's functions that allocate for whoever calls them, by how their names start. */
static const char *const helpers[] = {
	/* Copies and strings. */
	"kmemdup", "kvmemdup", "memdup_", "vmemdup_", "kstrdup", "kstrndup", "strndup_",
	"kasprintf", "kvasprintf", "kobject_set_name", "dev_set_name", "bitmap_", "devm_k",
	/* Packets and sockets. */
	"alloc_skb", "build_skb", "napi_build_skb", "slab_build_skb", "netdev_alloc_", "napi_alloc_",
	"skb_clone", "skb_copy", "pskb_", "skb_page_frag_", "sk_page_frag_", "page_frag_",
	"sock_alloc_send_", "sock_wmalloc", "sk_prot_alloc", "sk_alloc",
	/* Pools and devices. */
	"mempool_", "page_pool_", "dma_alloc_", "dma_direct_alloc", "dma_pool_", "dmam_",
	"iommu_dma_alloc", "pool_alloc_page",
	/* Containers. */
	"xa_", "xas_", "idr_", "ida_", "radix_tree_", "mas_", "mt_alloc", "rhashtable_",
	"bucket_table_",
};

static const char *name_of(const struct ks_frame *frame)
{
	const char *name = frame->function->text;

	while (*name == '_')
		name++;
	return name;
}

/* Whether a word of its name ends in @ending. */
static bool has_word(const struct ks_frame *frame, const char *ending)
{
	const char *found = strstr(name_of(frame), ending);

	return found && !isalpha(found[strlen(ending)]);
}

static bool is_helper(const struct ks_frame *frame)
{
	const char *name = name_of(frame);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(helpers); i++)
		if (*name == *helpers[i] && str_has_prefix(name, helpers[i]))
			return true;
	return has_word(frame, "malloc") || has_word(frame, "zalloc") || has_word(frame, "realloc");
}

/* The first frame from @at on that is no wrapper of the kernel's, or else the last. */
static unsigned int past_the_kernels(const struct ks_context *context, unsigned int at, bool any_alloc)
{
	const struct ks_frame *const *frames = context->frames;

	while (at + 1 < context->depth && !frames[at]->module &&
	       (is_helper(frames[at]) || (any_alloc && has_word(frames[at], "alloc"))))
		at++;
	return at;
}

static bool caller_is_in_module(const struct ks_context *context, unsigned int at)
{
	return at + 1 < context->depth && context->frames[at]->module &&
	       context->frames[at + 1]->module == context->frames[at]->module;
}

unsigned int ks_title_by_names(const struct ks_context *context)
{
	const struct ks_frame *const *frames = context->frames;
	unsigned int first = past_the_kernels(context, 0, false);
	unsigned int at = past_the_kernels(context, first, true);

	if (!context->depth || !frames[at]->module)
		return first;
	while (caller_is_in_module(context, at) &&
	       (has_word(frames[at], "alloc") || has_word(frames[at], "dup")))
		at++;
	return at;
}

static struct span span_of(const struct ks_site *site, unsigned int first)
{
	const struct ks_context *context = site->key.context;
	unsigned int last = past_the_kernels(context, first, true);

	while (caller_is_in_module(context, last))
		last++;
	return (struct span){ context->frames + first, site->handle, last - first + 1 };
}

/* By name, which is the same after a module has been loaded again. */
static unsigned int shared_frames(const struct span *a, const struct span *b)
{
	unsigned int at = 0;

	while (at < min(a->count, b->count) && a->frames[at]->name == b->frames[at]->name)
		at++;
	return at;
}

static int compare(const void *left, const void *right, const void *unused)
{
	const struct span *a = left, *b = right;
	unsigned int at = shared_frames(a, b);

	if (at == min(a->count, b->count))
		return (int)a->count - (int)b->count;
	return a->frames[at]->name < b->frames[at]->name ? -1 : 1;
}

/* Once they are sorted, the sibling that shares most with a span lies next to its equals. */
static void part_siblings(const struct span *spans, u32 count, u8 *titles)
{
	unsigned int before = 0, after;
	u32 start, end;

	for (start = 0; start < count; before = after) {
		for (end = start + 1; end < count && !compare(&spans[start], &spans[end], NULL);)
			end++;
		after = end < count ? shared_frames(&spans[start], &spans[end]) : 0;
		for (; start < end; start++)
			titles[spans[start].handle] += min(max(before, after), spans[start].count - 1);
		cond_resched();
	}
}

static int add_site(struct ks_site *site, void *arg)
{
	struct search *search = arg;
	struct span span;

	if (site->handle >= search->end)
		return 0;
	search->titles[site->handle] = ks_title_by_names(site->key.context);
	span = span_of(site, search->titles[site->handle]);
	if (span.count > 1)
		search->spans[search->count++] = span;
	return 0;
}

int ks_titles_find(struct ks_sites *sites, u32 end, u8 *titles)
{
	size_t bytes = end * sizeof(struct span);
	struct search search = { ks_budget_alloc(&ks_budget, bytes), 0, end, titles };

	if (!search.spans)
		return -ENOMEM;
	ks_sites_walk(sites, add_site, &search);
	ks_sort(search.spans, search.count, sizeof(struct span), compare, NULL);
	part_siblings(search.spans, search.count, titles);
	ks_budget_free(&ks_budget, search.spans, bytes);
	return 0;
}
