// Passes and pipelines that Rust describes, and upstream's two tool mains.
// `src/glue.rs` declares these functions for Rust.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/MemoryBuffer.h"

#include <deque>

using namespace mlir;

struct FloeOption {
  MlirStringRef name, initial, help;
};

/// Everything that this points to lives as long as the process.
struct FloePass {
  MlirStringRef name, summary, anchor;
  const FloeOption *options;
  size_t optionCount;
  MlirDialectRegistry dialects;
  const void *pass;
  bool (*run)(const void *pass, MlirOperation, const MlirStringRef *values,
              void *running);
};

/// The strings live as long as the process.
struct FloeOptRequest {
  MlirStringRef input, output, splitMarker;
  bool readsInput, expectsDiagnostics;
};

namespace {

class RustPass : public Pass {
public:
  RustPass(TypeID id, const FloePass &description)
      : Pass(id, unwrap(description.anchor)), description(description) {
    for (const FloeOption &option :
         ArrayRef(description.options, description.optionCount))
      options.emplace_back(*this, unwrap(option.name),
                           llvm::cl::desc(unwrap(option.help)),
                           llvm::cl::ValueOptional,
                           llvm::cl::init(unwrap(option.initial).str()));
  }

  StringRef getName() const override { return unwrap(description.name); }
  StringRef getArgument() const override { return unwrap(description.name); }
  StringRef getDescription() const override {
    return unwrap(description.summary);
  }

  /// A pass may build ops of any dialect, and none can be loaded while it runs.
  void getDependentDialects(DialectRegistry &registry) const override {
    unwrap(description.dialects)->appendTo(registry);
  }

  LogicalResult runNested(StringRef passes) {
    Operation *op = getOperation();
    OpPassManager nested(op->getName());
    std::string error;
    llvm::raw_string_ostream errors(error);
    if (failed(parsePassPipeline(passes, nested, errors)))
      return emitError(op->getLoc()) << "cannot parse the pipeline: " << error;
    return runPipeline(nested, op);
  }

private:
  bool canScheduleOn(RegisteredOperationName op) const override {
    return op.getStringRef() == unwrap(description.anchor);
  }

  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<RustPass>(getTypeID(), description);
  }

  void runOnOperation() override {
    SmallVector<MlirStringRef> values;
    for (const Option<std::string> &option : options)
      values.push_back(wrap(StringRef(option.getValue())));
    if (!description.run(description.pass, wrap(getOperation()), values.data(),
                         this))
      signalPassFailure();
  }

  FloePass description;
  /// An option registers its own address, so it must never move.
  std::deque<Option<std::string>> options;
};

} // namespace

extern "C" {

void floeRegisterPass(const FloePass *description) {
  static TypeIDAllocator ids;
  registerPass([id = ids.allocate(), description = *description] {
    return std::make_unique<RustPass>(id, description);
  });
}

bool floeRunNested(void *running, MlirStringRef passes) {
  return succeeded(static_cast<RustPass *>(running)->runNested(unwrap(passes)));
}

void floeRegisterPipeline(MlirStringRef name, MlirStringRef summary,
                          MlirStringRef passes) {
  auto build = [text = unwrap(passes).str()](
                   OpPassManager &manager, StringRef options,
                   function_ref<LogicalResult(const Twine &)> fail) {
    if (!options.empty())
      return fail("this pipeline takes no options");
    std::string error;
    llvm::raw_string_ostream errors(error);
    if (failed(parsePassPipeline(text, manager, errors)))
      return fail(error);
    return success();
  };
  registerPassPipeline(
      unwrap(name), unwrap(summary), build,
      [](function_ref<void(const detail::PassOptions &)> describe) {
        describe(detail::PassOptions());
      });
}

FloeOptRequest floeOptParseArguments(int argc, char **argv, MlirStringRef title,
                                     MlirDialectRegistry registry) {
  static auto files =
      registerAndParseCLIOptions(argc, argv, unwrap(title), *unwrap(registry));
  static MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  return {wrap(StringRef(files.first)), wrap(StringRef(files.second)),
          wrap(config.inputSplitMarker()),
          !config.shouldShowDialects() && !config.shouldListPasses(),
          config.shouldVerifyDiagnostics()};
}

bool floeOptRun(MlirDialectRegistry registry, MlirStringRef text,
                MlirStringRef name, bool verifyInput, MlirStringCallback write,
                void *data) {
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  config.verifyOnParsing(verifyInput && config.shouldVerifyOnParsing());
  detail::CallbackOstream out(write, data);
  return succeeded(MlirOptMain(
      out, llvm::MemoryBuffer::getMemBufferCopy(unwrap(text), unwrap(name)),
      *unwrap(registry), config));
}

bool floeLanguageServerMain(int argc, char **argv,
                            MlirDialectRegistry registry) {
  return succeeded(MlirLspServerMain(argc, argv, *unwrap(registry)));
}
}
