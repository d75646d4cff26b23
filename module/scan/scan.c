// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kasan.h>

#include "../descriptors.h"
#include "scan.h"
#include "state.h"
#include "wipe.h"

/* One scan at a time. Taken before ks_lock. */
static DEFINE_MUTEX(scan_lock);

static noinline int search(struct ks_scan *scan, unsigned int min_age, const char **doubt)
{
	ktime_t began = ktime_get(), waited = 0;
	int err;

	err = ks_workers_init(scan) ?: ks_ram_init(scan) ?: ks_take_census(scan);
	if (err)
		return err;
	scan->untracked = ks_named_set(scan->workers, KS_UNTRACKED);
	err = ks_mark_all(scan) ?: ks_confirm(scan, min_age, &waited);
	if (err)
		return err;

	*doubt = READ_ONCE(scan->doubt);
	err = (*doubt ? 0 : ks_find_lost_roots(scan)) ?: ks_tally_findings(scan, !*doubt);
	scan->findings->milliseconds = ktime_ms_delta(ktime_get(), ktime_add(began, waited));
	return err;
}

/* From now on the new findings follow the sites that move. Returns min_age. */
static unsigned int begin(struct ks_books *books)
{
	guard(mutex)(&ks_lock);

	WRITE_ONCE(books->scanning, ks_findings_create(ks_sites_end(&books->sites),
						       ks_config_locked()->max_retainers));
	/* The scan knows some sites by their functions. */
	ks_name_frames(books);
	return ks_config_locked()->min_age;
}

/* A scan that failed replaces the last one too, so that nobody takes that for it. */
static void end(struct ks_books *books, int err, const char *doubt)
{
	guard(mutex)(&ks_lock);

	ks_findings_put(books->findings);
	books->findings = books->scanning;
	WRITE_ONCE(books->scanning, NULL);
	books->scan_doubt = doubt;
	if (err) {
		ks_findings_put(books->findings);
		books->findings = NULL;
		books->scan_doubt = err == -EINTR ? "it was interrupted" : "it ran out of memory";
	}
}

static noinline int lead(struct ks_books *books)
{
	unsigned int min_age = begin(books);
	struct ks_scan *scan = books->scanning ? ks_scan_create() : NULL;
	const char *doubt = NULL;
	int err = -ENOMEM;

	if (scan) {
		scan->books = books;
		scan->findings = books->scanning;
		scan->leader = current;
		/* Our callers' registers are saved above this, and no object's address is. */
		scan->leader_sp = (unsigned long)kasan_reset_tag((void *)current_stack_pointer);
		err = search(scan, min_age, &doubt);
		ks_ram_exit(scan);
		ks_scan_destroy(scan);
	}
	end(books, err, doubt);
	return err;
}

/* Returns true if there can be no scan, with that as its result. */
static bool refuse(struct ks_books *books)
{
	const char *reason = ks_scan_hazard();

	if (reason)
		end(books, 0, reason);
	return reason;
}

int ks_scan(void)
{
	struct ks_books *books;
	int err = 0;

	if (mutex_lock_interruptible(&scan_lock))
		return -EINTR;
	books = ks_books_get();
	if (books && !refuse(books)) {
		ks_wipe_stack();
		err = lead(books);
		ks_wipe_stack();
	}
	ks_books_put(books);
	mutex_unlock(&scan_lock);
	if (err == -ENOMEM)
		pr_err_ratelimited("no memory to scan: close open reports, or raise max_memory\n");
	return err;
}
