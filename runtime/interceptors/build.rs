//! Sets `cfg(libc_has = "NAME")` for recent functions. An interceptor for a function that libc
//! lacks would pass a configure script's link test, though no header declares it.

use std::ffi::CStr;

/// One function from each of glibc 2.38, 2.39, 2.41 and 2.42.
const FUNCTIONS: [&CStr; 4] = [c"strlcpy", c"pidfd_spawn", c"sched_getattr", c"cfsetbaud"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for name in FUNCTIONS {
        println!("cargo::rustc-check-cfg=cfg(libc_has, values({name:?}))");
        // SAFETY: only looks a name up.
        if !unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null() {
            println!("cargo::rustc-cfg=libc_has={name:?}");
        }
    }
}
