// Places the passes in LLVM's pipelines, and takes the stock sanitizers' passes out.

#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Instrumentation/AddressSanitizer.h"
#include "llvm/Transforms/Instrumentation/HWAddressSanitizer.h"

using namespace llvm;

// What -fsanitize= asked for. Mirrors `StockOptions` in options.rs.
struct StockOptions {
  bool Address, Hwaddress, Thread, Kernel, Recover, NoUseAfterScope, NoUseAfterReturn, PassNamed;
};

extern "C" void prustsan_run(const char *Name, const StockOptions *, bool Optimize, Module *,
                             ModuleAnalysisManager *);

namespace {

struct Prustsan : PassInfoMixin<Prustsan> {
  std::string Name;
  std::shared_ptr<StockOptions> Requested;
  bool Optimize;

  Prustsan(StringRef Name, std::shared_ptr<StockOptions> Requested, bool Optimize)
      : Name(Name), Requested(std::move(Requested)), Optimize(Optimize) {}
  static bool isRequired() { return true; }
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Analyses) {
    prustsan_run(Name.c_str(), Requested.get(), Optimize, &M, &Analyses);
    return PreservedAnalyses::none();
  }
};

struct Pipeline : ModulePassManager {
  using Pass = PassConceptT;
  static auto &passes(ModulePassManager &Manager) { return Manager.*&Pipeline::Passes; }
};

// Both stock passes are standard-layout classes whose first member is their options.
template <typename Options, typename Pass> const Options &getOptions(Pipeline::Pass &Erased) {
  static_assert(std::is_standard_layout_v<Pass>);
  using Model = detail::PassModel<Module, Pass, ModuleAnalysisManager>;
  return reinterpret_cast<const Options &>(static_cast<Model &>(Erased).Pass);
}

// Records the options of a stock sanitizer's pass. Returns false for any other pass.
bool recordStockPass(Pipeline::Pass &Pass, StockOptions &Requested) {
  if (Pass.name() == "AddressSanitizerPass") {
    auto &Options = getOptions<AddressSanitizerOptions, AddressSanitizerPass>(Pass);
    Requested.Kernel = Options.CompileKernel;
    Requested.Recover = Options.Recover;
    Requested.NoUseAfterScope = !Options.UseAfterScope;
    Requested.NoUseAfterReturn = Options.UseAfterReturn == AsanDetectStackUseAfterReturnMode::Never;
    return Requested.Address = true;
  }
  if (Pass.name() == "HWAddressSanitizerPass") {
    auto &Options = getOptions<HWAddressSanitizerOptions, HWAddressSanitizerPass>(Pass);
    Requested.Kernel = Options.CompileKernel;
    Requested.Recover = Options.Recover;
    return Requested.Hwaddress = true;
  }
  std::string Text;
  raw_string_ostream Stream(Text);
  Pass.printPipeline(Stream, [](StringRef Name) { return Name; });
  if (Text == "ModuleThreadSanitizerPass" || Text == "function(ThreadSanitizerPass)")
    return Requested.Thread = true;
  return false;
}

// LLVM 23 has no data symbol for `O0`. Importing one would keep the plugin from loading there, and
// so from reporting the version mismatch.
bool isOptimizing(OptimizationLevel Level) {
#if LLVM_VERSION_MAJOR >= 23
  return Level != OptimizationLevel::O0;
#else
  return Level.getSpeedupLevel() != 0;
#endif
}

} // namespace

extern "C" void prustsan_register_passes(PassBuilder &Builder) {
  auto Requested = std::make_shared<StockOptions>();
  auto Finish = [Requested](ModulePassManager &Manager, OptimizationLevel Level, auto...) {
    erase_if(Pipeline::passes(Manager),
             [&](auto &Pass) { return recordStockPass(*Pass, *Requested); });
    Manager.addPass(Prustsan("prustsan-finish", Requested, isOptimizing(Level)));
  };
  // Clang registers its callbacks after a plugin's. Registering this late puts ours behind them,
  // so that fuzzer coverage does not count our checks as edges.
  Builder.registerPipelineStartEPCallback(
      [&Builder, Requested, Finish, Registered = false](ModulePassManager &Manager,
                                                        OptimizationLevel Level) mutable {
        Manager.addPass(Prustsan("prustsan-prepare", Requested, isOptimizing(Level)));
        if (!std::exchange(Registered, true))
          Builder.registerOptimizerLastEPCallback(Finish);
      });
  Builder.registerPipelineParsingCallback(
      [Requested](StringRef Name, ModulePassManager &Manager, auto) {
        if (!Name.starts_with("prustsan-"))
          return false;
        Manager.addPass(Prustsan(Name, Requested, true));
        Requested->PassNamed = true;
        return true;
      });
}
