/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The holders that a scan found, and the paths from them to their objects. The paths are a
 * forest of interned steps, with a holder at each root. An object is counted at the last step
 * of its path, which names the object's site or group. They hold no address, and do not change
 * once the scan has ended.
 *
 * Context:  one task makes them, and may sleep.
 * Full:     first new steps go straight under their holders, and then there are no new holders:
 *           %KS_SHARED stands for them. @partial says which happened.
 */
#ifndef KS_PATHS_H
#define KS_PATHS_H

#include "tables/labels.h"

#define KS_STEP_BITS	24
/* The steps of a longer path are left out before its last. */
#define KS_MAX_PATH	16
/* The first step that is made. */
#define KS_SHARED	1

enum ks_holder_kind {
	KS_HOLDER_SHARED,
	KS_HOLDER_PROCESS,
	KS_HOLDER_VARIABLE,
	KS_HOLDER_MOUNT,
	KS_HOLDER_NAMESPACE,
	KS_HOLDER_CGROUP,
	KS_HOLDER_QUEUE,
	KS_HOLDER_KINDS
};

/* What lives on although no process is in it. */
enum ks_remnant {
	KS_DYING_CGROUPS,
	KS_UNUSED_NAMESPACES,
	KS_DETACHED_MOUNTS,
	KS_REMNANTS
};

enum ks_step_kind {
	KS_STEP_HOLDER,
	KS_STEP_TEXT,
	KS_STEP_OTHERS, /* the holder of this name, and others */
	KS_STEP_FD, /* the @objects descriptors of one kind, of which @number is the first */
	KS_STEP_OBJECTS,
	KS_STEP_PAGES, /* @bytes of pages that the scan does not judge */
};

/**
 * struct ks_path_step - one step of a path
 * @id: never 0
 * @parent: the id of the step before, or 0
 * @name: a label's id; for %KS_STEP_OBJECTS, the handle of their site or group
 * @kind: an enum ks_step_kind
 * @depth: the number of steps before it
 * @estimated: @objects and @bytes are scaled up from a sample
 * @holder: the id of its struct ks_holder
 * @number: of a descriptor
 * @next: while objects are counted: another step of the same site or group
 * @objects: that end here
 * @bytes: of those
 */
struct ks_path_step {
	u32 id;
	u32 parent;
	u32 name;
	u8 kind;
	u8 depth;
	bool estimated;
	u32 holder;
	union {
		u32 number;
		u32 next;
	};
	s64 objects;
	s64 bytes;
};

/**
 * struct ks_holder - what would have to go for some memory to be freed
 * @step: the first of its paths, whose name is the holder's
 * @place: from 0, in the order in which they were found
 * @kind: what it is
 * @in_module: of a variable
 * @pid: of a process
 * @comm: of a process
 * @cgroup: of a process or a cgroup, the path
 * @remnants: how many it keeps alive
 * @others: the step under %KS_SHARED for what it holds with others, once that is needed
 * @pinning: likewise, the step for the pages that pin dying cgroups
 * @sum: while they are counted: its bytes of one site or group
 */
struct ks_holder {
	u32 step;
	u32 place;
	enum ks_holder_kind kind;
	bool in_module;
	pid_t pid;
	const struct ks_label *comm;
	const struct ks_label *cgroup;
	u32 remnants[KS_REMNANTS];
	u32 others;
	u32 pinning;
	s64 sum;
};

/* The @bytes of a site or group that its main holder has, and the path that most of those take. */
struct ks_share {
	u32 step;
	s64 bytes;
};

/**
 * struct ks_paths - all holders and paths of one scan
 * @shares: by ks_handle_place()
 * @places: the length of @shares
 * @holders: how many there are
 * @live_cgroups: in all hierarchies
 * @remnants: in all
 * @partial: NULL, or what was left out for lack of room
 * @steps: private, as is the rest
 * @index: of @steps
 * @arena: of @labels and the holders
 * @labels: the names, escaped
 * @max_steps: for the budget's sake
 * @starved: the budget has refused to give more
 * @text: a name
 * @escaped: the same, as a label has it
 */
struct ks_paths {
	struct ks_share *shares;
	u32 places;
	u32 holders;
	u32 live_cgroups;
	u32 remnants[KS_REMNANTS];
	const char *partial;
	struct ks_arena steps;
	struct ks_index index;
	struct ks_arena arena;
	struct ks_labels labels;
	u32 max_steps;
	bool starved;
	char text[512];
	char escaped[4 * 512];
};

/* Returns NULL if there is no memory. */
struct ks_paths *ks_paths_create(u32 places);
/* Accepts NULL. */
void ks_paths_free(struct ks_paths *paths);

/*
 * These find or make a step. Without room they return another: @parent, its holder or
 * %KS_SHARED.
 */
__printf(3, 4) u32
	ks_holder_step(struct ks_paths *paths, enum ks_holder_kind kind, const char *format, ...);
__printf(4, 5) u32 ks_named_step(struct ks_paths *paths, u32 parent, enum ks_step_kind kind,
				 const char *format, ...);
/* A site or group is on a path once, so this may return @parent or a step before it. */
u32 ks_objects_step(struct ks_paths *paths, u32 parent, u32 handle);
/* Under %KS_SHARED, for what the holder of @step holds with others. */
u32 ks_others_step(struct ks_paths *paths, u32 step);
/* The step of @handle under %KS_SHARED, past the limit too. 0 if there is no memory. */
u32 ks_last_resort_step(struct ks_paths *paths, u32 handle);
/* Escaped. NULL if there is no memory. */
const struct ks_label *ks_paths_label(struct ks_paths *paths, const char *text);

static inline struct ks_path_step *ks_step_at(const struct ks_paths *paths, u32 step)
{
	return ks_arena_at(&paths->steps, step);
}

static inline struct ks_holder *ks_holder_of(const struct ks_paths *paths, u32 step)
{
	return ks_arena_at(&paths->arena, ks_step_at(paths, step)->holder);
}

/* Not for %KS_STEP_OBJECTS. */
static inline const char *ks_step_text(const struct ks_paths *paths, u32 step)
{
	return ks_label_text(ks_arena_at(&paths->arena, ks_step_at(paths, step)->name));
}

/* A step comes after its parent. */
#define ks_for_each_step(step, paths) \
	for (step = KS_SHARED; step < ks_arena_end(&(paths)->steps); step++)

#endif /* KS_PATHS_H */
