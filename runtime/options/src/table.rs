//! Every option that has an effect: its help, its type, and its default in each mode.

use super::value::{Color, Delay, Handling, LogFormat, Signal, Text};

super::declare! {
    Every {
        /// Print every option with its value.
        help: bool = false;
        /// Say more about what the runtime does, from 1 up.
        verbosity: i32 = 0;
    }

    Reports {
        /// The exit status after a report.
        exitcode: i32 = 1, Hwaddress => 99, Thread => 66;
        /// End with abort() after a report.
        abort_on_error: bool = false;
        /// Stop at the first report. To go on after a bad access, build with -fsanitize-recover.
        halt_on_error: bool = true, Thread => false;
        /// Seconds to wait between a fatal report and the exit.
        sleep_before_dying: u32 = 0;
        /// Under gdb, lldb or rr, stop in the faulting frame after a fatal report.
        stop_in_debugger: bool = true;
        /// A file of suppressions.
        suppressions: Text = b"";
        /// List the suppressions that were used.
        print_suppressions: bool = true, Thread => false;

        /// Write reports to this path with the PID added, or to `stdout` or `stderr`.
        log_path: Text = b"stderr";
        /// Put the program's name in the log's name and before each report.
        log_exe_name: bool = false;
        /// Text to end the log's name with.
        log_suffix: Text = b"";
        /// The form of reports: text, json (one line each) or sarif.
        log_format: LogFormat = LogFormat::Text;
        /// Colour reports: auto, always or never.
        color: Color = Color::Auto;
        /// End each report with a SUMMARY line.
        print_summary: bool = true;
        /// Show the stack of a UBSan report in a text log. Other formats always have it.
        print_stacktrace: bool = false;
        /// Quote the source line under a report's stacks.
        print_source: bool = true;
        /// Show the command line in reports.
        print_cmdline: bool = false;
        /// Turn addresses into functions, files and lines.
        symbolize: bool = true;
        /// Show inlined calls as frames.
        symbolize_inline_frames: bool = true;
        /// Write places as file(line,column).
        symbolize_vs_style: bool = false;
        /// Cut each path up to the end of this text.
        strip_path_prefix: Text = b"";
        /// The layout of a frame's line, or DEFAULT.
        stack_trace_format: Text = b"DEFAULT";
        /// Follow each stack with a DEDUP_TOKEN line of this many function names.
        dedup_token_length: u32 = 0;
    }

    Every {
        /// Demangle C++ and Rust names.
        demangle: bool = true;
        /// Show the registers after a fatal signal.
        dump_registers: bool = false;
        /// Set the size limit of core dumps to zero.
        disable_coredump: bool = true;
        /// Report SIGSEGV: 0 no, 1 unless the program handles it, 2 even then.
        handle_segv: Handling = Handling::Yes;
        /// Report SIGBUS, as for handle_segv.
        handle_sigbus: Handling = Handling::Yes;
        /// Report SIGFPE, as for handle_segv.
        handle_sigfpe: Handling = Handling::Yes;
        /// Report SIGILL, as for handle_segv.
        handle_sigill: Handling = Handling::No;
        /// Report SIGABRT, as for handle_segv.
        handle_abort: Handling = Handling::No;
        /// Report SIGTRAP, as for handle_segv.
        handle_sigtrap: Handling = Handling::No;
        /// If false, a handle_ option of 1 acts as 2.
        allow_user_segv_handler: bool = true;
        /// Handle faults on a stack of their own, so that a stack overflow gets a report.
        use_sigaltstack: bool = true;

        /// Return null for an allocation that cannot be made, instead of a report.
        allocator_may_return_null: bool = false;
        /// Refuse allocations above this many MiB. 0 is no limit.
        max_allocation_size_mb: usize = 0;
        /// Stop with a report when memory use passes this many MiB. 0 is no limit.
        hard_rss_limit_mb: usize = 0;
        /// Refuse allocations while memory use is above this many MiB. 0 is no limit.
        soft_rss_limit_mb: usize = 0;
        /// The most frames kept of an allocation's or a free's stack.
        malloc_context_size: usize = 30;
        /// Take allocation stacks from frame pointers. False sees through prebuilt code, slowly.
        fast_unwind_on_malloc: bool = true;
        /// Check all of a string argument, even the part that the call does not read.
        strict_string_checks: bool = false;
        /// Check all of memcmp's bytes, even those past the first difference.
        strict_memcmp: bool = true;
    }

    Memory {
        /// Show the shadow memory around a bad access.
        print_shadow: bool = false;
        /// Show where each thread's ancestors were created too.
        print_full_thread_history: bool = true;
        /// When going on after errors, report each instruction once.
        suppress_equal_pcs: bool = true;
        /// How many bytes of a new block to fill with malloc_fill_byte.
        max_malloc_fill_size: usize = 0, Address => 4096, AddressThread => 4096;
        /// The byte that new blocks are filled with.
        malloc_fill_byte: u8 = 0xbe;
        /// How many bytes of a freed block to fill with free_fill_byte.
        max_free_fill_size: usize = 0;
        /// The byte that freed blocks are filled with.
        free_fill_byte: u8 = 0x55;
        /// Report a block that is freed by another family than allocated it.
        alloc_dealloc_mismatch: bool = true;
        /// Report a free_sized whose size is not that of the allocation.
        free_size_mismatch: bool = true;
        /// Report a delete whose size or alignment is not that of the new.
        new_delete_type_mismatch: bool = true;
        /// Report malloc_usable_size of what is not a live block.
        check_malloc_usable_size: bool = true;
        /// realloc to size 0 frees and returns null. If false it returns a new block.
        allocator_frees_and_returns_null_on_realloc_zero: bool = true;
        /// Keep frames off the stack, so that their use after return is caught.
        detect_stack_use_after_return: bool = true;
        /// 0 leaves globals unchecked.
        report_globals: i32 = 1;
        /// Report a global that is defined twice: 0 no, 1 if the sizes differ, 2 always.
        detect_odr_violation: i32 = 2;

        /// Report bad accesses by the printf family.
        check_printf: bool = true;
        /// Report bad accesses by memcpy, memmove and memset.
        replace_intrin: bool = true;
        /// The same as replace_intrin.
        intercept_intrin: bool = true;
        /// Report bad accesses by the string functions.
        replace_str: bool = true;
        /// Report bad accesses by strlen and strnlen.
        intercept_strlen: bool = true;
        /// Report bad accesses by strstr and strcasestr.
        intercept_strstr: bool = true;
        /// Report bad accesses by strspn and strcspn.
        intercept_strspn: bool = true;
        /// Report bad accesses by strchr and its kin.
        intercept_strchr: bool = true;
        /// Report bad accesses by strcmp and strncmp.
        intercept_strcmp: bool = true;
        /// Report bad accesses by strtok.
        intercept_strtok: bool = true;
        /// Report bad accesses by strpbrk.
        intercept_strpbrk: bool = true;
        /// Report bad accesses by strndup.
        intercept_strndup: bool = true;
        /// Report bad accesses by memcmp and bcmp.
        intercept_memcmp: bool = true;
        /// Report bad accesses by memmem.
        intercept_memmem: bool = true;
        /// Report bad accesses by the stat family.
        intercept_stat: bool = true;
        /// Report bad accesses by the send family.
        intercept_send: bool = true;
    }

    Leak {
        /// Look for leaks.
        detect_leaks: bool = true, Hwaddress => false, Thread => false;
        /// Look for leaks when the program exits.
        leak_check_at_exit: bool = true;
        /// Look for leaks whenever this signal arrives, such as `SIGUSR1` or `SIGTERM`.
        leak_check_on_signal: Signal = Signal(0);
        /// Fail a run that leaks. exitcode=0 in LSAN_OPTIONS turns only this off.
        fail_on_leaks: bool = true;
        /// A file of leak suppressions. In LSAN_OPTIONS its name is `suppressions`.
        leak_suppressions: Text = b"";
        /// Report only this many of the largest leaks. 0 is all.
        max_leaks: usize = 0;
        /// List the address of each leaked block.
        report_objects: bool = false;
        /// Follow pointers in globals.
        use_globals: bool = true;
        /// Follow pointers on threads' stacks.
        use_stacks: bool = true;
        /// Follow pointers in threads' registers.
        use_registers: bool = true;
        /// Follow pointers in thread-local storage.
        use_tls: bool = true;
        /// Follow pointers in regions given to `__lsan_register_root_region`.
        use_root_regions: bool = true;
        /// Follow pointers in the program's own mmap regions.
        use_mappings: bool = true;
        /// Count what the dynamic linker allocated as reachable.
        use_ld_allocations: bool = true;
        /// Follow pointers that are not aligned.
        use_unaligned: bool = false;
        /// Follow pointers in poisoned memory.
        use_poisoned: bool = false;
    }

    Address {
        /// MiB of freed blocks to keep from reuse. Below 0 is 256.
        quarantine_size_mb: i32 = -1;
        /// The least redzone of a heap block, in bytes.
        redzone: usize = 16;
        /// The largest redzone of a heap block, in bytes.
        max_redzone: usize = 2048;
        /// Let the program poison memory through `<sanitizer/asan_interface.h>`.
        allow_user_poisoning: bool = true;
        /// Report accesses to a container's spare capacity.
        detect_container_overflow: bool = true;
        /// Report an initializer that uses a global of a file which is not initialized yet.
        check_initialization_order: bool = false;
        /// Report an initializer that uses any dynamically initialized global of another file.
        strict_init_order: bool = false;
        /// With -fsanitize=pointer-compare or -subtract, report unrelated pointers. 2 counts null.
        detect_invalid_pointer_pairs: i32 = 0;
        /// Make wild pointers into the shadow fault. CUDA needs 0, to map memory there.
        protect_shadow_gap: bool = true;
    }

    Hwaddress {
        /// Where the sequence of tags starts.
        tag_seed: u64 = 0;
        /// At a free, report what unchecked code wrote in the rest of the last 16 bytes.
        free_checks_tail_magic: bool = true;
    }

    Thread {
        /// If false, report nothing.
        report_bugs: bool = true;
        /// Report threads that were neither joined nor detached.
        report_thread_leaks: bool = true;
        /// Report the destruction of a locked mutex.
        report_destroy_locked: bool = true;
        /// Report the misuse of a mutex.
        report_mutex_bugs: bool = true;
        /// Report calls in a signal handler that are not safe there.
        report_signal_unsafe: bool = true;
        /// Report races between an atomic access and a plain one.
        report_atomic_races: bool = true;
        /// Report locks that are taken in conflicting orders.
        detect_deadlocks: bool = true;
        /// In such a report, show where the held locks were taken too.
        second_deadlock_stack: bool = false;
        /// Report each pair of places once.
        suppress_equal_stacks: bool = true;
        /// Obey the dynamic annotations.
        enable_annotations: bool = true;
        /// Treat every atomic as sequentially consistent.
        force_seq_cst_atomics: bool = false;
        /// Milliseconds to wait at exit while other threads run, to catch races with the exit.
        atexit_sleep_ms: u32 = 1000;
        /// Each step up doubles a thread's history, from which earlier stacks come.
        history_size: u32 = 0;
        /// What descriptors order: 0 nothing, 1 the ends of one channel, 2 all input and output.
        io_sync: i32 = 1;
        /// Leave libc's accesses unchecked.
        ignore_interceptors_accesses: bool = false;
        /// Leave libc's accesses unchecked when prebuilt code made the call.
        ignore_noninstrumented_modules: bool = false;
        /// Delay threads at atomics and locks, to vary the schedule.
        enable_adaptive_delay: bool = false;
        /// The percentage of the elapsed time that all delays together may take.
        adaptive_delay_aggressiveness: u32 = 25;
        /// Delay one in this many relaxed atomic operations.
        adaptive_delay_relaxed_sample_rate: u32 = 10000;
        /// Delay one in this many other atomic operations.
        adaptive_delay_sync_atomic_sample_rate: u32 = 100;
        /// Delay one in this many lock operations.
        adaptive_delay_mutex_sample_rate: u32 = 10;
        /// The longest random delay at an atomic: `spin=N`, `yield` or `sleep_us=N`.
        adaptive_delay_max_atomic: Delay = Delay::Sleep(50);
        /// The same at a lock. The first execution of any site sleeps 32 times as long.
        adaptive_delay_max_sync: Delay = Delay::Sleep(500);
        /// Repeat the choice of delays. 0 takes a seed from the clock.
        adaptive_delay_random_seed: u64 = 0;
        /// What RunningOnValgrind() returns.
        running_on_valgrind: bool = false;
    }
}
