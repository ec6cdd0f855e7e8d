//! Turns a launch's arguments into what its kernel's parameters take. The scheduler and every device
//! do this alike.

mod parameter;

use parameter::POINTER_BYTES;
pub use parameter::{FieldLayout, Parameter};

use crate::{Arg, BufferId, ElementType, Launch, Number, Plan, Value};

/// An argument, ready to pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bound {
    /// A pointer into a buffer.
    Buffer(Address),
    /// A null pointer.
    Null,
    /// This many bytes of local memory.
    Local(u64),
    /// A number or an aggregate.
    Bytes {
        /// Its little-endian bytes, with zeros for padding and pointers.
        bytes: Vec<u8>,
        /// Where in `bytes` the device is to put which address.
        pointers: Vec<(usize, Address)>,
    },
}

/// A place in one of the plan's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// Which buffer.
    pub buffer: BufferId,
    /// Bytes from its start.
    pub offset: u64,
}

/// Why a launch's arguments cannot be passed.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// They do not suit the kernel's parameters.
    #[error("{0}")]
    Mismatch(String),
    /// They may be right, but only a compiler that sees the kernel's code can pass them.
    #[error("{0}")]
    NeedsCompiling(String),
}

impl BindError {
    /// Says where it happened, in front of the message.
    fn within(mut self, place: std::fmt::Arguments) -> Self {
        let (Self::Mismatch(message) | Self::NeedsCompiling(message)) = &mut self;
        *message = format!("{place}: {message}");
        self
    }
}

/// Pairs the arguments of a launch of a valid `plan` with its kernel's parameters. Scalars have the
/// values that `plan` holds.
pub fn bind(plan: &Plan, args: &[Arg], parameters: &[Parameter]) -> Result<Vec<Bound>, BindError> {
    if args.len() != parameters.len() {
        let (wanted, given) = (parameters.len(), args.len());
        return Err(BindError::Mismatch(format!(
            "the kernel takes {wanted} arguments, but the launch gives {given}"
        )));
    }
    let one = |((arg, parameter), number)| {
        bind_one(plan, arg, parameter)
            .map_err(|error| error.within(format_args!("argument {number}")))
    };
    args.iter().zip(parameters).zip(1..).map(one).collect()
}

/// Fails in the first round in which a formula's value does not suit its parameter. `counts` are
/// those of the loops around the launch.
pub fn check_rounds(
    plan: &Plan,
    launch: &Launch,
    counts: &[u64],
    parameters: &[Parameter],
) -> Result<(), BindError> {
    if launch.formulas.is_empty() {
        return Ok(());
    }
    bind(plan, &launch.args_with(&[]), parameters)?;
    let invalid = |error: crate::Error| BindError::Mismatch(error.to_string());
    for (index, formula) in launch.formulas.iter().enumerate() {
        let bind_with = |number| {
            let values = [vec![0; index], vec![number]].concat();
            bind(plan, &launch.args_with(&values), parameters)
        };
        let term = &formula.term;
        let refused = term.first_refused(counts, |number| bind_with(number).is_ok());
        if let Some(rounds) = refused.map_err(invalid)? {
            bind_with(term.value(&rounds).map_err(invalid)?)
                .map_err(|error| error.within(format_args!("{}", term.in_round(&rounds))))?;
        }
    }
    Ok(())
}

fn bind_one(plan: &Plan, arg: &Arg, parameter: &Parameter) -> Result<Bound, BindError> {
    use Parameter::{Aggregate, Handle, Integer, Local, Opaque, Pointer, Word};
    let plain = |bytes| Bound::Bytes {
        bytes,
        pointers: Vec::new(),
    };
    let bound = match (arg, parameter) {
        (&Arg::Buffer { buffer, offset }, Pointer | Word | Opaque(Some(POINTER_BYTES))) => {
            Bound::Buffer(Address {
                buffer,
                offset: offset.saturating_mul(plan.buffers[buffer.0].ty.size()),
            })
        }
        (Arg::Null, Pointer | Word | Opaque(Some(POINTER_BYTES))) => Bound::Null,
        (Arg::Local(bytes), Local) => Bound::Local(*bytes),
        // Some ABIs pass a struct of one field as that field.
        (Arg::Fields(fields), Parameter::Number(_) | Integer(_) | Pointer | Word)
            if fields.len() == 1 =>
        {
            bind_one(plan, &fields[0], parameter)?
        }
        (_, Pointer | Local | Handle) | (Arg::Local(_), _) => {
            return Err(mismatch(plan, arg, parameter));
        }
        (_, Word) => bind_one(plan, arg, &Integer(POINTER_BYTES))?,
        (Arg::Bytes(bytes), _) => plain(bytes.clone()),
        (_, Aggregate { bytes, fields }) => match untyped_fields(plan, arg, parameter)? {
            Some(own) => pack(plan, arg, own.bytes, &own.fields)?,
            None => pack(plan, arg, *bytes, fields)?,
        },
        (Arg::Fields(_), Opaque(size)) => {
            let own = layout_within(plan, arg, *size)?;
            // A type may be more strictly aligned than its fields, as `float3` is.
            let padded =
                size.filter(|&size| size > own.bytes && size - own.bytes < 16 && size % 16 == 0);
            pack(plan, arg, padded.unwrap_or(own.bytes), &own.fields)?
        }

        _ => match value_of(plan, arg) {
            Some(value) => plain(encode(value, parameter)?),
            None => return Err(mismatch(plan, arg, parameter)),
        },
    };
    match (&bound, parameter.bytes()) {
        (Bound::Bytes { bytes, .. }, Some(wanted)) if bytes.len() as u64 != wanted => {
            Err(BindError::Mismatch(format!(
                "the kernel takes {wanted} bytes, but the launch gives {}",
                bytes.len()
            )))
        }
        _ => Ok(bound),
    }
}

fn value_of(plan: &Plan, arg: &Arg) -> Option<Value> {
    match arg {
        Arg::Value(value) => Some(*value),
        Arg::Scalar(scalar) => Some(plan.scalars[scalar.0].value),
        _ => None,
    }
}

/// The bytes of a number. A stated type must suit the parameter, apart from its sign.
fn encode(
    Value { number, ty: stated }: Value,
    parameter: &Parameter,
) -> Result<Vec<u8>, BindError> {
    let integer = |bytes, signed| {
        let wanted =
            |ty: &ElementType| !ty.is_float() && ty.size() == bytes && ty.is_signed() == signed;
        ElementType::ALL.into_iter().find(wanted)
    };
    let ty = match (stated, parameter) {
        (None, Parameter::Number(ty)) => Some(*ty),
        (None, Parameter::Integer(bytes)) => integer(*bytes, number.to_f64() < 0.0),
        (None, _) => return Err(untyped(number)),
        (Some(ty), Parameter::Number(wanted)) if wanted.is_float() => (ty == *wanted).then_some(ty),
        (Some(ty), Parameter::Opaque(_)) => Some(ty),
        // Many front ends hold the 16-bit floats in integers.
        (Some(ty), _) => (Some(ty.size()) == parameter.bytes()
            && (!ty.is_float() || ty.size() == 2))
            .then_some(ty),
    };
    match ty.and_then(|ty| Some((ty, number.to_bits(ty)?))) {
        Some((ty, bits)) => Ok(bits.to_le_bytes()[..ty.size() as usize].to_vec()),
        None => {
            let stated = stated.map(|ty| format!("the {ty} ")).unwrap_or_default();
            Err(BindError::Mismatch(format!(
                "the kernel takes {parameter}, but the launch gives {stated}{number}"
            )))
        }
    }
}

fn untyped(number: Number) -> BindError {
    let example = if matches!(number, Number::Int(_)) {
        "i32"
    } else {
        "f32"
    };
    BindError::NeedsCompiling(format!(
        "the code does not say which type the kernel takes; state it, as in `{{ {example} = {number} }}`"
    ))
}

fn flatten(arg: &Arg) -> Vec<&Arg> {
    match arg {
        Arg::Fields(fields) => fields.iter().flat_map(flatten).collect(),
        _ => vec![arg],
    }
}

/// Where the numbers and pointers of an argument go, if its parameter is only so many bytes, as a
/// struct is in PTX. They are then laid out as C would.
#[doc(hidden)]
pub fn untyped_fields(
    plan: &Plan,
    arg: &Arg,
    parameter: &Parameter,
) -> Result<Option<FieldLayout>, BindError> {
    let Parameter::Aggregate { bytes, fields } = parameter else {
        return Ok(None);
    };
    let is_untyped = *bytes > 0 && fields.iter().all(|it| it.1 == Parameter::Integer(1));
    let lists_bytes = matches!(arg, Arg::Bytes(_)) || flatten(arg).len() as u64 == *bytes;
    let is_whole = fields.len() as u64 == *bytes;
    if !is_untyped || !is_whole || lists_bytes {
        return Ok(None);
    }
    layout_within(plan, arg, Some(*bytes)).map(Some)
}

/// The [natural layout](natural_layout), without the padding at its end that passes `size`. A struct
/// may be aligned less strictly than the fields that a launch gives for it.
fn layout_within(plan: &Plan, arg: &Arg, size: Option<u64>) -> Result<FieldLayout, BindError> {
    let natural = natural_layout(plan, arg)?;
    let last = natural.fields.last();
    let end = last.map_or(0, |(at, field)| at + field.bytes().unwrap_or(0));
    let cut = size.filter(|it| (end..natural.bytes).contains(it));
    Ok(FieldLayout {
        bytes: cut.unwrap_or(natural.bytes),
        ..natural
    })
}

fn pack(
    plan: &Plan,
    whole: &Arg,
    size: u64,
    fields: &[(u64, Parameter)],
) -> Result<Bound, BindError> {
    let args = flatten(whole);
    if args.len() != fields.len() && !ends_in_padding(fields, args.len(), size) {
        let (wanted, given) = (fields.len(), args.len());
        return Err(BindError::Mismatch(format!(
            "the kernel takes an aggregate of {wanted} fields, but the launch gives {given}"
        )));
    }
    let (mut packed, mut pointers) = (vec![0; size as usize], Vec::new());
    for ((arg, (offset, field)), number) in args.iter().zip(fields).zip(1..) {
        let within = |error: BindError| match whole {
            Arg::Fields(_) => error.within(format_args!("field {number}")),
            _ => error,
        };
        match bind_one(plan, arg, field).map_err(within)? {
            Bound::Buffer(address) => pointers.push((*offset as usize, address)),
            Bound::Bytes { bytes, .. } => {
                packed[*offset as usize..][..bytes.len()].copy_from_slice(&bytes)
            }
            Bound::Null => {}
            Bound::Local(_) => {
                return Err(within(BindError::NeedsCompiling(
                    "the device cannot put local memory in an aggregate".into(),
                )));
            }
        }
    }
    Ok(Bound::Bytes {
        bytes: packed,
        pointers,
    })
}

/// Whether the fields after the first `given` can be tail padding, which clang spells as bytes.
fn ends_in_padding(fields: &[(u64, Parameter)], given: usize, size: u64) -> bool {
    let Some((given, rest)) = fields.split_at_checked(given) else {
        return false;
    };
    let widest = given
        .iter()
        .filter_map(|(_, field)| field.bytes())
        .max()
        .unwrap_or(0);
    let count = rest.len() as u64;
    count < widest
        && size.is_multiple_of(widest)
        && rest
            .iter()
            .cloned()
            .eq((size - count..size).map(|offset| (offset, Parameter::Integer(1))))
}

/// The layout that C gives a struct of these fields, where a nested list is a nested struct.
#[doc(hidden)]
pub fn natural_layout(plan: &Plan, arg: &Arg) -> Result<FieldLayout, BindError> {
    Ok(match (arg, value_of(plan, arg)) {
        (_, Some(value)) => FieldLayout::of(Parameter::Number(
            value.ty.ok_or_else(|| untyped(value.number))?,
        )),
        (Arg::Fields(fields), _) => {
            let members: Result<Vec<_>, _> = fields
                .iter()
                .map(|field| natural_layout(plan, field))
                .collect();
            FieldLayout::of_struct(members?)
        }
        (Arg::Bytes(bytes), _) => FieldLayout {
            align: 1,
            ..FieldLayout::of(Parameter::Opaque(Some(bytes.len() as u64)))
        },
        (Arg::Local(_), _) => FieldLayout::of(Parameter::Local),
        _ => FieldLayout::of(Parameter::Pointer),
    })
}

fn mismatch(plan: &Plan, arg: &Arg, parameter: &Parameter) -> BindError {
    let given = match arg {
        Arg::Buffer { buffer, .. } => format!("the buffer `{}`", plan.buffers[buffer.0].name),
        Arg::Scalar(scalar) => format!("the scalar `{}`", plan.scalars[scalar.0].name),
        Arg::Value(value) => format!("the number {}", value.number),
        Arg::Local(_) => "local memory".into(),
        Arg::Null => "a null pointer".into(),
        Arg::Fields(_) | Arg::Bytes(_) => "an aggregate".into(),
    };
    BindError::Mismatch(format!(
        "the kernel takes {parameter}, but the launch gives {given}"
    ))
}
