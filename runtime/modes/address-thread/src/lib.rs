//! The runtime of `-fsanitize=address,thread`. Its checkers are selected by the features in `Cargo.toml`.

#![cfg_attr(not(test), no_std)]

#[unsafe(export_name = prustsan_abi::start_symbol!("address_thread"))]
extern "C" fn start() {
    prustsan_interceptors::start_module(prustsan_platform::Site::caller().pc);
}
