// Moving locals and globals, with their debug information.

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

// The records that give a variable's address as this local.
static SmallVector<DbgVariableRecord *> findAddressRecords(Instruction *Local) {
  SmallVector<DbgVariableRecord *> Records(at::getDVRAssignmentMarkers(Local));
  append_range(Records, findDVRDeclares(Local));
  return Records;
}

// Mirrors `VariableMetadata` in global.rs.
struct VariableMetadata {
  bool NoAddress, NoHWAddress, IsDynInit;
};

extern "C" {

void prustsan_detach(User *Erased);

const char *prustsan_source_variable(Value *Object, size_t *Length, unsigned *Line) {
  const DIVariable *Variable = nullptr;
  if (auto *Global = dyn_cast<GlobalVariable>(Object)) {
    SmallVector<DIGlobalVariableExpression *> Expressions;
    Global->getDebugInfo(Expressions);
    Variable = Expressions.empty() ? nullptr : Expressions.front()->getVariable();
  } else if (auto *Local = dyn_cast<AllocaInst>(Object)) {
    auto Records = findAddressRecords(Local);
    Variable = Records.empty() ? nullptr : Records.front()->getVariable();
  }
  if (!Variable)
    return nullptr;
  *Length = Variable->getName().size();
  *Line = Variable->getLine();
  return Variable->getName().data();
}

// From now on the local is at an offset from the pointer that Anchor holds.
void prustsan_relocate_debug_info(Instruction *Local, Instruction *Anchor, int64_t Offset) {
  for (DbgVariableRecord *Record : findAddressRecords(Local)) {
    auto *Moved = DIExpression::prepend(Record->getExpression(), DIExpression::DerefBefore, Offset);
    auto *Declare = DbgVariableRecord::createDVRDeclare(Anchor, Record->getVariable(), Moved,
                                                        Record->getDebugLoc());
    Anchor->getParent()->insertDbgRecordAfter(Declare, Anchor);
    Record->eraseFromParent();
  }
  // Assignment tracking follows allocas only.
  SmallVector<DbgVariableRecord *> Assignments;
#if LLVM_VERSION_MAJOR >= 22
  findDbgUsers(Local, Assignments);
#else
  SmallVector<DbgVariableIntrinsic *> Intrinsics;
  findDbgUsers(Intrinsics, Local, &Assignments);
#endif
  for (DbgVariableRecord *Record : Assignments)
    if (Record->isDbgAssign() && Record->getAddress() == Local)
      Record->eraseFromParent();
}

bool prustsan_is_ordinary_alloca(Instruction *I) {
  auto *Local = dyn_cast<AllocaInst>(I);
  return Local && !Local->isSwiftError() && !Local->isUsedWithInAlloca() &&
         !Local->getAddressSpace() && !Local->getAllocatedType()->isScalableTy();
}

VariableMetadata prustsan_variable_metadata(GlobalVariable *Global) {
  if (!Global->hasSanitizerMetadata())
    return {};
  auto Flags = Global->getSanitizerMetadata();
  return {bool(Flags.NoAddress), bool(Flags.NoHWAddress), bool(Flags.IsDynInit)};
}

bool prustsan_has_layout_constraints(GlobalVariable *Global) {
  return Global->hasImplicitSection() || Global->hasMetadata(LLVMContext::MD_type) ||
         Global->hasMetadata(LLVMContext::MD_associated);
}

bool prustsan_is_dso_local(GlobalValue *Global) { return Global->isDSOLocal(); }

bool prustsan_is_interposable(GlobalValue *Global) { return Global->isInterposable(); }

void prustsan_copy_binding(GlobalValue *To, GlobalValue *From) {
  To->setLinkage(From->getLinkage());
  To->setVisibility(From->getVisibility());
  To->setDSOLocal(From->isDSOLocal());
}

// Makes the variable an alias for Aliasee, which is at Offset in Container.
void prustsan_move_variable(GlobalVariable *Old, GlobalVariable *Container, Constant *Aliasee,
                            unsigned Offset) {
  auto *Alias =
      GlobalAlias::create(Old->getValueType(), 0, Old->getLinkage(), "", Aliasee, Old->getParent());
  prustsan_copy_binding(Alias, Old);
  Container->setSection(Old->getSection());
  Container->setComdat(Old->getComdat());
  Container->setExternallyInitialized(Old->isExternallyInitialized());
  Container->setAttributes(Old->getAttributes());
  if (auto Model = Old->getCodeModel())
    Container->setCodeModel(*Model);
  Container->copyMetadata(Old, Offset);
  Alias->takeName(Old);
  Old->replaceAllUsesWith(Alias);
  prustsan_detach(Old);
}

// The linker keeps Dependent exactly if it keeps Owner.
void prustsan_associate(GlobalVariable *Dependent, GlobalObject *Owner) {
  Dependent->setComdat(Owner->getComdat());
  Dependent->setMetadata(LLVMContext::MD_associated,
                         MDNode::get(Owner->getContext(), ValueAsMetadata::get(Owner)));
}
}
