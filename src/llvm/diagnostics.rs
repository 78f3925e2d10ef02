//! Errors, warnings and remarks, which the host prints in its own format.

use std::ffi::{CString, c_char};

use super::sys::prelude::LLVMModuleRef;
use super::{Instruction, Module};

unsafe extern "C" {
    fn prustsan_diagnose(
        module: LLVMModuleRef,
        at: Option<Instruction>,
        is_error: bool,
        text: *const c_char,
    );
    fn prustsan_has_remarks_enabled(module: LLVMModuleRef) -> bool;
    fn prustsan_remark(at: Instruction, name: *const c_char, text: *const c_char);
}

fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("no NUL is left")
}

impl Module {
    /// Fails the compilation. This may return, so the IR must stay valid.
    pub fn emit_error(self, at: Option<Instruction>, message: &str) {
        self.emit_diagnostic(at, true, message);
    }

    pub fn emit_warning(self, at: Option<Instruction>, message: &str) {
        self.emit_diagnostic(at, false, message);
    }

    fn emit_diagnostic(self, at: Option<Instruction>, is_error: bool, message: &str) {
        let text = to_c_string(&format!("prustsan: {message}"));
        unsafe {
            prustsan_diagnose(
                self.raw(),
                at.map(Instruction::assert_attached),
                is_error,
                text.as_ptr(),
            )
        }
    }

    /// Whether `-Rpass=prustsan` or an optimization record is enabled.
    pub fn has_remarks_enabled(self) -> bool {
        unsafe { prustsan_has_remarks_enabled(self.raw()) }
    }

    pub fn emit_remark(self, at: Instruction, name: &str, message: &str) {
        let [name, message] = [name, message].map(to_c_string);
        unsafe { prustsan_remark(at.assert_attached(), name.as_ptr(), message.as_ptr()) }
    }
}
