//! Stock's options that are accepted and have no effect, by the reason why.

pub const GROUPS: [(&str, &str); 10] = [
    (
        "the check that it controls is always on",
        "intercept_tls_get_addr poison_heap poison_partial tag_in_malloc tag_in_free \
         disable_allocator_tagging random_tags shared_ptr_interceptor \
         poison_array_cookie suppress_equal_addresses",
    ),
    (
        "symbols are read in the process",
        "external_symbolizer_path allow_addr2line flush_symbolizer_ms enable_symbolizer_markup",
    ),
    ("the faulting stack always comes from .eh_frame", "fast_unwind_on_check fast_unwind_on_fatal"),
    (
        "it tunes a data structure of stock's",
        "quarantine_size thread_local_quarantine_size_kb min_uar_stack_size_log \
         max_uar_stack_size_log uar_noreserve unmap_shadow_on_exit \
         clear_shadow_mmap_threshold allocator_release_to_os_interval_ms use_madv_dontdump \
         compress_stack_depot no_huge_pages_for_shadow heap_history_size stack_history_size \
         fixed_shadow_base force_background_thread flush_memory_ms memory_limit_mb resolution \
         start_deactivated",
    ),
    (
        "what it works around does not arise",
        "verify_asan_link_order fail_without_syscall_abi die_after_fork use_detached \
         thread_suspend_fail log_fallback_to_stderr can_use_proc_maps_statm tag_bits",
    ),
    (
        "it is for another platform",
        "windows_hook_rtl_allocators strip_env verify_interceptors full_address_space \
         legacy_pthread_cond log_to_syslog export_memory_stats",
    ),
    (
        "it is for debugging stock itself",
        "debug sleep_after_init sleep_before_init stop_on_start mmap_limit_mb decorate_proc_maps \
         verbose_threads malloc_bisect_left malloc_bisect_right malloc_bisect_dump log_pointers \
         log_threads tries test_only_emulate_no_memorymap test_only_replace_dlopen_main_program",
    ),
    (
        "that output is not provided",
        "print_stats atexit print_legend print_scariness print_module_map heap_profile \
         profile_memory print_live_threads_info dump_instruction_bytes poison_history_size \
         coverage coverage_dir cov_8bit_counters_out cov_pcs_out html_cov_report sancov_path",
    ),
    (
        "that feature is not provided",
        "detect_write_exec detect_invalid_join handle_ioctl cloak_sanitizer_signal_handlers",
    ),
    ("it belongs in UBSAN_OPTIONS", "report_error_type silence_unsigned_overflow"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|(_, names)| names.split(' '))
}

pub fn get_reason(name: &str) -> Option<&'static str> {
    let contains_name = |(_, names): &&(&str, &str)| names.split(' ').any(|known| known == name);
    GROUPS.iter().find(contains_name).map(|(reason, _)| *reason)
}
