//! AMDGCN: `llvm.amdgcn.*` intrinsics, the HSA packets, and the OCML and OCKL libraries.

use fusion_llvm::{Function, Linkage, Module, Opcode, Place};

use super::opencl::{self, group, memory};
use super::{Dialect, axis};
use crate::NdRange;
use crate::abi::{Combiner, Packet, Region, SEPARATOR, Scope, Service, Span};
use crate::library::{self, Rounding};
use crate::table::find;
use crate::term::{Call, Party, Query, Term};

inventory::submit! {
    Dialect::new("amdgcn", &["amdgcn"], function)
        .with_variables(variable)
        .with_assembly(assembly)
        .with_packet(packet)
        .with_subgroup(wavefront_size)
        .with_prepare(keep_code_object_version)
        .with_early_returns()
}

/// The 64 bytes of the dispatch packet come first, and then the implicit arguments.
const IMPLICIT_ARGUMENTS: usize = 64;

/// Those of code objects before version 5 lie in bytes that later versions leave reserved.
const OLD_IMPLICIT_ARGUMENTS: usize = IMPLICIT_ARGUMENTS + 128;

/// What such a source calls for their address.
const OLD_IMPLICIT_POINTER: &str = "host.old.implicitarg.ptr";

/// Makes a source read the implicit arguments in its own layout, whatever it is linked with.
fn keep_code_object_version(module: &Module) {
    let flags = module.named_metadata("llvm.module.flags").into_iter();
    let mut flags = flags.filter_map(|flag| flag.items());
    let version = flags.find_map(|items| {
        let is_it = items.get(1)?.as_string()? == "amdhsa_code_object_version";
        items.get(2)?.as_unsigned().filter(|_| is_it)
    });
    let Some(version @ ..500) = version else {
        return;
    };
    if let Some(pointer) = module.function("llvm.amdgcn.implicitarg.ptr") {
        pointer.value().set_name(OLD_IMPLICIT_POINTER);
    }
    let asked = module.global("__oclc_ABI_version");
    if let Some(asked) = asked.filter(|it| it.content_type().int_bits().is_some()) {
        asked.set_initializer(asked.content_type().constant(version));
        asked.set_linkage(Linkage::Internal);
    }
}

fn packet(range: &NdRange, packet: &mut Packet) {
    let mut put = |offset: usize, size: usize, numbers: &[u64]| {
        for (place, number) in packet[offset..].chunks_mut(size).zip(numbers) {
            place.copy_from_slice(&number.to_le_bytes()[..size]);
        }
    };
    put(2, 2, &[range.dimensions]);
    put(4, 2, &range.local);
    put(12, 4, &range.global);
    put(28, 4, &[range.shared]);
    put(IMPLICIT_ARGUMENTS, 4, &range.groups);
    put(IMPLICIT_ARGUMENTS + 12, 2, &range.local);
    put(IMPLICIT_ARGUMENTS + 40, 8, &range.offset);
    put(IMPLICIT_ARGUMENTS + 64, 2, &[range.dimensions]);
    put(IMPLICIT_ARGUMENTS + 120, 4, &[range.shared]);
    put(OLD_IMPLICIT_ARGUMENTS, 8, &range.offset);
}

fn wavefront_size(kernel: Function) -> u32 {
    let attribute = |key| {
        kernel
            .attributes(Place::Function)
            .string(key)
            .unwrap_or_default()
    };
    let (features, is_rdna) = (
        attribute("target-features"),
        attribute("target-cpu").starts_with("gfx1"),
    );
    if features.contains("+wavefrontsize32") || (is_rdna && !features.contains("+wavefrontsize64"))
    {
        32
    } else {
        64
    }
}

/// The switches of the device libraries.
fn variable<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    Some(match call.name().strip_prefix("__oclc_")? {
        "ABI_version" => call.int(32, 600),
        "wavefrontsize64" => call.subgroup_size().is(64),
        "correctly_rounded_sqrt32" => call.int(8, 1),
        "daz_opt" | "finite_only_opt" | "unsafe_math_opt" => call.int(8, 0),
        _ => return None,
    })
}

fn assembly<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    let is_idle = |line: &str| {
        line.is_empty()
            || [";", "s_waitcnt", "s_nop"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    call.name().lines().map(str::trim).all(is_idle).then(|| {
        if call.result().is_void() {
            call.nothing()
        } else {
            call.arg(0)
        }
    })
}

fn function<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    if let Some(name) = call.name().strip_prefix("llvm.amdgcn.") {
        // Without the types that it is overloaded on.
        let is_type = |word: &&str| {
            word.starts_with(['i', 'f', 'v', 'p'])
                && word[1..].starts_with(|c: char| c.is_ascii_digit())
        };
        let name = name
            .split('.')
            .take_while(|word| !is_type(word))
            .collect::<Vec<_>>()
            .join(".");
        return intrinsic(call, &name)
            .or_else(|| across_lanes(call, &name))
            .or_else(|| arithmetic(call, &name));
    }
    if call.name() == OLD_IMPLICIT_POINTER {
        return Some(call.packet(OLD_IMPLICIT_ARGUMENTS));
    }
    if let Some(answer) = print(call) {
        return Some(answer);
    }
    match call.name().strip_prefix("__ocml_") {
        Some(name) => math_library(call, name),
        None => kernel_library(call, call.name().strip_prefix("__ockl_")?),
    }
}

/// What clang makes of `printf`, in HIP and in OpenCL C.
fn print<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    match call.name() {
        "__kfuse_hip_printf" => return Some(super::generic::print(call)),
        "__ockl_printf_begin" | "__ockl_fprintf_stderr_begin" | "__ockl_fprintf_stdout_begin" => {
            call.service(Service::PrintBegin, &[]);
        }
        "__ockl_printf_append_string_n" | "__ockl_fprintf_append_string_n" => {
            call.service(Service::PrintPiece, &[call.arg(1), call.int(32, 1)]);
        }
        "__ockl_printf_append_args" | "__ockl_fprintf_append_args" => {
            for &number in call
                .args()
                .iter()
                .skip(2)
                .take(call.arg(1).constant()? as usize)
            {
                call.service(Service::PrintPiece, &[number, call.int(32, 0)]);
            }
        }
        "__printf_alloc" => {
            // The stores that fill the record claim alignments that they do not have.
            let mut users = call.instruction?.users();
            while let Some(user) = users.pop() {
                match user.opcode() {
                    Some(Opcode::Store) => user.set_alignment(1),
                    Some(Opcode::GetElementPtr) => users.extend(user.users()),
                    _ => {}
                }
            }
            return Some(call.service(Service::PrintRecord, &[call.arg(0), formats(call)]));
        }
        _ => return None,
    }
    Some(call.nothing())
}

/// The module's `printf` formats as one string.
fn formats<'a>(call: &'a Call<'a>) -> Term<'a> {
    const SYMBOL: &str = "host.formats";
    let (module, byte) = (call.builder.module(), call.ir().int(8));
    let table = module.global(SYMBOL).unwrap_or_else(|| {
        let lines: Vec<_> = module
            .named_metadata("llvm.printf.fmts")
            .into_iter()
            .filter_map(|node| node.items()?.first()?.as_string())
            .collect();
        let bytes: Vec<_> = lines
            .join(SEPARATOR)
            .bytes()
            .chain([0])
            .map(|letter| byte.constant(letter.into()))
            .collect();
        let table = module.add_global(SYMBOL, byte.array(bytes.len() as u64), 0);
        table.set_initializer(table.content_type().aggregate(&bytes));
        table.set_constant(true);
        table
    });
    call.term(table.value())
}

fn intrinsic<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    Some(match name {
        "dispatch.ptr" => call.packet(0),
        "implicitarg.ptr" => call.packet(IMPLICIT_ARGUMENTS),
        "implicit.offset" => super::offset_table(call),
        "wavefrontsize" => call.subgroup_size(),
        "wave.id" => call.subgroup_id(),
        "s.barrier" | "s.barrier.wait" => call.barrier(),
        "wave.barrier" => Party::of(call, Scope::Subgroup).wait(),
        "s.barrier.signal"
        | "s.waitcnt"
        | "s.sleep"
        | "s.nop"
        | "s.setprio"
        | "sched.barrier"
        | "sched.group.barrier"
        | "iglp.opt" => call.nothing(),
        "is.shared" => memory::is_in(call.arg(0), Region::Local),
        "is.private" => memory::is_in(call.arg(0), Region::Private),
        "s.memtime" | "s.memrealtime" => call.service(Service::Clock, &[]),
        _ => {
            let (register, letter) = name.rsplit_once('.')?;
            call.index(
                find(
                    &[
                        ("workitem.id", Query::LocalId),
                        ("workgroup.id", Query::GroupId),
                    ],
                    register,
                )?,
                axis(letter)?,
            )
        }
    })
}

fn across_lanes<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    let wave = Party::of(call, Scope::Subgroup);
    let count_below = |shift: u64| {
        let below = (((call.int(64, 1) << call.lane()) - 1) >> shift).int(32);
        (below & call.arg(0)).int_intrinsic("llvm.ctpop", &[]) + call.arg(1)
    };
    Some(match name {
        "mbcnt.lo" => count_below(0),
        "mbcnt.hi" => count_below(32),
        "ballot" => wave.ballot(call.arg(0)),
        "inverse.ballot" => (call.arg(0) >> call.lane()) & 1,
        "icmp" => wave.ballot(compare(call.arg(0), call.arg(1), call.arg(2).constant()?)?),
        "readfirstlane" => wave.first(call.arg(0)),
        "readlane" => wave.shuffle(call.arg(0), call.arg(1) % call.subgroup_size()),
        "writelane" => call.arg(2).unless(call.lane().is(call.arg(1)), call.arg(0)),
        "ds.bpermute" => wave.shuffle(call.arg(1), (call.arg(0) >> 2) % call.subgroup_size()),
        "permlane64" => wave.shuffle(call.arg(0), (call.lane() ^ 32) % call.subgroup_size()),
        "ds.swizzle" => wave.shuffle(call.arg(0), swizzle(call.lane(), call.arg(1).constant()?)?),
        _ => {
            let operation = name.strip_prefix("wave.reduce.")?;
            let combiner = find(group::COMBINERS, operation.trim_start_matches(['u', 'f']))?;
            wave.combine(
                combiner,
                Span::All,
                call.arg(0).signed(!operation.starts_with('u')),
                None,
            )
        }
    })
}

/// An `icmp`, by LLVM's number for its predicate.
fn compare<'a>(x: Term<'a>, y: Term<'a>, predicate: u64) -> Option<Term<'a>> {
    let x = x.signed(predicate >= 38);
    Some(match predicate {
        32 => x.is(y),
        33 => x.differs(y),
        34 | 38 => x.above(y),
        35 | 39 => x.at_least(y),
        36 | 40 => x.below(y),
        37 | 41 => x.at_most(y),
        _ => return None,
    })
}

/// The lane that `ds_swizzle` reads, in its bit-mask and quad modes.
fn swizzle(lane: Term<'_>, pattern: u64) -> Option<Term<'_>> {
    match pattern >> 8 {
        ..0x80 => Some(((lane & (pattern & 31 | 32)) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31)),
        0x80 => Some((lane & !3) | ((lane.number(pattern) >> ((lane & 3) * 2)) & 3)),
        _ => None,
    }
}

fn arithmetic<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    #[rustfmt::skip]
    const FUNCTIONS: &[(&str, &str)] = &[
        ("rcp", "recip"), ("rsq", "rsqrt"), ("sqrt", "sqrt"), ("exp2", "exp2"), ("log", "log2"), ("tanh", "tanh"),
        ("fract", "fract.fraction"), ("frexp.mant", "frexp.mantissa"), ("frexp.exp", "frexp.exponent"),
        ("fdiv.fast", "divide"), ("fmad.ftz", "fma"), ("mul.u24", "mul24"),
    ];
    let x = call.arg(0);
    Some(match name {
        // These take turns, not radians.
        "sin" | "cos" => library::apply(call, &format!("{name}pi"), &[x * 2.0])?,
        "fmed3" => x.min(call.arg(1)).max(x.max(call.arg(1)).min(call.arg(2))),
        "mul.i24" => library::apply(call, "mul24", &[x.signed(true), call.arg(1).signed(true)])?,
        "ubfe" | "sbfe" => {
            library::bit_field(x.signed(name == "sbfe"), call.arg(1) & 31, call.arg(2) & 31)
        }
        "alignbyte" => x.int_intrinsic("llvm.fshr", &[call.arg(1), call.arg(2) * 8]),
        "cvt.pkrtz" => call.vector(
            [x, call.arg(1)]
                .map(|x| library::convert(x, call.ir().half(), true, false, Some(Rounding::Zero))),
        ),
        "sdot4" | "udot4" => library::packed_dot(
            x.signed(name == "sdot4"),
            call.arg(1).signed(name == "sdot4"),
            call.arg(2),
        ),
        _ => call.library(find(FUNCTIONS, name)?)?,
    })
}

/// OCML has OpenCL C's functions, with the type as a suffix.
fn math_library<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    let (name, _) = name.rsplit_once('_')?;
    if let Some(conversion) = name.strip_prefix("cvt") {
        return Some(library::convert(
            call.arg(0),
            call.result(),
            true,
            false,
            Rounding::in_name(conversion),
        ));
    }
    match (name.split_once('_'), Rounding::in_name(name)) {
        (Some((operation, _)), Some(rounding)) => {
            library::rounded_operation(operation, &call.args(), rounding)
        }
        _ => call.library(find(&[("ncdf", "normcdf"), ("scalb", "ldexp")], name).unwrap_or(name)),
    }
}

fn kernel_library<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    if let Some(answer) = opencl::position(call, name) {
        return Some(answer);
    }
    let (wave, group) = (
        Party::of(call, Scope::Subgroup),
        Party::of(call, Scope::Group),
    );
    let (name, ty) = name.rsplit_once('_')?;
    let args: Vec<_> = call
        .args()
        .into_iter()
        .map(|arg| arg.signed(ty.starts_with('i')))
        .collect();
    Some(match name {
        "lane" => call.lane(),
        "activelane" => {
            (wave.members() & group::lane_mask(call, "lt")?).int_intrinsic("llvm.ctpop", &[])
        }
        "wfany" => wave.any(call.arg(0)),
        "wfall" => wave.all(call.arg(0)),
        "wfbcast" => wave.shuffle(call.arg(0), call.arg(1)),
        "wgred_add" => group.combine(Combiner::Add, Span::All, call.arg(0), None),
        "wgred_and" => group.combine(Combiner::And, Span::All, call.arg(0), None),
        "wgred_or" => group.combine(Combiner::Or, Span::All, call.arg(0), None),
        _ => match name.split_once('_') {
            Some(("wfred", operation)) => wave.combine(
                find(group::COMBINERS, operation)?,
                Span::All,
                *args.first()?,
                None,
            ),
            Some(("wfscan", operation)) => {
                let span = if call.arg(1).constant()? == 0 {
                    Span::Exclusive
                } else {
                    Span::Inclusive
                };
                wave.combine(
                    find(group::COMBINERS, operation)?,
                    span,
                    *args.first()?,
                    None,
                )
            }
            _ => library::apply(call, name, &args)?,
        },
    })
}
