//! Narrow atomics on word atomics.
//!
//! An atomicrmw or cmpxchg on a *field* narrower than a *word* becomes an atomic on the aligned
//! word that holds the field. That atomic writes the field's neighbors back exactly as it read
//! them, which is unobservable. An aligned word lies in one page, so it cannot fault either.
//!
//! This runs last, after a sanitizer has checked the original width. [`object`] adds padding for the
//! word, [`position`] finds the field in it, [`word`] reaches it, and [`rewrite`] does the operation.

mod bpf;
mod bpf_retry;
mod object;
mod position;
mod rewrite;
mod word;

use crate::llvm::{Atomic, Builder, Function, Module};
use bpf::Structures;
use position::FieldPosition;
use word::Word;

/// Records alignment that the optimizer would discard. [`widen_module`] reports an invalid width.
pub fn prepare_module(module: Module, min_bits: &str) {
    if let Ok(word_size) = parse_word_size(min_bits) {
        bpf::mark_structures(module, word_size);
    }
}

/// `min_bits` is the user's text. An error that has no source location is returned.
pub fn widen_module(module: Module, min_bits: &str) -> Result<(), String> {
    let word_size = parse_word_size(min_bits)?;
    for function in module.functions() {
        if find_narrow_atomics(module, function, word_size).next().is_some() {
            widen_function(module, function, word_size);
        }
    }
    bpf::remove_marks(module);
    Ok(())
}

fn parse_word_size(min_bits: &str) -> Result<u64, String> {
    match min_bits {
        "32" => Ok(4),
        "64" => Ok(8),
        other => Err(format!("prustsan-widen-atomics: min-bits is 32 or 64, not '{other}'")),
    }
}

fn get_field_size(module: Module, atomic: Atomic) -> u64 {
    module.store_size(atomic.accessed_type())
}

fn find_narrow_atomics(
    module: Module,
    function: Function,
    word_size: u64,
) -> impl Iterator<Item = Atomic> {
    let atomics = function.instructions().filter_map(Atomic::new);
    atomics.filter(move |&atomic| get_field_size(module, atomic) < word_size)
}

fn widen_function(module: Module, function: Function, word_size: u64) {
    // SAFETY: the pass holds no handle into `function` yet.
    unsafe { function.delete_unreachable_blocks() };
    let atomics: Vec<_> = find_narrow_atomics(module, function, word_size).collect();
    for atomic in &atomics {
        object::pad_to_whole_words(module, atomic.pointer(), word_size);
    }
    let structures = Structures::find(module, function, word_size);
    let mut positions = Vec::new();
    for (&atomic, known) in atomics.iter().zip(function.compute_known_address_bits(&atomics)) {
        let size = get_field_size(module, atomic);
        let mut position = FieldPosition::new(word_size, size, atomic.alignment(), known);
        if position.offset().is_none()
            && let Some(offset) = structures.offset_in_word(atomic.pointer())
        {
            position = position.with_offset(offset);
        }
        if validate_position(module, atomic, position) {
            positions.push((atomic, position));
        }
    }
    // A block is cheapest to split from its end.
    for (atomic, position) in positions.into_iter().rev() {
        let builder = Builder::before(module, *atomic);
        let result = object::hide_object_size(&builder, atomic.pointer(), |field| {
            rewrite::rewrite_atomic(&Word::new(&builder, atomic, field, position))
        });
        atomic.replace_all_uses_with(result);
        atomic.erase();
    }
}

/// Emits any diagnostic for `position`, and returns whether `atomic` can be widened.
fn validate_position(module: Module, atomic: Atomic, position: FieldPosition) -> bool {
    let (bits, word_bits) = (position.field_size * 8, position.word_size * 8);
    if position.may_cross_words() {
        let message = format!(
            "cannot widen this {bits}-bit atomic: it is aligned to {} of its {} bytes, and may \
             cross a {word_bits}-bit word",
            atomic.alignment(),
            position.field_size
        );
        module.emit_error(Some(*atomic), &message);
        return false;
    }
    if position.offset().is_none() && bpf::forbids_masking(module, atomic.pointer()) {
        let message = format!(
            "the offset of this {bits}-bit atomic in its {word_bits}-bit word is unknown, so its \
             pointer is masked, which the BPF verifier rejects; make it a field of a structure \
             aligned to {0} bytes, or add a constant to __builtin_assume_aligned(pointer, {0})",
            position.word_size
        );
        module.emit_warning(Some(*atomic), &message);
    }
    true
}
