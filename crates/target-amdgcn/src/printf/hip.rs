//! The records that HIP's runtime reads, as clang writes them under `-mprintf-kind=buffered`.
//!
//! They are written only after fusing, since a kernel that stores through a pointer from the runtime
//! could not be fused. A record is
//!
//! - 4 bytes: its length times 4, plus 2 if its format is given by a key;
//! - the format, as an 8-byte key into the module's table or as text;
//! - each argument, as 8 bytes or as text. Text ends with a NUL and is padded to 8 bytes.

use fusion_core::Error;
use fusion_llvm::{Builder, Machine, Module, Opcode, TypeKind, Value};

use super::{FORMATS, calls, link_helpers};

/// What the prelude calls HIP's `printf`.
pub(crate) const PRINTF: &str = "__kfuse_hip_printf";

/// How HIP's entries in the table start. A key in hexadecimal, a comma and the format follow.
pub(super) const ENTRY: &str = "0:0:";

/// A part of a record.
#[derive(Clone, Copy)]
enum Field<'ctx> {
    Word(Value<'ctx>),
    Text(Value<'ctx>),
}

/// Has each call write its record.
pub(crate) fn lower(module: &Module, machine: &Machine) -> Result<(), Error> {
    if !calls(module, PRINTF).is_empty() {
        link_helpers(module, machine, include_bytes!("hip.ll"))?;
    }
    (calls(module, PRINTF).into_iter())
        .try_for_each(|call| write_record(&module.build_before(call), call))
}

/// Adds a format to the table, and gives its key.
fn add_format(module: &Module, format: &[u8]) -> u64 {
    let (ir, key) = (module.ir(), module.named_metadata(FORMATS).len() + 1);
    let entry = [format!("{ENTRY}{key:x},").as_bytes(), format].concat();
    module.add_named_metadata(FORMATS, ir.metadata_node([ir.metadata_string(entry)]));
    key as u64
}

fn write_record<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) -> Result<(), Error> {
    let (ir, module) = (builder.ir(), builder.module());
    let helper = |name: &str, arguments: &[Value<'ctx>]| {
        let function = module.function(&format!("__kfuse_printf_{name}"));
        builder.call(function.expect("a function of printf.ll"), arguments)
    };
    let fields = fields(builder, call)?;
    let length = fields.iter().fold(ir.i32(4), |length, field| match *field {
        Field::Word(_) => builder.add(length, ir.i32(8)),
        Field::Text(text) => builder.add(length, helper("room", &[text])),
    });
    let has_key = matches!(fields.first(), Some(Field::Word(_)));
    let start = helper("start", &[length, ir.i32(u32::from(has_key) * 2)]);
    fields.iter().fold(start, |place, field| match *field {
        Field::Word(word) => helper("word", &[place, word]),
        Field::Text(text) => helper("text", &[place, text]),
    });
    call.replace_and_erase(helper("result", &[start]));
    Ok(())
}

fn fields<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) -> Result<Vec<Field<'ctx>>, Error> {
    let refuse =
        |problem: &str| Error::Unsupported(format!("HIP's `printf` cannot take {problem}"));
    let (ir, arguments) = (builder.ir(), call.arguments());
    let is_pointer = |value: &Value| value.ty().address_space().is_some();
    let (&format, rest) = (arguments.split_first())
        .filter(|(format, _)| is_pointer(format) && call.ty() == ir.int(32))
        .ok_or_else(|| refuse("another type than C's"))?;
    let text = constant_text(format);
    if text.is_none() && rest.iter().any(is_pointer) {
        return Err(refuse(
            "a string or pointer after a format that is not constant",
        ));
    }
    let key = add_format(builder.module(), text.as_deref().unwrap_or_default());
    let mut fields = vec![match text {
        Some(_) => Field::Word(ir.i64(key)),
        None => Field::Text(builder.to_space(format, 0)),
    }];
    let mut conversions = conversions(&text.unwrap_or_default()).into_iter();
    for &argument in rest {
        let word = |opcode| Field::Word(builder.cast(opcode, argument, ir.int(64)));
        fields.push(match (argument.ty().kind(), conversions.next()) {
            (TypeKind::Pointer(_), Some(b's')) => Field::Text(builder.to_space(argument, 0)),
            (TypeKind::Pointer(_), _) => word(Opcode::PtrToInt),
            (TypeKind::Double, _) => word(Opcode::BitCast),
            (TypeKind::Int(..=64), _) => Field::Word(builder.resize(argument, ir.int(64))),
            _ => return Err(refuse(&format!("an argument of type `{}`", argument.ty()))),
        });
    }
    Ok(fields)
}

/// For each argument, the letter that converts it, or the `*` that takes it as a width.
fn conversions(format: &[u8]) -> Vec<u8> {
    let (mut found, mut is_open) = (Vec::new(), false);
    for &letter in format {
        if letter == b'%' {
            is_open = !is_open;
        } else if is_open && b"*diouxXfFeEgGaAcspn".contains(&letter) {
            found.push(letter);
            is_open = letter == b'*';
        }
    }
    found
}

/// The literal that a pointer points at, without its NUL.
fn constant_text(mut pointer: Value) -> Option<Vec<u8>> {
    while pointer.opcode() == Some(Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    let array = pointer
        .as_global()
        .filter(|it| it.is_constant())?
        .initializer()?;
    let TypeKind::Array(letter, length) = array.ty().kind() else {
        return None;
    };
    letter.int_bits().filter(|&bits| bits == 8)?;
    let letters = (0..length as u32).map(|index| Some(array.element(index)?.as_unsigned()? as u8));
    letters.take_while(|&letter| letter != Some(0)).collect()
}
