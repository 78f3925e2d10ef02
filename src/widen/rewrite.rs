//! Each operation on a field, as operations on its word.

use super::bpf;
use super::bpf_retry::build_budget_check;
use super::word::Word;
use crate::llvm::IntPredicate::EQ;
use crate::llvm::{AtomicRMWBinOp, Likelihood, Value};

/// Does the narrow atomic's work just before it, and returns its result.
pub fn rewrite_atomic(word: &Word) -> Value {
    if word.atomic.operation().is_none() { rewrite_cmpxchg(word) } else { rewrite_atomicrmw(word) }
}

/// An operand of the narrow atomic, frozen, since poison would spread to the adjacent fields.
fn freeze_operand(word: &Word, index: u32) -> Value {
    let value = word.atomic.operand(index);
    if value.as_unsigned().is_some() { value } else { word.builder.build_freeze(value) }
}

fn rewrite_atomicrmw(word: &Word) -> Value {
    let operand = freeze_operand(word, 1);
    let old = match find_word_operation(word, operand) {
        Some((update, operand)) => {
            let wide = word.builder.build_atomicrmw(word.atomic, update, word.pointer, operand);
            if is_used(word) {
                bpf::keep_result(word.builder.module, wide);
            }
            wide.value()
        }
        None => build_update_loop(word, operand),
    };
    word.extract_field(old)
}

/// The operation on the word that changes the field alone, and its operand, if there is one.
fn find_word_operation(word: &Word, operand: Value) -> Option<(AtomicRMWBinOp, Value)> {
    let update = match (word.atomic.operation()?, operand.as_signed()) {
        (AtomicRMWBinOp::Xchg, Some(0)) => AtomicRMWBinOp::And,
        (AtomicRMWBinOp::Xchg, Some(-1)) => AtomicRMWBinOp::Or,
        (update @ (AtomicRMWBinOp::And | AtomicRMWBinOp::Or | AtomicRMWBinOp::Xor), _) => update,
        (update @ (AtomicRMWBinOp::Add | AtomicRMWBinOp::Sub), _) if can_add_to_word(word) => {
            update
        }
        _ => return None,
    };
    let mut operand = word.insert_field(operand);
    if update == AtomicRMWBinOp::And {
        operand = word.builder.build_or(operand, word.build_neighbor_mask());
    }
    Some((update, operand))
}

fn can_add_to_word(word: &Word) -> bool {
    let function = word.atomic.block().function();
    word.is_field_most_significant()
        && !(is_used(word) && bpf::lacks_fetch_add(word.builder.module, function))
}

fn is_used(word: &Word) -> bool {
    word.atomic.users().next().is_some()
}

/// Returns the word as it was before the update.
fn build_update_loop(word: &Word, operand: Value) -> Value {
    let (builder, atomic) = (word.builder, word.atomic);
    let outcome = match atomic.operation() {
        // These give the right field without moving it: only changes around it must be undone.
        Some(AtomicRMWBinOp::Add | AtomicRMWBinOp::Sub | AtomicRMWBinOp::Nand) => {
            let (operand, mask) = (word.insert_field(operand), word.build_field_mask());
            build_retry_loop(word, None, |old| {
                let change = builder.build_xor(old, builder.build_rmw_result(atomic, old, operand));
                build_attempt(word, old, builder.build_xor(old, builder.build_and(change, mask)))
            })
        }
        _ => {
            let mask = word.build_neighbor_mask();
            build_retry_loop(word, None, |old| {
                let result = builder.build_rmw_result(atomic, word.extract_field(old), operand);
                let field = word.insert_field(result);
                build_attempt(word, old, builder.build_or(builder.build_and(old, mask), field))
            })
        }
    };
    outcome.found
}

fn rewrite_cmpxchg(word: &Word) -> Value {
    let builder = word.builder;
    let (expected, replacement) =
        (word.insert_field(freeze_operand(word, 1)), word.insert_field(freeze_operand(word, 2)));
    let mask = word.build_neighbor_mask();
    let attempt_with_neighbors_of = |old| {
        let neighbors = builder.build_and(old, mask);
        let with = |field| builder.build_or(neighbors, field);
        build_attempt(word, with(expected), with(replacement))
    };
    let outcome = if word.atomic.is_weak() {
        attempt_with_neighbors_of(load_word(word))
    } else {
        build_retry_loop(word, Some(expected), attempt_with_neighbors_of)
    };
    let pair =
        builder.build_insert_value(word.atomic.ty().poison(), 0, word.extract_field(outcome.found));
    builder.build_insert_value(pair, 1, outcome.succeeded)
}

/// Of a compare-exchange on the word.
struct Outcome {
    found: Value,
    succeeded: Value,
}

fn build_attempt(word: &Word, old: Value, new: Value) -> Outcome {
    let (found, succeeded) = word.builder.build_cmpxchg(word.atomic, word.pointer, old, new);
    Outcome { found, succeeded }
}

/// The word's likely contents. Any definite value will do, since a compare-exchange tests it.
fn load_word(word: &Word) -> Value {
    let builder = word.builder;
    let load = if bpf::is_bpf(builder.module) {
        // BPF has no atomic load before version 4.
        let load = builder.build_load(word.ty, word.pointer);
        load.set_volatile(true);
        load
    } else {
        builder.build_relaxed_load(word.atomic, word.ty, word.pointer)
    };
    builder.build_freeze(load.value())
}

/// Repeats an attempt, which gets the word as it was last observed, until it succeeds. If the field is
/// `expected` to have a value, a failure that the field itself caused ends the loop too.
fn build_retry_loop(
    word: &Word,
    expected: Option<Value>,
    attempt: impl FnOnce(Value) -> Outcome,
) -> Outcome {
    let (builder, first) = (word.builder, load_word(word));
    let (before, loop_header) = (word.atomic.block(), word.atomic.split_block());
    let field_test = expected.map(|expected| (word.atomic.split_block(), expected));
    let after = word.atomic.split_block();

    builder.reopen_block(loop_header);
    let observed = builder.build_phi(&[(first, before)]);
    let outcome = attempt(observed.value());
    let retry = if bpf::is_bpf(builder.module) {
        let check = build_budget_check(builder, word.atomic, after);
        // The word that the attempt found may be stale after the check.
        observed.add_incoming(load_word(word), builder.block());
        builder.build_jump(loop_header);
        check
    } else {
        observed.add_incoming(outcome.found, field_test.map_or(loop_header, |(block, _)| block));
        loop_header
    };
    builder.position_at_end(loop_header);
    let on_failure = field_test.map_or(retry, |(block, _)| block);
    builder.build_branch(outcome.succeeded, Likelihood::Unknown, after, on_failure);
    if let Some((block, expected)) = field_test {
        builder.reopen_block(block);
        let field = builder.build_and(outcome.found, word.build_field_mask());
        let is_field_equal = builder.build_icmp(EQ, field, expected);
        builder.build_branch(is_field_equal, Likelihood::Unknown, retry, after);
    }
    builder.position_before(*word.atomic);
    outcome
}
