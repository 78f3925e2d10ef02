// LLVM's analyses of one function.

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/StackLifetime.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

// Each analysis is computed when it is first asked for.
struct Analyses {
  Function &F;
  FunctionAnalysisManager &Manager;
  std::vector<const AllocaInst *> Locals;
  std::unique_ptr<StackLifetime> Lifetimes;
  std::optional<SCEVExpander> Expander;
  // Removed while scalar evolution is in use, and restored for the code generator.
  std::vector<std::pair<WeakVH, PoisonFlags>> RemovedFlags;
  ScalarEvolution *Evolution = nullptr;

  DominatorTree &dominators() { return Manager.getResult<DominatorTreeAnalysis>(F); }
  LoopInfo &loops() { return Manager.getResult<LoopAnalysis>(F); }
  ScalarEvolution &evolution() {
    if (!Evolution) {
      removePoisonFlags();
      removeProgressGuarantees();
      removeAssumptions();
      Evolution = &Manager.getResult<ScalarEvolutionAnalysis>(F);
    }
    return *Evolution;
  }

  // Ranges are not restored, since the code generator would fold a bounds compare by them.
  void removePoisonFlags() {
    for (Argument &Parameter : F.args())
      Parameter.removeAttr(Attribute::Range);
    SmallVector<PossiblyDisjointInst *> Disjoint;
    for (Instruction &I : instructions(F)) {
      I.setMetadata(LLVMContext::MD_range, nullptr);
      if (auto *Call = dyn_cast<CallBase>(&I)) {
        Call->removeRetAttr(Attribute::Range);
        if (Function *Callee = Call->getCalledFunction())
          Callee->removeRetAttr(Attribute::Range);
      }
      if (auto *Or = dyn_cast<PossiblyDisjointInst>(&I); Or && Or->isDisjoint())
        Disjoint.push_back(Or);
      if (!isa<FPMathOperator>(I) && I.hasPoisonGeneratingFlags()) {
        RemovedFlags.emplace_back(&I, PoisonFlags(&I));
        I.dropPoisonGeneratingFlags();
      }
    }
    // Only a disjoint `or` counts as an addition, so that flag stays wherever it can be proved.
    for (PossiblyDisjointInst *Or : Disjoint)
      Or->setIsDisjoint(
          haveNoCommonBitsSet(Or->getOperand(0), Or->getOperand(1), F.getDataLayout()));
  }

  void removeProgressGuarantees() {
    F.removeFnAttr(Attribute::MustProgress);
    F.removeFnAttr(Attribute::WillReturn);
    for (Loop *L : loops().getLoopsInPreorder())
      if (hasMustProgress(L))
        L->setLoopID(makePostTransformationMetadata(F.getContext(), L->getLoopID(),
                                                    {"llvm.loop.mustprogress"}, {}));
  }

  void removeAssumptions() {
    AssumptionCache &Cache = Manager.getResult<AssumptionAnalysis>(F);
    for (Value *Assumption : SmallVector<Value *>(Cache.assumptions()))
      if (Assumption)
        Cache.unregisterAssumption(cast<AssumeInst>(Assumption));
  }
};

// Mirrors `ScevOperator` in analysis.rs.
enum class ScevOperator { Add, Sub, UDiv, URem, UMax, UMin, SMax, SMin };

static const SCEV *nullIfUnknown(const SCEV *Expression) {
  return isa<SCEVCouldNotCompute>(Expression) ? nullptr : Expression;
}

extern "C" {

Analyses *prustsan_create_analyses(ModuleAnalysisManager *Outer, Function *F) {
  auto &Manager =
      Outer->getResult<FunctionAnalysisManagerModuleProxy>(*F->getParent()).getManager();
  Manager.clear(*F, F->getName());
  return new Analyses{*F, Manager, {}, {}, {}, {}};
}

void prustsan_delete_analyses(Analyses *A) {
  A->Expander.reset();
  A->Manager.clear(A->F, A->F.getName());
  for (auto &[Handle, Flags] : A->RemovedFlags)
    if (Handle)
      Flags.apply(cast<Instruction>(Handle));
  delete A;
}

bool prustsan_is_library_function(Function *F, ModuleAnalysisManager *Outer) {
  auto &Manager =
      Outer->getResult<FunctionAnalysisManagerModuleProxy>(*F->getParent()).getManager();
  LibFunc Identifier;
  return Manager.getResult<TargetLibraryAnalysis>(*F).getLibFunc(*F, Identifier);
}

Function *prustsan_clone_function(Function *F) {
  ValueToValueMapTy Map;
  Function *Clone = CloneFunction(F, Map);
  Clone->setLinkage(GlobalValue::InternalLinkage);
  Clone->setComdat(nullptr);
  return Clone;
}

BasicBlock *prustsan_immediate_dominator(Analyses *A, BasicBlock *Block) {
  auto *Node = A->dominators().getNode(Block);
  auto *Parent = Node ? Node->getIDom() : nullptr;
  return Parent ? Parent->getBlock() : nullptr;
}

bool prustsan_dominates(Analyses *A, Instruction *First, Instruction *Second) {
  return First->getParent() && Second->getParent() && A->dominators().dominates(First, Second);
}

bool prustsan_block_dominates(Analyses *A, BasicBlock *First, BasicBlock *Second) {
  return A->dominators().dominates(First, Second);
}

void prustsan_track_lifetimes(Analyses *A, const AllocaInst **Locals, size_t Count) {
  A->Locals.assign(Locals, Locals + Count);
  A->Lifetimes =
      std::make_unique<StackLifetime>(A->F, A->Locals, StackLifetime::LivenessType::Must);
  A->Lifetimes->run();
}

bool prustsan_is_alive(Analyses *A, AllocaInst *Local, Instruction *At) {
  return !A->Lifetimes->isReachable(At) || A->Lifetimes->isAliveAfter(Local, At);
}

Loop *prustsan_loop_of(Analyses *A, BasicBlock *Block) { return A->loops().getLoopFor(Block); }

size_t prustsan_count_loops(Analyses *A) { return A->loops().getLoopsInPreorder().size(); }

Loop *prustsan_parent_loop(Loop *L) { return L->getParentLoop(); }

BasicBlock *const *prustsan_loop_blocks(Loop *L, size_t *Count) {
  *Count = L->getNumBlocks();
  return L->getBlocks().data();
}

BasicBlock *prustsan_loop_header(Loop *L) { return L->getHeader(); }

BasicBlock *prustsan_loop_latch(Loop *L) { return L->getLoopLatch(); }

bool prustsan_can_clone_loop(Loop *L) { return L->isSafeToClone(); }

unsigned prustsan_scev_bit_width(Analyses *A, const SCEV *Expression) {
  return A->evolution().getTypeSizeInBits(Expression->getType());
}

const SCEV *prustsan_get_scev(Analyses *A, Value *V) { return A->evolution().getSCEV(V); }

const SCEV *prustsan_get_integer_scev(Analyses *A, Value *V) {
  const SCEV *Expression = A->evolution().getSCEV(V);
  if (!V->getType()->isPointerTy())
    return Expression;
  return nullIfUnknown(
      A->evolution().getPtrToIntExpr(Expression, Type::getInt64Ty(V->getContext())));
}

const SCEV *prustsan_subtract_scevs(Analyses *A, const SCEV *Left, const SCEV *Right) {
  if (prustsan_scev_bit_width(A, Left) != prustsan_scev_bit_width(A, Right))
    return nullptr;
  return nullIfUnknown(A->evolution().getMinusSCEV(Left, Right));
}

void prustsan_signed_range(Analyses *A, const SCEV *Expression, int64_t *Minimum,
                           int64_t *Maximum) {
  ConstantRange Range = A->evolution().getSignedRange(Expression).sextOrTrunc(64);
  *Minimum = Range.getSignedMin().getSExtValue();
  *Maximum = Range.getSignedMax().getSExtValue();
}

const Loop *prustsan_recurrence(const SCEV *Expression, const SCEV **Start, const SCEV **Step) {
  auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Expression);
  if (!Recurrence || !Recurrence->isAffine())
    return nullptr;
  *Start = Recurrence->getOperand(0);
  *Step = Recurrence->getOperand(1);
  return Recurrence->getLoop();
}

const SCEV *prustsan_exit_count(Analyses *A, Loop *L, BasicBlock *Exiting) {
  const SCEV *Count = nullIfUnknown(A->evolution().getExitCount(L, Exiting));
  return Count && A->evolution().getTypeSizeInBits(Count->getType()) <= 64 ? Count : nullptr;
}

const SCEV *prustsan_get_constant_scev(Analyses *A, unsigned Bits, uint64_t Number) {
  return A->evolution().getConstant(APInt(64, Number).zextOrTrunc(Bits));
}

const SCEV *prustsan_combine_scevs(Analyses *A, ScevOperator Operator, const SCEV *Left,
                                   const SCEV *Right) {
  ScalarEvolution &Evolution = A->evolution();
  switch (Operator) {
  case ScevOperator::Add:
    return Evolution.getAddExpr(Left, Right);
  case ScevOperator::Sub:
    return Evolution.getMinusSCEV(Left, Right);
  case ScevOperator::UDiv:
    return Evolution.getUDivExpr(Left, Right);
  case ScevOperator::URem:
    return Evolution.getURemExpr(Left, Right);
  case ScevOperator::UMax:
    return Evolution.getUMaxExpr(Left, Right);
  case ScevOperator::UMin:
    return Evolution.getUMinExpr(Left, Right);
  case ScevOperator::SMax:
    return Evolution.getSMaxExpr(Left, Right);
  case ScevOperator::SMin:
    return Evolution.getSMinExpr(Left, Right);
  }
  llvm_unreachable("unknown ScevOperator");
}

static SCEVExpander &expander(Analyses *A) {
  if (!A->Expander)
#if LLVM_VERSION_MAJOR >= 22
    A->Expander.emplace(A->evolution(), "range");
#else
    A->Expander.emplace(A->evolution(), A->F.getDataLayout(), "range");
#endif
  return *A->Expander;
}

bool prustsan_is_invariant(Analyses *A, const SCEV *Expression, Loop *L) {
  ScalarEvolution &Evolution = A->evolution();
  return Evolution.isLoopInvariant(Expression, L) &&
         Evolution.properlyDominates(Expression, L->getHeader()) &&
         expander(A).isSafeToExpand(Expression);
}

Value *prustsan_expand(Analyses *A, const SCEV *Expression, Instruction *Before) {
  return expander(A).expandCodeFor(Expression, Expression->getType(), Before);
}

BasicBlock *prustsan_make_preheader(Analyses *A, Loop *L) {
  if (BasicBlock *Preheader = L->getLoopPreheader())
    return Preheader;
  return InsertPreheaderForLoop(L, &A->dominators(), &A->loops(), nullptr, false);
}

void prustsan_form_lcssa(Analyses *A, Loop *L) {
  formDedicatedExitBlocks(L, &A->dominators(), &A->loops(), nullptr, false);
  formLCSSARecursively(*L, A->dominators(), &A->loops(), A->Evolution);
}

// The blocks' values may be used elsewhere only by their successors' phis.
BasicBlock *prustsan_clone_blocks(BasicBlock **Blocks, size_t Count) {
  ValueToValueMapTy Map;
  SmallVector<BasicBlock *> Copies;
  for (BasicBlock *Block : ArrayRef(Blocks, Count))
    Map[Block] = Copies.emplace_back(CloneBasicBlock(Block, Map, "", Block->getParent()));
  remapInstructionsInBlocks(Copies, Map);
  for (auto [Block, Copy] : zip(ArrayRef(Blocks, Count), Copies))
    for (BasicBlock *Exit : successors(Block))
      if (!Map.count(Exit))
        for (PHINode &Phi : Exit->phis()) {
          Value *Incoming = Phi.getIncomingValueForBlock(Block), *Copied = Map.lookup(Incoming);
          Phi.addIncoming(Copied ? Copied : Incoming, Copy);
        }
  return Copies.front();
}
}
