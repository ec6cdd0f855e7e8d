//! From SPIR-V's four spellings of builtins to neutral calls and plain instructions.

use fusion_core::backend::{self, Record, answer, outside_calls, replace_call, split_axis};
use fusion_core::neutral::{self, Fences, Query};
use fusion_core::opencl::{Atomic, declared_symbol, raise_copies};
use fusion_core::{Axis, Error};
use fusion_llvm::{
    AtomicOrdering, Builder, CallingConvention, Function, Global, Module, Opcode, Type, Value,
};

use crate::arch::{SCOPE_NAMES, SCOPES, SPACES, semantics};
use crate::builtins::{builtin, instruction};
use crate::halves;
use crate::lower::builtin_symbol;
use crate::modes;

/// Removes what SYCL compilers and the SPIR-V reader leave in a module.
pub(crate) fn prepare(module: &Module) -> Result<(), Error> {
    modes::read(module);
    for function in module.definitions() {
        for instruction in function.instructions() {
            modes::drop_decorations(instruction)?;
            let name = instruction.callee().map(Function::name).unwrap_or_default();
            if name.starts_with("__itt_offload_") && instruction.ty().is_void() {
                // A profiling hook. It reads every id, and does nothing unless a profiler asks.
                instruction.erase();
            } else if let Some(default) = specialization_default(instruction, &name) {
                instruction.replace_and_erase(default);
            }
        }
    }
    let functions = module.functions().into_iter().map(Function::value);
    for owner in functions.chain(module.globals().into_iter().map(Global::value)) {
        owner.set_metadata("spirv.Decorations", None);
        owner.set_metadata("spirv.ParameterDecorations", None);
    }
    for name in ["MemoryModel", "Source", "Generator"] {
        module.erase_named_metadata(&format!("spirv.{name}"));
    }
    Ok(())
}

/// A plan cannot set specialization constants.
fn specialization_default<'ctx>(call: Value<'ctx>, symbol: &str) -> Option<Value<'ctx>> {
    instruction(symbol).filter(|&name| name == "SpecConstant")?;
    let default = *call.arguments().get(1)?;
    (default.ty() == call.ty()).then_some(default)
}

pub(crate) fn raise<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
    if module
        .globals()
        .into_iter()
        .any(|it| Variable::at(module, it.value()).is_some())
    {
        raise_variables(module, function)?;
    }
    raise_copies(module, function, SPACES.local);
    for call in outside_calls(function) {
        let Some(symbol) = declared_symbol(call) else {
            continue;
        };
        if let Some(builtin) = builtin(&symbol) {
            match halves::raise(&module.build_before(call), call, &builtin.name) {
                Some(value) => replace_call(call, value),
                None => builtin.raise(module, call, &SCOPES),
            }
        } else if let Some(value) = raise_call(&module.build_before(call), call, &symbol) {
            replace_call(call, value);
        }
    }
    Ok(())
}

fn raise_call<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    symbol: &str,
) -> Option<Value<'ctx>> {
    let arguments = call.arguments();
    let name = match symbol.strip_prefix("llvm.spv.") {
        Some("group.memory.barrier.with.group.sync") => {
            return Some(neutral::barrier(builder, Fences::from_flags(1)));
        }
        Some(intrinsic) => builtin_of_intrinsic(intrinsic)?,
        None => instruction(symbol)?,
    };
    if name == "ControlBarrier" && call.ty().is_void() {
        return barrier(builder, &arguments);
    }
    // Unlike the explicit cast, this one takes the caller's word for where the pointer points.
    if name.starts_with("GenericCastToPtr_To") {
        let pointer = arguments
            .first()
            .filter(|it| it.ty().address_space().is_some())?;
        return Some(builder.to_space(*pointer, call.ty().address_space()?));
    }
    if let Some(name) = name.strip_prefix("Atomic") {
        return atomic(builder, name, &arguments, call.ty());
    }
    let name = name.trim_start_matches("BuiltIn");
    answer(builder, call, || match (&arguments[..], split_axis(name)) {
        ([], Some((name, axis))) => Some(neutral::query(builder, query(name)?, axis)),
        ([], None) => scalar_query(builder, name),
        (&[dimension], None) if dimension.ty().int_bits().is_some() => {
            Some(neutral::query_along(builder, query(name)?, dimension))
        }
        _ => None,
    })
}

fn builtin_of_intrinsic(name: &str) -> Option<&'static str> {
    Some(
        match name.trim_end_matches(".i64").trim_end_matches(".i32") {
            "thread.id" => "GlobalInvocationId",
            "thread.id.in.group" => "LocalInvocationId",
            "flattened.thread.id.in.group" => "LocalInvocationIndex",
            "group.id" => "WorkgroupId",
            "workgroup.size" => "WorkgroupSize",
            "num.workgroups" => "NumWorkgroups",
            "global.size" => "GlobalSize",
            "global.offset" => "GlobalOffset",
            _ => return None,
        },
    )
}

fn query(name: &str) -> Option<Query> {
    Some(match name {
        "GlobalInvocationId" => Query::GlobalId,
        "LocalInvocationId" => Query::LocalId,
        "WorkgroupId" => Query::GroupId,
        "GlobalSize" => Query::GlobalSize,
        "WorkgroupSize" | "EnqueuedWorkgroupSize" => Query::LocalSize,
        "NumWorkgroups" => Query::GroupCount,
        "GlobalOffset" => Query::GlobalOffset,
        _ => return None,
    })
}

fn scalar_query<'ctx>(builder: &Builder<'_, 'ctx>, name: &str) -> Option<Value<'ctx>> {
    Some(match name {
        "GlobalLinearId" => backend::global_linear_id(builder),
        "LocalInvocationIndex" => backend::local_linear_id(builder),
        "WorkDim" => neutral::query(builder, Query::Dimensions, Axis::X),
        _ => return None,
    })
}

fn scope_name(scope: Value) -> &'static str {
    let number = scope.as_unsigned().unwrap_or(0);
    SCOPE_NAMES[number.min(3) as usize]
}

fn barrier<'ctx>(builder: &Builder<'_, 'ctx>, arguments: &[Value<'ctx>]) -> Option<Value<'ctx>> {
    let &[execution, memory, bits] = arguments else {
        return None;
    };
    let bits = (bits.as_unsigned()).map_or(semantics::LOCAL | semantics::GLOBAL, |it| it as u32);
    let fences = Fences {
        local: bits & semantics::LOCAL != 0,
        global: bits & semantics::GLOBAL != 0,
    };
    (execution.as_unsigned() == Some(2) && bits & semantics::IMAGE == 0)
        .then(|| SCOPES.barrier(builder, fences, scope_name(memory)))
}

fn atomic<'ctx>(
    builder: &Builder<'_, 'ctx>,
    name: &str,
    arguments: &[Value<'ctx>],
    result: Type<'ctx>,
) -> Option<Value<'ctx>> {
    let (&[pointer, scope, bits], operands) = arguments.split_first_chunk()?;
    let ordering = match bits.as_unsigned().map(|bits| bits as u32 & 0x1f) {
        Some(0) => AtomicOrdering::Monotonic,
        Some(semantics::ACQUIRE) => AtomicOrdering::Acquire,
        Some(semantics::RELEASE) => AtomicOrdering::Release,
        Some(semantics::ACQUIRE_RELEASE) => AtomicOrdering::AcquireRelease,
        _ => AtomicOrdering::SequentiallyConsistent,
    };
    let atomic = Atomic {
        builder,
        pointer,
        ordering,
        scope: scope_name(scope),
    };
    let operation = match name {
        "Load" => "load",
        "Store" => "store",
        "Exchange" => "xchg",
        "IIncrement" => "inc",
        "IDecrement" => "dec",
        "IAdd" | "FAddEXT" => "add",
        "ISub" => "sub",
        "SMin" | "UMin" | "FMinEXT" => "min",
        "SMax" | "UMax" | "FMaxEXT" => "max",
        "And" => "and",
        "Or" => "or",
        "Xor" => "xor",
        "CompareExchange" | "CompareExchangeWeak" => {
            let &[_unequal, new, expected] = operands else {
                return None;
            };
            return atomic.apply("cmpxchg", false, &[expected, new], result);
        }
        _ => return None,
    };
    atomic.apply(operation, name.starts_with('S'), operands, result)
}

/// A builtin that is spelled as a global variable.
struct Variable {
    name: String,
    lane_bytes: u64,
}

impl Variable {
    fn at(module: &Module, pointer: Value) -> Option<Self> {
        let global = pointer.as_global()?;
        Some(Self {
            name: global.name().strip_prefix("__spirv_BuiltIn")?.to_owned(),
            lane_bytes: module.layout().size(global.content_type().scalar()),
        })
    }
}

impl Record for Variable {
    fn field_at(&self, byte: u64) -> Option<(u64, u64)> {
        let lanes = match &*self.name {
            "GlobalLinearId" | "LocalInvocationIndex" | "WorkDim" => 1,
            // Three lanes have the room of four, and compilers load all of that.
            name => query(name).map(|_| 4)?,
        };
        (matches!(self.lane_bytes, 4 | 8) && byte < lanes * self.lane_bytes)
            .then(|| (byte - byte % self.lane_bytes, self.lane_bytes))
    }

    fn read<'ctx>(&self, builder: &Builder<'_, 'ctx>, offset: u64) -> Value<'ctx> {
        let (ir, lane) = (builder.ir(), offset / self.lane_bytes);
        let along = query(&self.name).map(|it| neutral::query_along(builder, it, ir.i64(lane)));
        (along.or_else(|| scalar_query(builder, &self.name))).unwrap_or(ir.i64(0))
    }

    fn is_triple(&self) -> bool {
        query(&self.name).is_some()
    }
}

/// No read of such a variable may stay: it would look like a read of a buffer that is the same
/// for all items.
fn raise_variables<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
    backend::raise_loads(module, function, |pointer| Variable::at(module, pointer));
    for instruction in function.instructions() {
        let mut operands = instruction.operands().into_iter();
        let Some(global) = operands.find_map(|operand| mentioned_variable(module, operand)) else {
            continue;
        };
        let name = global.name();
        let mut pointer = instruction.operand(0);
        while pointer.is(Opcode::AddrSpaceCast) {
            pointer = pointer.operand(0);
        }
        let ty = global.content_type();
        if instruction.is(Opcode::Load) && pointer == global.value() && instruction.ty() == ty {
            let (builder, symbol) = (module.build_before(instruction), builtin_symbol(&name, "v"));
            let call =
                backend::call_named(&builder, &symbol, CallingConvention::SPIR_FUNCTION, ty, &[]);
            instruction.replace_and_erase(call);
        } else {
            return Err(Error::Unsupported(format!(
                "`{}` uses the builtin variable `{name}` other than by loading from it: {instruction}",
                function.name()
            )));
        }
    }
    Ok(())
}

fn mentioned_variable<'ctx>(module: &Module, value: Value<'ctx>) -> Option<Global<'ctx>> {
    if value.is_constant_expression() {
        (value.operands().into_iter()).find_map(|operand| mentioned_variable(module, operand))
    } else {
        Variable::at(module, value).and(value.as_global())
    }
}
