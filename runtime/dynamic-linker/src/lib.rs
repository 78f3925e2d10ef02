//! Symbol lookup and rebinding in loaded modules, without `dlsym`: finds the functions that
//! interceptors hide.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod preload;
pub mod real;
pub mod symbols;
mod variables;
