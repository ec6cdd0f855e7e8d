//! Variables in global, constant and shared memory, with their initial values.

use std::fmt::Write;

use super::ir::{CONSTANT, GENERIC, GLOBAL, Name, SHARED, Ty, Value, commas};
use super::names::Place;
use super::operands::undeclared;
use super::{Outcome, Symbol, Unit};
use crate::error::excerpt;
use crate::{Linkage, Operand, Term, Variable, limits, words};

/// How the names of the compilers' own tables and strings start. No program writes those.
const FIXED: [&str; 2] = ["__cudart_", "$str"];

fn space(variable: &Variable) -> Outcome<u32> {
    let Variable { name, ty, .. } = variable;
    match variable.space {
        _ if variable.element_bytes().is_none() => {
            Err(format!("kfuse cannot follow `{name}`, which is a `.{ty}`"))
        }
        "global" => Ok(GLOBAL),
        "shared" => Ok(SHARED),
        "const" => Ok(CONSTANT),
        space => Err(format!(
            "kfuse cannot follow a `.{space}` variable such as `{name}`"
        )),
    }
}

/// `serial` is 0 for a variable outside functions, and otherwise tells it from its namesakes.
pub(super) fn place<'a>(variable: &'a Variable<'a>, serial: u32) -> Outcome<Place<'a>> {
    let space = space(variable)?;
    Ok(Place {
        pointer: Value {
            ty: Ty::Pointer(space),
            name: Name::Global(variable.name, serial),
        },
        variable,
        space: if space == CONSTANT { GENERIC } else { space },
    })
}

/// A size that is stated, and is at most `most`.
pub(super) fn size(variable: &Variable, most: u64) -> Outcome<u64> {
    let Variable { name, ty, .. } = variable;
    match variable.bytes() {
        Some(bytes) if bytes <= most => Ok(bytes),
        _ if variable.element_bytes().is_none() => {
            Err(format!("kfuse cannot follow `{name}`, which is a `.{ty}`"))
        }
        _ if variable.lengths.contains(&None) => Err(format!("`{name}` has no size")),
        _ => Err(format!("`{name}` passes the limit of {most} bytes")),
    }
}

/// At least 16 bytes for what is that large. Generators declare arrays of bytes, such as CuPy's
/// `.shared .align 1 .b8`, and count on `ptxas` to put them where wider accesses work.
pub(super) fn alignment(variable: &Variable, bytes: u64) -> Outcome<u64> {
    let (stated, name) = (variable.alignment.unwrap_or(1), variable.name);
    if !stated.is_power_of_two() || stated > limits::ALIGNMENT {
        let most = limits::ALIGNMENT;
        return Err(format!(
            "the alignment of `{name}` must be a power of two up to {most}"
        ));
    }
    let natural = variable.element_bytes().unwrap_or(1);
    Ok(stated.max(natural).max(bytes.min(16).next_power_of_two()))
}

pub(super) fn define<'a>(unit: &mut Unit<'a>, variable: &'a Variable<'a>, serial: u32) -> Outcome {
    let (name, space) = (Name::Global(variable.name, serial), space(variable)?);
    let most = if space == SHARED {
        limits::FRAME_BYTES
    } else {
        limits::VARIABLE_BYTES
    };
    let is_open = variable.lengths.first() == Some(&None);
    if variable.linkage == Linkage::Extern {
        let bytes = if is_open { 0 } else { size(variable, most)? };
        let (ty, alignment) = (Ty::Words(bytes, 8), alignment(variable, 16)?);
        unit.text +=
            &format!("{name} = external addrspace({space}) global {ty}, align {alignment}\n");
        return Ok(());
    }

    let mut sized = None;
    if is_open
        && let Some(Term::Vector(elements)) = variable.initializer.as_ref().map(|it| &it.term)
    {
        let lengths = [&[Some(elements.len() as u64)], &variable.lengths[1..]].concat();
        sized = Some(Variable {
            lengths,
            initializer: None,
            ..variable.clone()
        });
    }
    let sized = sized.as_ref().unwrap_or(variable);
    let bytes = size(sized, most)?;
    let contents = match &variable.initializer {
        None if space == SHARED => format!("{} undef", Ty::Words(bytes, 8)),
        None => format!("{} zeroinitializer", Ty::Words(bytes, 8)),
        Some(_) if space == SHARED => return Err("shared memory has no initial value".to_owned()),
        Some(initializer) => {
            let lanes = (variable.lanes > 1).then_some(u64::from(variable.lanes));
            let shape: Vec<_> = sized
                .lengths
                .iter()
                .flatten()
                .copied()
                .chain(lanes)
                .collect();
            let mut image = Image::new(variable);
            image.put(unit, initializer, &shape, 0)?;
            image.finish(bytes)?
        }
    };
    let is_fixed = FIXED.iter().any(|it| variable.name.starts_with(it));
    let (linkage, kind) = match variable.linkage {
        _ if space == SHARED => ("internal", "global"),
        Linkage::Internal if is_fixed => ("internal", "constant"),
        Linkage::Internal => ("internal", "externally_initialized global"),
        Linkage::Weak => ("weak_odr", "externally_initialized global"),
        _ => ("", "externally_initialized global"),
    };
    let kind = if space == CONSTANT {
        "externally_initialized constant"
    } else {
        kind
    };
    let alignment = alignment(variable, bytes)?;
    unit.text +=
        &format!("{name} = {linkage} addrspace({space}) {kind} {contents}, align {alignment}\n");
    Ok(())
}

/// An initial value, as the fields of a packed struct, from its start on.
struct Image<'a> {
    ty: &'a str,
    /// The size of that type.
    step: u64,
    /// The type and the value of each finished field.
    fields: Vec<(String, String)>,
    /// The bytes that follow those, and where they end.
    bytes: Vec<u8>,
    end: u64,
    /// The address whose bytes are being given one by one, and how many have been.
    partial: Option<(String, u32)>,
}

impl<'a> Image<'a> {
    fn new(variable: &Variable<'a>) -> Self {
        Self {
            ty: variable.ty,
            step: words::stored_bits(variable.ty).map_or(1, |bits| u64::from(bits / 8)),
            fields: Vec::new(),
            bytes: Vec::new(),
            end: 0,
            partial: None,
        }
    }

    /// Adds the value of an array of this shape that starts at the element `at`.
    fn put(&mut self, unit: &mut Unit<'a>, value: &Operand<'a>, shape: &[u64], at: u64) -> Outcome {
        let refused = || {
            format!(
                "`{}` is no initial value for this variable",
                excerpt(value.text)
            )
        };
        let bits: u128 = match (&value.term, shape, self.ty) {
            (Term::Vector(elements), [length, inner @ ..], _)
                if elements.len() as u64 <= *length =>
            {
                let stride = inner.iter().fold(1, |all: u64, it| all.saturating_mul(*it));
                let starts = (0..).map(|index| at + index * stride);
                return (elements.iter().zip(starts))
                    .try_for_each(|(it, at)| self.put(unit, it, inner, at));
            }
            (_, [_, ..], _) | (Term::Integer(_), _, "f32" | "f64") => return Err(refused()),
            (Term::Integer(number), ..) => i128::from(*number).cast_unsigned(),
            (Term::Single(bits), _, "f32" | "b32") => (*bits).into(),
            (Term::Single(bits), _, "f64") => f64::from(f32::from_bits(*bits)).to_bits().into(),
            (Term::Double(number), _, "f32") => (*number as f32).to_bits().into(),
            (Term::Double(number), _, "f64" | "b64") => number.to_bits().into(),
            (Term::Mask(mask, whole), ..) if self.step == 1 && whole.integer().is_none() => {
                let address = address(unit, whole)?;
                let (first, given) = self.partial.take().unwrap_or((address.clone(), 0));
                if first != address || *mask != 0xff << (8 * given) {
                    return Err(refused());
                }
                match given {
                    7 => self.put_address(at - 7, address),
                    _ => self.partial = Some((address, given + 1)),
                }
                return Ok(());
            }
            (Term::Mask(mask, whole), ..) if let Some(number) = whole.integer() => {
                ((number.cast_unsigned() & mask) >> (mask.trailing_zeros() % 64)).into()
            }
            _ if self.step == 8 => {
                self.put_address(at * 8, address(unit, value)?);
                return Ok(());
            }
            _ => return Err(refused()),
        };
        if self.partial.is_some() {
            return Err(refused());
        }
        self.skip_to(at * self.step);
        self.bytes.extend(&bits.to_le_bytes()[..self.step as usize]);
        self.end += self.step;
        Ok(())
    }

    fn put_address(&mut self, at: u64, address: String) {
        self.skip_to(at);
        self.end_field();
        self.fields.push(("i64".to_owned(), address));
        self.end += 8;
    }

    fn skip_to(&mut self, at: u64) {
        if at > self.end {
            self.end_field();
            let zeros = Ty::Words(at - self.end, 8);
            self.fields
                .push((zeros.to_string(), "zeroinitializer".to_owned()));
            self.end = at;
        }
    }

    fn end_field(&mut self) {
        if !self.bytes.is_empty() {
            let (ty, mut text) = (Ty::Words(self.bytes.len() as u64, 8), "c\"".to_owned());
            for byte in self.bytes.drain(..) {
                write!(text, "\\{byte:02X}").expect("a string takes any text");
            }
            self.fields.push((ty.to_string(), text + "\""));
        }
    }

    /// The type and the value, with zeros up to the variable's size.
    fn finish(mut self, bytes: u64) -> Outcome<String> {
        if self.partial.is_some() {
            return Err("the initial value ends inside an address".to_owned());
        }
        self.skip_to(bytes);
        self.end_field();
        let values = commas(
            self.fields
                .iter()
                .map(|(ty, value)| format!("{ty} {value}")),
        );
        Ok(match self.fields.len() {
            1 => values,
            _ => format!(
                "<{{ {} }}> <{{ {values} }}>",
                commas(self.fields.iter().map(|it| &it.0))
            ),
        })
    }
}

/// The constant of 64 bits for one such as `generic(table)+8`.
fn address<'a>(unit: &mut Unit<'a>, value: &Operand<'a>) -> Outcome<String> {
    let (base, offset) = value.base_and_offset();
    let (Term::Name(name) | Term::Generic(name)) = base.term else {
        return Err(format!("`{}` is not an address", excerpt(value.text)));
    };
    let pointer = match unit.reach(name).ok_or_else(|| undeclared(name))? {
        Symbol::Function(function) => format!("ptr {}", Name::Global(function.name, 0)),
        // A global address is a generic one as it stands, and a constant one is kept as generic.
        Symbol::Variable(it) if it.space != "shared" => {
            format!("ptr addrspacecast ({} to ptr)", place(it, 0)?.pointer)
        }
        Symbol::Variable(_) => return Err(format!("`{name}` has no fixed address")),
    };
    Ok(format!(
        "ptrtoint (ptr getelementptr (i8, {pointer}, i64 {offset}) to i64)"
    ))
}
