//! One call in a stack, and whose code it is.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

/// One call in a stack, which may have been inlined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub pc: usize,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub module: Option<String>,
    /// The address that `pc` has in the module's file.
    pub offset: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    /// Whether this is the runtime standing in for a library function.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub intercepted: bool,
}

pub fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

const SYSTEM_MODULES: [&str; 6] =
    ["libc.so", "ld-linux", "libstdc++.so", "libc++.so", "libc++abi.so", "libgcc_s.so"];
const SYSTEM_DIRECTORIES: [&str; 5] =
    ["/usr/include/", "/include/c++/", "/lib/clang/", "/rustc/", "/sysdeps/"];

impl Frame {
    /// Whether this is the runtime's code or the language's own library.
    fn is_system(&self) -> bool {
        let module = base_name(self.module.as_deref().unwrap_or_default());
        let file = self.file.as_deref().unwrap_or_default();
        self.intercepted
            || SYSTEM_MODULES.iter().any(|name| module.starts_with(name))
            || SYSTEM_DIRECTORIES.iter().any(|directory| file.contains(directory))
            || file.is_empty()
                && self.function.as_ref().is_some_and(|name| name.starts_with("std::"))
    }
}

/// The program's own frames, up to `main`. If any has a source file, only those that do.
pub(crate) fn get_user_frames(stack: &[Frame]) -> Vec<&Frame> {
    let main = stack.iter().position(|frame| frame.function.as_deref() == Some("main"));
    let stack = main.map_or(stack, |index| &stack[..=index]);
    let preferences: [fn(&Frame) -> bool; 3] =
        [|frame| !frame.is_system() && frame.file.is_some(), |frame| !frame.is_system(), |_| true];
    let mut choices = preferences
        .into_iter()
        .map(|is_selected| stack.iter().filter(|frame| is_selected(frame)).collect::<Vec<_>>());
    choices.find(|frames| !frames.is_empty()).unwrap_or_default()
}
