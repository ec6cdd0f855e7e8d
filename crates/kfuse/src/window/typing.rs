//! Turns the raw bytes of a window's arguments into constants, scalars and pointers.
//!
//! | A number that | Becomes |
//! |---|---|
//! | The kernel never loads | Zero, whatever the window has there |
//! | Is a float | A run-time scalar |
//! | Is an integer, and the same in all samples | A constant, which the guard requires |
//! | Is an integer that has varied | A scalar, shared by all that have varied alike |
//!
//! Sharing lets the prover see that `x[i + offset]` is one element in two launches.

use std::collections::HashMap;
use std::ops::Range;

use fusion_engine::Guard;
use fusion_engine::remote::Refusal;
use fusion_plan::args::Parameter;
use fusion_plan::symbol::short_name;
use fusion_plan::{Arg, ElementType, Number, Plan, ScalarId, Step, Value};

use super::signature::Taken;

const POINTER_BYTES: usize = 8;

/// A window's plan, with arguments that suit its kernels.
pub(super) struct Typed {
    pub plan: Plan,
    pub guard: Guard,
    /// Where in the window's data each of the plan's scalars is.
    pub places: Vec<Range<usize>>,
}

/// The parts of one argument, each with its offset in the argument.
#[derive(Default)]
struct Pieces {
    size: usize,
    /// Where runs of bytes are in the window's data.
    runs: Vec<(usize, Range<usize>)>,
    /// The pointers that the front has recognized.
    pointers: Vec<(usize, Arg)>,
}

struct Typist<'a> {
    typed: Typed,
    samples: &'a [Vec<u8>],
    data: &'a [u8],
    /// How much of the data belongs to earlier arguments.
    position: usize,
    /// The scalar of the integers that have had these values.
    shared: HashMap<Vec<&'a [u8]>, ScalarId>,
}

/// Types a raw window's plan. The last of `samples` is the data that the plan has.
pub(super) fn apply(
    mut plan: Plan,
    signatures: &[Vec<Taken>],
    samples: &[Vec<u8>],
) -> Result<Typed, Refusal> {
    let mut steps = std::mem::take(&mut plan.steps);
    let mut typist = Typist {
        typed: Typed {
            plan,
            guard: Guard::default(),
            places: Vec::new(),
        },
        samples,
        data: samples.last().map_or(&[], Vec::as_slice),
        position: 0,
        shared: HashMap::new(),
    };
    for (step, signature) in steps.iter_mut().zip(signatures) {
        let Step::Launch(launch) = step else {
            continue;
        };
        for (index, (arg, taken)) in launch.args.iter_mut().zip(signature).enumerate() {
            *arg = typist.argument(arg, taken).map_err(|problem| {
                let kernel = short_name(&launch.kernel);
                Refusal::lasting(format!("argument {} of `{kernel}` {problem}", index + 1))
            })?;
        }
    }
    typist.typed.plan.steps = steps;
    Ok(typist.typed)
}

impl Typist<'_> {
    fn argument(&mut self, arg: &Arg, taken: &Taken) -> Result<Arg, &'static str> {
        let pieces = match (arg, &taken.parameter) {
            // Both are a size and no value to `clSetKernelArg`.
            (Arg::Local(_), Parameter::Pointer) => return Ok(Arg::Null),
            (Arg::Bytes(_), _) => self.split(std::slice::from_ref(arg)),
            (Arg::Fields(parts), _) => self.split(parts),
            // The front tells a buffer by its handle, which a number can equal.
            (Arg::Buffer { .. }, parameter) if *parameter != Parameter::Pointer => {
                return Err("is a number that looks like a buffer's handle");
            }
            _ => return Ok(arg.clone()),
        };
        let is_loaded = |bytes: Range<usize>| {
            let loaded = taken.loaded.as_ref();
            loaded.is_none_or(|it| it.iter().take(bytes.end).skip(bytes.start).any(|&it| it))
        };
        let (size, fields) = match &taken.parameter {
            Parameter::Aggregate { bytes, fields } => (*bytes, fields.clone()),
            lone => (lone.bytes().unwrap_or(0), vec![(0, lone.clone())]),
        };
        if size != pieces.size as u64 {
            return Err("has another size than kfuse finds for its type");
        }

        let span = |(at, field): &(u64, Parameter)| {
            *at as usize..(at + field.bytes().unwrap_or(0)) as usize
        };
        let mut is_gap = vec![true; pieces.size];
        fields.iter().for_each(|it| is_gap[span(it)].fill(false));
        // Padding is loaded when a struct is copied whole, and means nothing even then.
        if taken.has_union && (0..pieces.size).any(|at| is_gap[at] && is_loaded(at..at + 1)) {
            let place = pieces
                .place(0..pieces.size)
                .ok_or("has a pointer in a union")?;
            self.typed.guard.fix(place.start, &self.data[place.clone()]);
            return Ok(Arg::Bytes(self.data[place].to_vec()));
        }
        let field =
            |it: &(u64, Parameter)| self.field(&pieces, span(it), &it.1, is_loaded(span(it)));
        let mut args: Vec<_> = fields.iter().map(field).collect::<Result<_, _>>()?;
        Ok(match taken.parameter {
            Parameter::Aggregate { .. } => Arg::Fields(args),
            _ => args.remove(0),
        })
    }

    fn split(&mut self, parts: &[Arg]) -> Pieces {
        let mut pieces = Pieces::default();
        for part in parts {
            if let Arg::Bytes(bytes) = part {
                let place = self.position..self.position + bytes.len();
                self.position = place.end;
                pieces.runs.push((pieces.size, place));
                pieces.size += bytes.len();
            } else {
                pieces.pointers.push((pieces.size, part.clone()));
                pieces.size += POINTER_BYTES;
            }
        }
        pieces
    }

    fn field(
        &mut self,
        pieces: &Pieces,
        bytes: Range<usize>,
        field: &Parameter,
        is_loaded: bool,
    ) -> Result<Arg, &'static str> {
        let unsigned = [
            ElementType::U8,
            ElementType::U16,
            ElementType::U32,
            ElementType::U64,
        ];
        let ty = match *field {
            Parameter::Number(ty) => Some(ty),
            Parameter::Pointer => None,
            Parameter::Integer(_) | Parameter::Word => {
                (unsigned.into_iter()).find(|ty| ty.size() == bytes.len() as u64)
            }
            _ => return Err("has a type that a window cannot hold"),
        };
        let constant = |bits| {
            ty.map_or(Arg::Null, |ty| {
                Arg::Value(Value {
                    number: Number::from_bits(bits, ty),
                    ty: Some(ty),
                })
            })
        };
        if !is_loaded {
            return Ok(constant(0));
        }
        let pointer = pieces.pointers.iter().find(|(at, _)| *at == bytes.start);
        if let (Some((_, pointer)), Parameter::Pointer | Parameter::Word) = (pointer, field) {
            return Ok(pointer.clone());
        }
        let place = pieces
            .place(bytes)
            .ok_or("has numbers that look like a pointer")?;
        let mut bits = [0; 8];
        bits[..place.len()].copy_from_slice(&self.data[place.clone()]);
        let bits = u64::from_le_bytes(bits);

        let history: Vec<_> = self.samples.iter().map(|it| &it[place.clone()]).collect();
        let has_varied = history.iter().any(|it| *it != history[0]);
        match constant(bits) {
            Arg::Null if bits != 0 => Err("has a pointer to memory that kfuse does not know"),
            Arg::Value(value) if matches!(value.number, Number::Float(_)) => {
                Ok(self.scalar(value, place).into())
            }
            Arg::Value(value) if has_varied => {
                if let Some(&scalar) = self.shared.get(&history) {
                    let first = self.typed.places[scalar.0].start;
                    self.typed.guard.equate(first, place.start, place.len());
                    return Ok(scalar.into());
                }
                let scalar = self.scalar(value, place);
                self.shared.insert(history, scalar);
                Ok(scalar.into())
            }
            fixed => {
                self.typed.guard.fix(place.start, &self.data[place]);
                Ok(fixed)
            }
        }
    }

    fn scalar(&mut self, value: Value, place: Range<usize>) -> ScalarId {
        let Typed { plan, places, .. } = &mut self.typed;
        places.push(place);
        plan.add_scalar(format!("s{}", plan.scalars.len()), value)
    }
}

impl Pieces {
    /// Where some bytes of the argument are in the data, unless a pointer is among them.
    fn place(&self, bytes: Range<usize>) -> Option<Range<usize>> {
        self.runs.iter().find_map(|(at, run)| {
            let start = run.start + bytes.start.checked_sub(*at)?;
            (start + bytes.len() <= run.end).then_some(start..start + bytes.len())
        })
    }
}
