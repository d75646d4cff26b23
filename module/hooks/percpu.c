// SPDX-License-Identifier: GPL-2.0
#include <linux/percpu.h>
#include <trace/events/percpu.h>

#include "probes.h"
#include "record/record.h"

static unsigned long address_of(void __percpu *object)
{
	return (unsigned long)per_cpu_ptr(object, 0);
}

static void on_alloc(void *unused, KS_PERCPU_EVENT_PARAMS)
{
	struct ks_event event = {
		.origin = ks_origin_here(),
		.call_site = KS_PERCPU_CALL_SITE,
		.kind = KS_PERCPU,
	};

	ks_stay_on_cpu();
	ks_record_object(&event, address_of(object), size, size * num_possible_cpus());
}

static void on_failure(void *unused, bool reserved, bool is_atomic, size_t size, size_t align)
{
	struct ks_event event = { .origin = ks_origin_here(), .kind = KS_PERCPU };

	ks_stay_on_cpu();
	ks_record_object(&event, 0, size, size * num_possible_cpus());
}

static void on_free(void *unused, void *chunk, int offset, void __percpu *object)
{
	ks_stay_on_cpu();
	ks_record_free(address_of(object));
}

struct ks_probe ks_percpu_probes[] = {
	KS_TRACEPOINT(percpu_alloc_percpu, on_alloc),
	KS_TRACEPOINT(percpu_alloc_percpu_fail, on_failure),
	KS_TRACEPOINT(percpu_free_percpu, on_free),
	{}
};
