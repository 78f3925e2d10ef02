//! Forwards values through the allocas in which unoptimized code keeps its variables.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::exposure::as_lifetime_marker;
use crate::llvm::{Analyses, Instruction, Opcode, Value};

/// How far back an equal load is looked for. It keeps planning linear.
const MAX_LOAD_DISTANCE: usize = 64;

/// An alloca that only plain loads and stores of its own type use, so nothing else can change it.
#[derive(Clone, Copy)]
struct PromotableAlloca {
    single_store: Option<Instruction>,
}

#[derive(Default)]
pub struct Variables(RefCell<FxHashMap<Instruction, Option<PromotableAlloca>>>);

impl Variables {
    /// Whether mem2reg could promote `local` to a register.
    pub fn is_promotable(&self, local: Instruction) -> bool {
        self.analyze_alloca(local).is_some()
    }

    /// The store whose value this is, if it loads a variable that is set once, and before.
    pub fn find_single_store(&self, analyses: &Analyses, value: Value) -> Option<Instruction> {
        let (load, plain) = self.as_variable_load(value)?;
        plain.single_store.filter(|&store| analyses.dominates(store, load))
    }

    /// The values that are stored in the variable which `value` loads, if it loads one.
    pub fn find_stored_values(&self, value: Value) -> Vec<Value> {
        let Some((load, _)) = self.as_variable_load(value) else { return Vec::new() };
        let users =
            load.operand(0).users().take(MAX_LOAD_DISTANCE).filter_map(Value::as_instruction);
        users.filter(|it| it.opcode() == Opcode::Store).map(|store| store.operand(0)).collect()
    }

    /// One representative for all the loads that are known to give `value`.
    pub fn canonicalize(&self, analyses: &Analyses, value: Value) -> Value {
        let Some((load, _)) = self.as_variable_load(value) else { return value };
        if let Some(store) = self.find_single_store(analyses, value) {
            return store.value();
        }
        let variable = load.operand(0);
        let earlier = std::iter::successors(Some(load), |it| it.previous()).take(MAX_LOAD_DISTANCE);
        let uses = earlier.filter(|it| it.operands().any(|operand| operand == variable));
        uses.take_while(|it| it.opcode() == Opcode::Load).last().map_or(value, |it| it.value())
    }

    fn as_variable_load(&self, value: Value) -> Option<(Instruction, PromotableAlloca)> {
        let load = value.as_opcode(Opcode::Load)?;
        let local = load.operand(0).as_opcode(Opcode::Alloca)?;
        Some((load, self.analyze_alloca(local)?))
    }

    fn analyze_alloca(&self, local: Instruction) -> Option<PromotableAlloca> {
        *self.0.borrow_mut().entry(local).or_insert_with(|| {
            let mut stores = Vec::new();
            (local.operand(0).as_unsigned() == Some(1)).then_some(())?;
            for user in local.users() {
                let user = user.as_instruction()?;
                let value = match user.opcode() {
                    Opcode::Load => user.value(),
                    Opcode::Store if user.operand(0) != local.value() => {
                        stores.push(user);
                        user.operand(0)
                    }
                    _ if as_lifetime_marker(user).is_some() => continue,
                    _ => return None,
                };
                (value.ty() == local.allocated_type() && !user.is_volatile()).then_some(())?;
            }
            Some(PromotableAlloca { single_store: stores.pop().filter(|_| stores.is_empty()) })
        })
    }
}
