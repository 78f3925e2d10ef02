//! How instrumented code refers to a runtime, and what every mode does to a function it changes.

use prustsan_abi::{Mode, entry, reject_mode_symbol};

use crate::access::MemIntrinsic;
use crate::llvm::IntPredicate::EQ;
use crate::llvm::{Builder, Call, Function, Instruction, Likelihood, Linkage, Module, Type, Value};
use crate::target;

/// Lower than any constructor priority that a program can specify.
const START_PRIORITY: i32 = 1;
/// For constructors that need the runtime.
pub const AFTER_START_PRIORITY: i32 = 2;

/// The prefixes of the sanitizers' public interfaces, which a runtime in the executable defines.
const INTERFACES: [&str; 6] =
    ["__asan_", "__hwasan_", "__lsan_", "__sanitizer_", "__tsan_", "__ubsan_"];

/// Calls that the code generator may turn into loads and stores, which no interceptor would see.
const EXPANDED_LATE: [&str; 9] =
    ["bcmp", "memchr", "memcmp", "mempcpy", "stpcpy", "strcmp", "strcpy", "strlen", "strnlen"];

impl Builder {
    /// Declares a function of the runtime that takes `arguments`. It is weak, so that a library links
    /// without it, and bound at load time, so that no call enters the dynamic linker.
    fn declare_runtime_function(&self, result: Type, name: &str, arguments: &[Value]) -> Function {
        self.module.get_function(name).unwrap_or_else(|| {
            let parameters: Vec<Type> = arguments.iter().map(|argument| argument.ty()).collect();
            let function =
                self.module.add_function(name, result, &parameters, Linkage::ExternalWeak);
            function.add_attribute("nonlazybind");
            function.add_attribute("nounwind");
            function
        })
    }

    /// Calls a function of the runtime in the target's convention that preserves most registers.
    pub(super) fn call_preserving(&self, name: &str, arguments: &[Value]) {
        let function = self.declare_runtime_function(self.module.void_type(), name, arguments);
        function.set_convention(target::get_target(self.module).parameters().preserving_convention);
        self.call_runtime(name, arguments);
    }

    /// Calls a function of the runtime that returns nothing.
    pub(super) fn call_runtime(&self, name: &str, arguments: &[Value]) {
        self.call_runtime_for(self.module.void_type(), name, arguments);
    }

    pub(super) fn call_runtime_for(&self, result: Type, name: &str, arguments: &[Value]) -> Value {
        let function = self.declare_runtime_function(result, name, arguments);
        // Merged calls would lose the line that a report names.
        self.build_call(function, arguments).add_attribute("nomerge").value()
    }

    /// Calls a function of the runtime that preserves every register.
    pub(super) fn call_cold(&self, result: Type, name: &str, arguments: &[Value]) -> Value {
        target::get_target(self.module).build_cold_call(self, result, name, arguments).value()
    }
}

/// Replaces `call` with one to the runtime, which checks both ranges and does the operation.
pub fn replace_mem_intrinsic(module: Module, call: Call, kind: MemIntrinsic) {
    let (builder, source) = (Builder::before(module, *call), call.operand(1));
    let (name, source) = match kind {
        MemIntrinsic::Copy => (entry::MEMCPY, source),
        MemIntrinsic::Move => (entry::MEMMOVE, source),
        MemIntrinsic::Set => (entry::MEMSET, builder.build_resize(source, 32)),
    };
    let size = builder.build_resize(call.operand(2), 64);
    builder.call_runtime_for(module.ptr_type(), name, &[call.operand(0), source, size]);
    call.erase();
}

/// The address of an initial-exec thread-local variable of the runtime.
pub fn build_thread_local_address(builder: &Builder, name: &str, ty: Type) -> Value {
    let variable = builder.module.get_variable(name).unwrap_or_else(|| {
        let variable = builder.module.add_variable(name, ty, Linkage::ExternalWeak);
        variable.make_initial_exec();
        variable
    });
    builder.build_intrinsic("llvm.threadlocal.address", &[variable.ty()], &[variable.value()])
}

/// Adds an empty `void ()` function, and returns it with a builder before its return.
pub fn add_procedure(module: Module, name: &str) -> (Function, Builder) {
    let function = module.add_function(name, module.void_type(), &[], Linkage::Internal);
    function.add_attribute("nounwind");
    function.add_attribute("disable_sanitizer_instrumentation");
    let builder = Builder::at_end(module, function.append_block());
    builder.position_before(builder.build_return());
    (function, builder)
}

/// The definitions that a mode may change.
pub fn find_instrumentable_functions(module: Module) -> Vec<Function> {
    let is_instrumentable = |function: &Function| {
        !function.is_declaration()
            && function.linkage() != Linkage::AvailableExternally
            && !function.has_attribute("naked")
            && !function.has_attribute("disable_sanitizer_instrumentation")
    };
    module.functions().filter(is_instrumentable).collect()
}

/// Prepares `function` for calls to the runtime, which walks frame pointers and accesses memory.
pub fn prepare_function(module: Module, function: Function) {
    if function.attribute_value("frame-pointer").as_deref() != Some("all") {
        function.set_attribute("frame-pointer", "non-leaf");
    }
    // Link-time optimization would rely on these attributes, which instrumentation invalidates.
    function.remove_attribute("memory");
    function.remove_attribute("speculatable");
    function.remove_attribute("writeonly");
    for call in function.calls() {
        let is_expanded = |callee: Function| EXPANDED_LATE.contains(&callee.name().as_str());
        if call.callee().is_some_and(|callee| callee.is_declaration() && is_expanded(callee)) {
            call.add_attribute("nobuiltin");
        }
        // Coroutine libraries write `setjmp` in assembly. That works only until checks add register
        // spills, whose slots the code generator would reuse before the second return.
        if target::names_stack_pointer(module, call) {
            call.add_attribute("returns_twice");
        }
    }
}

/// Starts the runtime before `instruction`, or stops with a message if there is none.
pub fn start_runtime_before(module: Module, mode: Mode, instruction: Instruction) {
    let builder = Builder::before(module, instruction);
    // Calls `name`, and moves into a block that runs first if it is undefined.
    let call_or_else = |name: &str, arguments: &[Value]| {
        let function = builder.declare_runtime_function(module.void_type(), name, arguments);
        let call = *builder.build_call(function, arguments);
        builder.position_before(call);
        let is_missing = builder.build_icmp(EQ, function.value(), module.const_null());
        builder.begin_if(is_missing, Likelihood::Rare, call);
    };
    call_or_else(mode.start_symbol(), &[]);
    call_or_else(reject_mode_symbol!(), &[module.add_string(mode.sanitizers()).value()]);
    exit_with_message(&builder, &format_missing_runtime_message(mode));
}

/// Makes the module start the runtime when it is loaded, or stop with a message if there is none.
pub fn require_runtime(module: Module, mode: Mode) {
    let (constructor, _) = add_procedure(module, &format!("{}.call", mode.start_symbol()));
    start_runtime_before(module, mode, constructor.entry_block().terminator());
    constructor.make_link_once(module);
    constructor.add_to_structors(START_PRIORITY, false);
    weaken_interface_references(module);
}

fn format_missing_runtime_message(mode: Mode) -> String {
    let mode = mode.sanitizers();
    format!(
        "prustsan: this code was built for {mode} mode, but the program has no runtime for it, or \
         one of another version. Link the program with `prustsan-cc -fsanitize={mode}`, \
         or start it with `prustsan run --mode {mode} --`.\n"
    )
}

/// Uses system calls, since the module may have its own `write` or `_exit`.
fn exit_with_message(builder: &Builder, message: &str) {
    let module = builder.module;
    let text = builder.build_address(module.add_string(message).value());
    let (stderr, length) = (module.const_i64(2), module.const_i64(message.len() as u64));
    let target = target::get_target(module);
    target.build_system_call(
        builder,
        target.parameters().write_system_call,
        [stderr, text, length],
    );
    let status = [module.const_i64(1); 3];
    target.build_system_call(builder, target.parameters().exit_group_system_call, status);
}

pub fn may_be_library(module: Module) -> bool {
    module.has_flag("PIC Level") && !module.has_flag("PIE Level")
}

/// Lets a library that calls a sanitizer's interface link under `--no-undefined`.
fn weaken_interface_references(module: Module) {
    if !may_be_library(module) {
        return;
    }
    let functions = module.functions().map(|function| *function);
    for symbol in functions.chain(module.variables().map(|variable| *variable)) {
        let name = symbol.name();
        if symbol.is_declaration() && INTERFACES.iter().any(|prefix| name.starts_with(prefix)) {
            symbol.set_linkage(Linkage::ExternalWeak);
        }
    }
}
