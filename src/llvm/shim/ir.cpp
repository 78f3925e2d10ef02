// Queries and edits of IR that the C API lacks.

#include "llvm/Analysis/CaptureTracking.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace {

// Clang prints a message of a kind that it does not know as it stands.
struct Message : DiagnosticInfo {
  const char *Text;
  Message(DiagnosticSeverity Severity, const char *Text)
      : DiagnosticInfo(getNextAvailablePluginDiagnosticKind(), Severity), Text(Text) {}
  void print(DiagnosticPrinter &Printer) const override { Printer << Text; }
};

} // namespace

// Erased values stay allocated until the pass ends, so that no Rust handle dangles.
static thread_local std::vector<User *> Detached;

extern "C" {

void prustsan_detach(User *Erased) {
  if (auto *I = dyn_cast<Instruction>(Erased))
    I->removeFromParent();
  else
    cast<GlobalValue>(Erased)->removeFromParent();
  if (auto *Variable = dyn_cast<GlobalVariable>(Erased))
    Variable->setInitializer(nullptr);
  Erased->dropAllReferences();
  Detached.push_back(Erased);
}

void prustsan_delete_detached() {
  for (User *Erased : std::exchange(Detached, {}))
    if (auto *Variable = dyn_cast<GlobalVariable>(Erased))
      delete Variable;
    else if (auto *F = dyn_cast<Function>(Erased))
      delete F;
    else
      Erased->deleteValue();
}

bool prustsan_is_vtable_access(Instruction *Access) {
  MDNode *Tag = Access->getMetadata(LLVMContext::MD_tbaa);
  return Tag && Tag->isTBAAVtableAccess();
}

void prustsan_diagnose(Module *M, Instruction *At, bool IsError, const char *Text) {
  auto Severity = IsError ? DS_Error : DS_Warning;
  if (!At)
    return M->getContext().diagnose(Message(Severity, Text));
  M->getContext().diagnose(
      DiagnosticInfoUnsupported(*At->getFunction(), Text, At->getDebugLoc(), Severity));
}

bool prustsan_has_remarks_enabled(Module *M) {
  LLVMContext &Context = M->getContext();
  return Context.getLLVMRemarkStreamer() ||
         Context.getDiagHandlerPtr()->isPassedOptRemarkEnabled("prustsan");
}

void prustsan_remark(Instruction *At, const char *Name, const char *Text) {
  OptimizationRemark Remark("prustsan", Name, At);
  At->getContext().diagnose(Remark << Text);
}

BasicBlock *prustsan_split_block(Instruction *At, BasicBlock *Parent) {
  return Parent->splitBasicBlock(At);
}

Instruction *prustsan_first_insertion_point(BasicBlock *Block) {
  auto Point = Block->getFirstInsertionPt();
  return Point == Block->end() ? nullptr : &*Point;
}

void prustsan_replace_predecessor(BasicBlock *Block, BasicBlock *Old, BasicBlock *New) {
  Block->replacePhiUsesWith(Old, New);
}

bool prustsan_is_byval(Value *V) { return isa<Argument>(V) && cast<Argument>(V)->hasByValAttr(); }

void prustsan_move_before(Instruction *Moved, BasicBlock *Block, Instruction *Next) {
  Moved->moveBefore(*Block, Next->getIterator());
}

bool prustsan_comes_before(Instruction *First, Instruction *Second) {
  return First->comesBefore(Second);
}

bool prustsan_always_continues(Instruction *I) {
  return I->getParent() && isGuaranteedToTransferExecutionToSuccessor(I);
}

const Value *prustsan_underlying_object(Value *Pointer) { return getUnderlyingObject(Pointer, 0); }

Value *prustsan_strip_constant_offsets(Value *Pointer, Module *M, int64_t *Offset) {
  const DataLayout &Layout = M->getDataLayout();
  APInt Sum(Layout.getIndexTypeSizeInBits(Pointer->getType()), 0);
  while (auto *Step = dyn_cast<GEPOperator>(Pointer)) {
    APInt Next = Sum;
    // Unreachable code may define a pointer by itself.
    if (Step->getPointerOperand() == Step || !Step->accumulateConstantOffset(Layout, Next))
      break;
    Sum = Next;
    Pointer = Step->getPointerOperand();
  }
  *Offset = Sum.getSExtValue();
  return Pointer;
}

// A capture of only the address, as by `noescape` or a comparison, allows no later access.
bool prustsan_may_be_captured(Value *Pointer) {
  if (isa<Constant>(Pointer) || !Pointer->getType()->isPointerTy())
    return true;
#if LLVM_VERSION_MAJOR >= 23
  return capturesAnything(PointerMayBeCaptured(Pointer, CaptureComponents::Provenance).WithRet);
#elif LLVM_VERSION_MAJOR >= 21
  return capturesAnything(PointerMayBeCaptured(Pointer, true, CaptureComponents::Provenance));
#else
  return PointerMayBeCaptured(Pointer, true, true);
#endif
}

Type *prustsan_byval_type(Value *Callable, unsigned Index) {
  if (auto *Call = dyn_cast<CallBase>(Callable))
    return Call->getParamByValType(Index);
  return cast<Function>(Callable)->getParamByValType(Index);
}

uint64_t prustsan_argument_alignment(Value *Callable, unsigned Index) {
  if (auto *Call = dyn_cast<CallBase>(Callable))
    return Call->getParamAlign(Index).valueOrOne().value();
  return cast<Function>(Callable)->getParamAlign(Index).valueOrOne().value();
}

void prustsan_add_to_structors(Function *F, int Priority, bool IsDestructor) {
  Constant *Key = F->hasComdat() ? F : nullptr;
  (IsDestructor ? appendToGlobalDtors : appendToGlobalCtors)(*F->getParent(), F, Priority, Key);
}

void prustsan_add_compiler_used(Module *M, GlobalValue **Globals, size_t Count) {
  appendToCompilerUsed(*M, ArrayRef(Globals, Count));
}

// From the accessed field to the last one of its structure, by type-based alias metadata.
uint64_t prustsan_bytes_to_last_field(Instruction *Access) {
  MDNode *Tag = Access->getMetadata(LLVMContext::MD_tbaa);
  auto *Structure =
      Tag && Tag->getNumOperands() > 2 ? dyn_cast<MDNode>(Tag->getOperand(0)) : nullptr;
  if (!Structure || Structure->getNumOperands() < 3 || !isa<MDString>(Structure->getOperand(0)))
    return 0;
  auto *Last = mdconst::dyn_extract<ConstantInt>(Structure->operands().back());
  auto *Own = mdconst::dyn_extract<ConstantInt>(Tag->getOperand(2));
  return Last && Own ? Last->getValue().usub_sat(Own->getValue()).getLimitedValue() : 0;
}

unsigned prustsan_trailing_zeros(Value *V, Module *M) {
  return computeKnownBits(V, M->getDataLayout()).countMinTrailingZeros();
}

bool prustsan_only_reads_memory(CallBase *Call) { return Call->onlyReadsMemory(); }

// Replaces a new instruction, which nothing uses yet, with a simpler value if there is one.
Value *prustsan_simplify(Value *New) {
  auto *I = dyn_cast<Instruction>(New);
  Value *Simpler = I ? simplifyInstruction(I, I->getModule()->getDataLayout()) : nullptr;
  if (!Simpler)
    return New;
  I->eraseFromParent();
  return Simpler;
}
}
