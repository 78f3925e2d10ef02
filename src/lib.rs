//! The LLVM pass plugin. Data goes one way: [`access`] finds memory operands, `plan` chooses the
//! checks that they need, and a mode emits those.

mod access;
mod instrument;
mod llvm;
mod options;
mod passes;
mod plan;
mod target;
mod widen;
