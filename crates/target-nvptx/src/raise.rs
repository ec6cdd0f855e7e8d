//! From special registers, barriers and inline PTX to neutral calls and plain instructions.

use fusion_core::Axis;
use fusion_core::backend::{self, Record, answer, outside_calls, replace_call};
use fusion_core::neutral::{self, Fences, Query};
use fusion_core::opencl::{declared_symbol, raise_copies};
use fusion_llvm::{Builder, Function, Module, Opcode, Value};

use crate::arch::{self, SCOPES, WARP};
use crate::assembly::{self, Known};
use crate::builtins::builtin;
use crate::syntax::Code;
use crate::{access, copies};

/// Folds the questions that libdevice asks about how it is compiled. The answers are those for
/// precise results.
pub(crate) fn answer_reflection(module: &Module, arch: &str) {
    let functions = ["__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect"];
    let functions = functions
        .into_iter()
        .filter_map(|name| module.function(name));
    for call in functions.flat_map(Function::calls) {
        let number = match call
            .arguments()
            .first()
            .and_then(|&it| text_at(it))
            .as_deref()
        {
            Some("__CUDA_ARCH") => arch::number(arch),
            Some("__CUDA_PREC_SQRT" | "__CUDA_PREC_DIV") => 1,
            Some(_) => 0,
            None => continue,
        };
        if call.ty() == module.ir().int(32) {
            call.replace_and_erase(module.ir().i32(number));
        }
    }
}

pub(crate) fn text_at(mut pointer: Value) -> Option<String> {
    while pointer.is(Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    let array = pointer.as_global()?.initializer()?;
    let bytes = (0..).map_while(|index| array.element(index)?.as_unsigned().filter(|&it| it != 0));
    Some(bytes.map(|byte| char::from(byte as u8)).collect())
}

pub(crate) fn raise<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    if let Some(offsets) = module.function("llvm.nvvm.implicit.offset") {
        let record = |pointer: Value<'ctx>| (pointer.callee() == Some(offsets)).then_some(Offsets);
        backend::raise_loads(module, function, record);
    }
    raise_copies(module, function, arch::SPACES.local);
    for call in outside_calls(function) {
        let symbol = declared_symbol(call).unwrap_or_default();
        if let Some(builtin) = builtin(&symbol) {
            builtin.raise(module, call, &SCOPES);
            continue;
        }
        let builder = &module.build_before(call);
        let raised = match call.inline_assembly() {
            Some((text, constraints)) => raise_assembly(builder, call, &text, &constraints),
            None => raise_intrinsic(builder, call, &symbol),
        };
        if let Some(value) = raised.or_else(|| copies::raise(builder, call)) {
            replace_call(call, value);
        }
    }
}

fn raise_intrinsic<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    symbol: &str,
) -> Option<Value<'ctx>> {
    let name = symbol.strip_prefix("llvm.nvvm.")?;
    if let Some(name) = name.strip_prefix("read.ptx.sreg.") {
        return answer(builder, call, || register(builder, name));
    }
    match call.arguments()[..] {
        [id] if name == "barrier.cta.sync.aligned.all" && id.is_zero() => {
            Some(neutral::barrier(builder, Fences::ALL))
        }
        [pointer, alignment] if name.starts_with("ldu.global.") => {
            let alignment = u32::try_from(alignment.as_unsigned()?).ok()?;
            (alignment.is_power_of_two()).then(|| builder.load(call.ty(), pointer, alignment))
        }
        _ => None,
    }
}

fn register<'ctx>(builder: &Builder<'_, 'ctx>, name: &str) -> Option<Value<'ctx>> {
    if name == "warpsize" {
        return Some(builder.ir().i32(WARP));
    }
    let (name, axis) = backend::split_axis(name)?;
    let query = match name {
        "tid" => Query::LocalId,
        "ntid" => Query::LocalSize,
        "ctaid" => Query::GroupId,
        "nctaid" => Query::GroupCount,
        _ => return None,
    };
    Some(neutral::query(builder, query, axis))
}

fn raise_assembly<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    text: &str,
    constraints: &str,
) -> Option<Value<'ctx>> {
    match assembly::known(&Code::new(text)).filter(|_| !constraints.contains('*'))? {
        Known::Register(name) => answer(builder, call, || register(builder, name)),
        Known::Barrier => (call.ty().is_void()).then(|| neutral::barrier(builder, Fences::ALL)),
        Known::Access(access) => access::raise(builder, call, &access),
    }
}

/// The three 32-bit launch offsets that DPC++ passes to its kernels.
struct Offsets;

impl Record for Offsets {
    fn field_at(&self, byte: u64) -> Option<(u64, u64)> {
        (byte < 12).then_some((byte - byte % 4, 4))
    }

    fn read<'ctx>(&self, builder: &Builder<'_, 'ctx>, offset: u64) -> Value<'ctx> {
        neutral::query(builder, Query::GlobalOffset, Axis::ALL[offset as usize / 4])
    }

    fn is_triple(&self) -> bool {
        true
    }
}
