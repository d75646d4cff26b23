# SPDX-License-Identifier: GPL-2.0
#
# Example alerts on the metrics of "kallsites export -f prometheus". Copy this file,
# fit its thresholds to your hosts, and name it under rule_files in prometheus.yml.
# The first four need a scan: give --scan to an export now and then.
groups:
  - name: kallsites
    rules:
      - alert: KernelMemoryLost
        expr: >
          kallsites_site_lost_bytes > 16 * 2^20
          and on (job, instance) kallsites_scan_complete == 1
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} has lost {{ $value | humanize1024 }}B
            that {{ or $labels.title "smaller sites" }} allocated

      - alert: OldKernelMemoryLost
        expr: >
          kallsites_inferred_lost_bytes > 16 * 2^20
          and on (job, instance) kallsites_survey_scanned == 1
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} has lost {{ $value | humanize1024 }}B
            that has no site: {{ or $labels.title "smaller groups" }}

      - alert: KernelMemoryHoarded
        expr: kallsites_holder_bytes{kind!~"shared|"} - kallsites_holder_reclaimable_bytes > 2^30
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            On {{ $labels.instance }}, {{ $labels.holder }} keeps
            {{ $value | humanize1024 }}B of kernel memory alive

      - alert: DyingCgroups
        expr: kallsites_dying_cgroups > 1000
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps {{ $value }} cgroups that were removed"

      # The second test leaves out a burst that has ended.
      - alert: KernelMemoryGrowing
        expr: >
          delta(kallsites_site_live_bytes{reclaimable="no"}[6h]) > 256 * 2^20
          and delta(kallsites_site_live_bytes{reclaimable="no"}[1h]) > 16 * 2^20
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: >-
            On {{ $labels.instance }}, {{ $labels.title }} has grown by
            {{ $value | humanize1024 }}B in 6 hours, and still grows

      - alert: KallsitesDropsAllocations
        expr: increase(kallsites_dropped_allocations_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "Figures from {{ $labels.instance }} are too low; its summary file says why"

      - alert: KallsitesExportStale
        expr: time() - kallsites_snapshot_timestamp_seconds > 3600
        labels:
          severity: info
        annotations:
          summary: "kallsites export has not run on {{ $labels.instance }} for an hour"
