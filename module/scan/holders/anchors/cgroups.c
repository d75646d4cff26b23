// SPDX-License-Identifier: GPL-2.0
/*
 * A cgroup that has been removed is dying until its last reference goes. It and its controllers'
 * parts stay in their trees until then, so walking those finds them all.
 */
#include <linux/cgroup.h>
#include <linux/memory_hotplug.h>
#include <linux/sched/task.h>

#include "anchors.h"
#include "kernel/mm/blocks.h"
#include "kernel/structs/memcg.h"
#include "things.h"

#ifdef CONFIG_CGROUPS
/* A tree that changes can lead in a circle. */
#define MAX_CGROUPS	SZ_4M
#define FILE_NAME_SIZE	64

static const char *path_of(struct ks_claims *claims, const struct cgroup *cgroup)
{
	const struct cgroup_subsys_state *css = &cgroup->self, *parent;

	ks_name_init(&claims->name);
	for (; (parent = ks_peek_pointer(claims->ram, &css->parent)); css = parent) {
		const struct kernfs_node *node;

		cgroup = container_of(css, struct cgroup, self);
		node = ks_peek_pointer(claims->ram, &cgroup->kn);
		if (!ks_name_prepend(claims->ram, &claims->name,
				     ks_peek_pointer(claims->ram, &node->name)))
			break;
	}
	return ks_name_text(&claims->name);
}

const char *ks_task_cgroup(struct ks_claims *claims, const struct task_struct *task)
{
	const struct css_set *set = ks_peek_pointer(claims->ram, &task->cgroups);

	return path_of(claims, ks_peek_pointer(claims->ram, &set->dfl_cgrp));
}

static void anchor_css(struct ks_claims *claims, const struct cgroup_subsys_state *css)
{
	const struct cgroup *cgroup = ks_peek_pointer(claims->ram, &css->cgroup);
	struct ks_object *object = ks_held_at(claims, css);
	bool whole = css == &cgroup->self;
	struct ks_holder *holder;
	const char *path;
	u32 step;

	if (!(ks_peek_value(claims->ram, &cgroup->self.flags) & CSS_ONLINE) &&
	    ks_peek_pointer(claims->ram, &css->parent)) {
		claims->paths->remnants[KS_DYING_CGROUPS] += whole;
		if (object && !ks_claim_of(claims, object)->step)
			*ks_claim_of(claims, object) = (struct ks_claim){ .dying = true, .cgroup = whole };
		return;
	}
	claims->paths->live_cgroups += whole;
	path = path_of(claims, cgroup);
	step = ks_holder_step(claims->paths, KS_HOLDER_CGROUP, "cgroup %s", path);
	holder = ks_holder_of(claims->paths, step);
	if (step != KS_SHARED && !holder->cgroup)
		holder->cgroup = ks_paths_label(claims->paths, path);
	ks_anchor(claims, step, KS_LASTING, css, 0);
}

/* The child of @parent after @link, which is the head of its list or a child's link. */
static const struct cgroup_subsys_state *next_child(const struct ks_ram *ram,
						    const struct cgroup_subsys_state *parent,
						    const struct list_head *link)
{
	link = ks_peek_next(ram, &parent->children, link);
	return link ? list_entry(link, struct cgroup_subsys_state, sibling) : NULL;
}

static void anchor_tree(struct ks_claims *claims, const struct cgroup_subsys_state *root)
{
	const struct cgroup_subsys_state *css = root, *next, *parent;
	unsigned int left = MAX_CGROUPS;

	for (; css && left && ks_claims_yield(claims); css = next) {
		anchor_css(claims, css);
		next = next_child(claims->ram, css, &css->children);
		for (left--; !next && css && css != root && left && ks_claims_yield(claims);
		     left--) {
			parent = ks_peek_pointer(claims->ram, &css->parent);
			next = parent ? next_child(claims->ram, parent, &css->sibling) : NULL;
			css = parent;
		}
	}
}

/* The step for pages of @mapping. It names the first file that pins a cgroup for its holder. */
static u32 pinning_step(struct ks_claims *claims, const struct address_space *mapping)
{
	const struct inode *inode = ks_peek_pointer(claims->ram, &mapping->host);
	const struct ks_thing *super = ks_find_thing(claims,
						     ks_peek_pointer(claims->ram, &inode->i_sb));
	struct ks_object *alias = ks_held_at(claims,
					     ks_peek_pointer(claims->ram, &inode->i_dentry.first));
	u32 parent = super && super->step ? super->step : KS_SHARED;
	struct ks_holder *holder = ks_holder_of(claims->paths, parent);
	char name[FILE_NAME_SIZE];

	if (holder->pinning && ks_step_at(claims->paths, holder->pinning)->parent == parent)
		return holder->pinning;
	if (!alias || !ks_peek_name(claims->ram, name, sizeof(name), (void *)alias->start, inode))
		return ks_text_step(claims, parent, "pages of files");
	holder->pinning = ks_text_step(claims, parent, "pages of files such as %s", name);
	return holder->pinning;
}

/* Returns the number of pages that it has dealt with. */
static unsigned long pin_by_page(struct ks_claims *claims, unsigned long pfn)
{
	const struct cgroup_subsys_state *css;
	struct address_space *mapping;
	struct ks_object *object;
	enum ks_ram_kind kind;
	unsigned long pages;
	u32 step;

	scoped_guard(preempt) {
		struct page *page = pfn_to_online_page(pfn);

		if (!page)
			return 1;
		kind = ks_block_kind(page, &pages);
		if (kind == KS_RAM_FREE || kind == KS_RAM_SLAB)
			return pages;
		css = kasan_reset_tag((void *)ks_page_memcg(page));
		mapping = READ_ONCE(page->mapping);
	}
	object = ks_held_at(claims, css);
	if (!object || !ks_claim_of(claims, object)->dying || ks_claim_of(claims, object)->step)
		return pages;
	if (kind == KS_RAM_PAGE_CACHE || kind == KS_RAM_SHMEM)
		step = pinning_step(claims, mapping);
	else
		step = ks_text_step(claims, KS_SHARED, "pages of no file");
	ks_anchor_object(claims, step, KS_LASTING, object);
	object = ks_held_at(claims, ks_peek_pointer(claims->ram, &css->cgroup));
	if (object && !ks_claim_of(claims, object)->step)
		ks_anchor_object(claims, step, KS_LASTING, object);
	return pages;
}

static void pin_by_pages(struct ks_claims *claims)
{
	const struct ks_ram_range *range;
	unsigned long pfn;

	for (range = claims->ram->ranges; range < claims->ram->ranges + claims->ram->count; range++)
		for (pfn = range->start; pfn < range->end && ks_claims_yield(claims);)
			pfn += pin_by_page(claims, pfn);
}

/*
 * The idle task is in the root of every hierarchy. Version 1 has one for each set of
 * controllers.
 */
void ks_anchor_cgroups(struct ks_claims *claims)
{
	const struct css_set *roots = ks_peek_pointer(claims->ram, &init_task.cgroups);
	const struct cgroup *seen[CGROUP_SUBSYS_COUNT + 1] = { &cgrp_dfl_root.cgrp };
	unsigned int id, at;

	anchor_tree(claims, &seen[0]->self);
	for (id = 0; id < CGROUP_SUBSYS_COUNT; id++) {
		const struct cgroup_subsys_state *css = ks_peek_pointer(claims->ram,
									&roots->subsys[id]);
		const struct cgroup *cgroup = ks_peek_pointer(claims->ram, &css->cgroup);

		anchor_tree(claims, css);
		for (at = 0; seen[at] && seen[at] != cgroup; at++)
			;
		if (cgroup && !seen[at]) {
			seen[at] = cgroup;
			anchor_tree(claims, &cgroup->self);
		}
	}
	if (claims->paths->remnants[KS_DYING_CGROUPS])
		pin_by_pages(claims);
}
#else
const char *ks_task_cgroup(struct ks_claims *claims, const struct task_struct *task)
{
	return "/";
}

void ks_anchor_cgroups(struct ks_claims *claims)
{
}
#endif

void ks_anchor_unpinned_cgroups(struct ks_claims *claims)
{
	struct ks_object *object;

	if (!claims->paths->remnants[KS_DYING_CGROUPS])
		return;
	ks_for_each_object(object, claims->heap) {
		if (!ks_claims_yield(claims))
			break;
		if (ks_claim_of(claims, object)->dying && !ks_claim_of(claims, object)->step)
			ks_anchor_object(claims, ks_text_step(claims, KS_SHARED, "no pin found"),
					 KS_LASTING, object);
	}
}
