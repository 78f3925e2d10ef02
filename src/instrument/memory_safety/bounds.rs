//! Compares accesses with the bounds of objects whose size is known.

use super::Emitter;
use crate::access::ByteRange;
use crate::llvm::IntPredicate::{EQ, NE, UGE, UGT, ULT};
use crate::llvm::{Builder, Instruction, Likelihood, Value};
use crate::plan::objects::{Kind, Object};
use prustsan_abi::entry;

impl Emitter {
    fn build_object_size(self, builder: &Builder, object: &Object) -> Value {
        let [element, count] = object.size.map(|it| builder.build_resize(it, 64));
        builder.build_mul(element, count)
    }

    /// An `i1`: whether any of the `size` bytes at `pointer` is outside `object`.
    pub(super) fn build_is_out_of_bounds(
        self,
        builder: &Builder,
        object: &Object,
        pointer: Value,
        size: Value,
    ) -> Value {
        let limit = self.build_object_size(builder, object);
        let offset = builder.build_distance(pointer, object.start);
        if size.as_unsigned() == Some(1) {
            return builder.build_icmp(UGE, offset, limit);
        }
        let is_too_long = builder.build_icmp(UGT, size, limit);
        let is_too_far = builder.build_icmp(UGT, offset, builder.build_sub(limit, size));
        let is_nonempty = builder.build_icmp(NE, size, 0);
        builder.build_and(builder.build_or(is_too_long, is_too_far), is_nonempty)
    }

    /// Reports the access, before `next`, if it leaves the object.
    pub(super) fn check_bounds(
        self,
        builder: &Builder,
        object: &Object,
        range: ByteRange,
        is_write: bool,
        next: Instruction,
    ) {
        let leaves = self.build_is_out_of_bounds(builder, object, range.pointer, range.size);
        if leaves.as_unsigned() != Some(0) {
            let end = builder.begin_if(leaves, Likelihood::Rare, next);
            self.report_out_of_bounds(builder, object, range, is_write, end);
        }
    }

    /// Fills a cold block, whose last instruction is `end`, with the report. A replaced allocator
    /// may keep a header or trailer beside a heap object, and a program may rebase a pointer after
    /// `realloc`, so the runtime is queried for those first.
    pub(super) fn report_out_of_bounds(
        self,
        builder: &Builder,
        object: &Object,
        ByteRange { pointer, size, .. }: ByteRange,
        is_write: bool,
        mut end: Instruction,
    ) {
        if object.kind == Kind::Heap {
            let last = builder.build_ptr_add(pointer, builder.build_sub(size, 1));
            let is_underflow = builder.build_icmp(ULT, pointer, object.start);
            let outermost = builder.build_select(is_underflow, pointer, last);
            let (result, arguments) = (self.module.int_type(64), [object.start, outermost]);
            let is_valid = builder.call_cold(result, entry::IS_EXEMPT_FROM_BOUNDS, &arguments);
            let is_invalid = builder.build_icmp(EQ, is_valid, 0);
            end = builder.begin_if(is_invalid, Likelihood::Rare, end);
        }
        let name = match object.kind {
            Kind::Local(local) => self.module.add_string(&local.source_variable().0).value(),
            Kind::Parameter => self.module.add_string(&object.start.name()).value(),
            Kind::Global(_) | Kind::Heap => self.module.const_null(),
        };
        let access = self.encode_access(builder, size, is_write);
        let arguments =
            [pointer, access, object.start, self.build_object_size(builder, object), name];
        builder.call_runtime(entry::OUT_OF_BOUNDS, &arguments);
        if !self.settings.recover {
            builder.build_unreachable();
            end.erase();
        }
    }
}
