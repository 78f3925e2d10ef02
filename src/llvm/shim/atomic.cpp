// What the C API lacks for rewriting atomics and the objects that they are in.

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/LowerAtomic.h"

using namespace llvm;

// Mirrors `KnownBits` in atomic.rs.
struct AddressBits {
  uint64_t Zeros, Ones;
};

extern "C" {

void prustsan_detach(User *Erased);

Value *prustsan_atomic_result(AtomicRMWInst *Atomic, IRBuilder<> *Builder, Value *Old,
                              Value *Operand) {
  Builder->setIsFPConstrained(Atomic->getFunction()->hasFnAttribute(Attribute::StrictFP));
  return buildAtomicRMWValue(Atomic->getOperation(), *Builder, Old, Operand);
}

void prustsan_copy_sync_scope(Instruction *From, Instruction *To) {
  SyncScope::ID Scope = getAtomicSyncScopeID(From).value_or(SyncScope::System);
  if (auto *Load = dyn_cast<LoadInst>(To))
    Load->setSyncScopeID(Scope);
  else if (auto *Update = dyn_cast<AtomicRMWInst>(To))
    Update->setSyncScopeID(Scope);
  else
    cast<AtomicCmpXchgInst>(To)->setSyncScopeID(Scope);
}

void prustsan_copy_metadata(Instruction *From, Instruction *To) {
  To->copyMetadata(*From);
  for (unsigned Kind :
       {LLVMContext::MD_tbaa, LLVMContext::MD_tbaa_struct, LLVMContext::MD_alias_scope,
        LLVMContext::MD_noalias, LLVMContext::MD_access_group})
    To->setMetadata(Kind, nullptr);
}

void prustsan_drop_unreachable_blocks(Function *F) { EliminateUnreachableBlocks(*F); }

void prustsan_known_address_bits(Function *F, Instruction **Atomics, size_t Count,
                                 AddressBits *Results) {
  AssumptionCache Assumptions(*F);
  DominatorTree Dominators(*F);
  for (Instruction *Atomic : ArrayRef(Atomics, Count)) {
    SimplifyQuery Query(F->getDataLayout(), &Dominators, &Assumptions, Atomic);
#if LLVM_VERSION_MAJOR >= 21
    KnownBits Bits = computeKnownBits(Atomic->getOperand(0), Query).anyextOrTrunc(64);
#else
    KnownBits Bits = computeKnownBits(Atomic->getOperand(0), 0, Query).anyextOrTrunc(64);
#endif
    *Results++ = {Bits.Zero.getZExtValue(), Bits.One.getZExtValue()};
  }
}

Value *prustsan_step_modulo(Value *Pointer, Module *M, uint64_t Modulus, uint64_t *Offset) {
  const DataLayout &Layout = M->getDataLayout();
  auto *Step = dyn_cast<GEPOperator>(Pointer);
  if (!Step || Step->getSourceElementType()->isScalableTy())
    return nullptr;
  for (auto At = gep_type_begin(Step); At != gep_type_end(Step); ++At) {
    auto *Index = dyn_cast<ConstantInt>(At.getOperand());
    if (StructType *Structure = At.getStructTypeOrNull())
      *Offset += Layout.getStructLayout(Structure)->getElementOffset(Index->getZExtValue());
    else if (uint64_t Stride = At.getSequentialElementStride(Layout); Index)
      *Offset += Stride * Index->getValue().sextOrTrunc(64).getZExtValue();
    else if (countr_zero(Stride) +
                 computeKnownBits(At.getOperand(), Layout).countMinTrailingZeros() <
             Log2_64(Modulus))
      return nullptr;
  }
  return Step->getPointerOperand();
}

Type *prustsan_index_type(Module *M, Type *Pointer) {
  return M->getDataLayout().getIndexType(Pointer);
}

bool prustsan_can_increase_alignment(GlobalVariable *Variable) {
  return Variable->canIncreaseAlignment();
}

void prustsan_set_allocated_type(AllocaInst *Local, Type *Ty) { Local->setAllocatedType(Ty); }

void prustsan_retype_variable(GlobalVariable *Old, Constant *Initializer) {
  auto *New = new GlobalVariable(*Old->getParent(), Initializer->getType(), Old->isConstant(),
                                 Old->getLinkage(), Initializer, "", Old, Old->getThreadLocalMode(),
                                 Old->getAddressSpace());
  New->copyAttributesFrom(Old);
  New->setComdat(Old->getComdat());
  New->copyMetadata(Old, 0);
  New->takeName(Old);
  Old->replaceAllUsesWith(New);
  prustsan_detach(Old);
}
}
