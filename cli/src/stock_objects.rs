//! Explains a failed link whose inputs were instrumented by clang's own sanitizers.

use std::path::Path;

use memchr::memmem;

/// Symbols that only stock's instrumentation refers to. Objects, archives, shared libraries and
/// bitcode all hold their names as plain text.
const STOCK_SYMBOLS: [(&str, &str); 3] = [
    ("__asan_version_mismatch_check", "AddressSanitizer"),
    ("hwasan.module_ctor", "HWAddressSanitizer"),
    ("tsan.module_ctor", "ThreadSanitizer"),
];

pub fn report_stock_instrumentation(path: &Path) {
    let bytes = std::fs::read(path).unwrap_or_default();
    let is_present = |(symbol, _): &(&str, &str)| memmem::find(&bytes, symbol.as_bytes()).is_some();
    if let Some((_, tool)) = STOCK_SYMBOLS.into_iter().find(is_present) {
        eprintln!(
            "prustsan: error: {} was built with the compiler's own {tool}: rebuild it with \
             prustsan-cc or prustsan-c++",
            path.display()
        );
    }
}
