//! The rules that every plan obeys, whether it was read or built in code.
//!
//! The reader applies each rule to the item it has just read, so that it can point at the place.

use std::collections::HashSet;

use crate::error::Result;
use crate::formula::check_rounds;
use crate::{
    Arg, Buffer, BufferId, ElementType, Error, Init, Launch, Number, Plan, SourceId, Step,
    Temporary, Value, init, limits,
};

impl Plan {
    /// Checks all that can be checked without the kernels: names, ids, ranges, views, sizes and
    /// the [`limits`]. A plan that was read from text has passed already.
    pub fn validate(&self) -> Result<()> {
        let mut names = HashSet::new();
        let scalar_names = self.scalars.iter().map(|scalar| &scalar.name);
        for each in scalar_names.chain(self.buffers.iter().map(|buffer| &buffer.name)) {
            name(each)?;
            if !names.insert(each) {
                return Err(defined_twice(each));
            }
        }
        for scalar in &self.scalars {
            value(scalar.value)
                .map_err(|error| error.within(format!("scalar `{}`", scalar.name)))?;
        }
        for each in &self.buffers {
            buffer(self, each).map_err(|error| error.within(format!("buffer `{}`", each.name)))?;
        }
        steps(self, &self.steps, &[], &mut 0)
    }
}

/// `loops` are the counts of the loops around the steps, outermost first.
fn steps(plan: &Plan, list: &[Step], loops: &[u64], count: &mut usize) -> Result<()> {
    nesting(loops.len())?;
    for each in list {
        if let Step::Repeat {
            count: rounds,
            body,
        } = each
        {
            steps(plan, body, &[loops, &[*rounds]].concat(), count)?;
            continue;
        }
        *count += 1;
        step_count(*count)?;
        step(plan, each, loops).map_err(|error| match each {
            Step::Launch(launch) => error.within(format!("launch {count} (`{}`)", launch.kernel)),
            _ => error.within(format!("launch {count}")),
        })?;
    }
    Ok(())
}

pub(crate) fn nesting(depth: usize) -> Result<()> {
    if depth > limits::NESTING {
        let message = format!("nested more than {} levels deep", limits::NESTING);
        return Err(Error::limit(message));
    }
    Ok(())
}

pub(crate) fn step_count(count: usize) -> Result<()> {
    if count > limits::STEPS {
        return Err(too_many_steps().with_help("state a loop once, with `repeat`"));
    }
    Ok(())
}

pub(crate) fn too_many_steps() -> Error {
    Error::limit(format!("the plan has more than {} steps", limits::STEPS))
}

/// Names become file names, as in `NAME.npy`, so they must not lead out of a folder.
pub(crate) fn name(name: &str) -> Result<()> {
    if name.len() > limits::NAME_BYTES {
        let message = format!("a name is longer than {} bytes", limits::NAME_BYTES);
        return Err(Error::limit(message));
    }
    if name.is_empty() || name.contains(|c: char| c.is_control() || "/\\:".contains(c)) {
        return Err(Error::invalid(format!("{name:?} cannot be a name")).with_help(
            "names are also file names: not empty, and without `/`, `\\`, `:` or control characters",
        ));
    }
    Ok(())
}

pub(crate) fn defined_twice(name: &str) -> Error {
    Error::invalid(format!("`{name}` is defined twice"))
        .with_help("constants, scalars and buffers share one set of names")
}

pub(crate) fn value(value: Value) -> Result<()> {
    value
        .ty
        .map_or(Ok(()), |ty| bits(value.number, ty).map(drop))
}

pub(crate) fn bits(number: Number, ty: ElementType) -> Result<u64> {
    number
        .to_bits(ty)
        .ok_or_else(|| Error::invalid(format!("{ty} cannot hold {number}")))
}

pub(crate) fn buffer(plan: &Plan, buffer: &Buffer) -> Result<()> {
    contents(buffer)?;
    match (&buffer.symbol, buffer.source) {
        (Some(symbol), _) if symbol.is_empty() || symbol.contains(char::is_control) => {
            Err(Error::invalid(format!("{symbol:?} cannot be a variable's name")).about("symbol"))
        }
        (None, Some(_)) => Err(Error::invalid("`source` goes with `symbol`").about("source")),
        (_, Some(SourceId(index))) => item(&plan.sources, index, "source").map(drop),
        (_, None) => Ok(()),
    }
}

pub(crate) fn contents(buffer: &Buffer) -> Result<()> {
    shape(buffer).map_err(|error| error.about("shape"))?;
    match buffer.init {
        Init::Constant(number) => {
            bits(number, buffer.ty).map_err(|error| error.about("init"))?;
        }
        Init::Random(range) => {
            init::Bounds::new(buffer.ty, range).map_err(|error| error.about("range"))?;
        }
        Init::Iota | Init::File(_) | Init::Undefined => {}
    }
    if let Temporary::Parts(parts) = &buffer.temporary
        && let Some(part) = parts
            .iter()
            .find(|part| part.start > part.end || part.end > buffer.elements())
    {
        return Err(Error::invalid(format!(
            "the temporary part {part:?} lies outside the buffer's {} elements",
            buffer.elements()
        ))
        .with_help("`offset` and `count` are in elements")
        .about("temporary"));
    }
    Ok(())
}

fn shape(buffer: &Buffer) -> Result<()> {
    if buffer.shape.len() > limits::RANK {
        Err(Error::limit(format!(
            "the shape has more than {} extents",
            limits::RANK
        )))
    } else if buffer.elements() == 0 {
        Err(Error::invalid("the buffer is empty").with_help("every extent must be at least 1"))
    } else if buffer.bytes() > limits::BUFFER_BYTES {
        Err(Error::limit(format!(
            "shape {:?} of {} passes the limit of {} GiB for one buffer",
            buffer.shape,
            buffer.ty,
            limits::BUFFER_BYTES >> 30
        )))
    } else {
        Ok(())
    }
}

/// Checks one step, but not the body of a loop.
pub(crate) fn step(plan: &Plan, step: &Step, loops: &[u64]) -> Result<()> {
    match step {
        Step::Launch(each) => launch(plan, each, loops),
        Step::Fill { buffer, value } => bits(*value, buffer_at(plan, *buffer)?.ty)
            .map(drop)
            .map_err(|error| error.about("value")),
        Step::Copy { from, to } => copy(plan, *from, *to).map_err(|error| error.about("to")),
        Step::External { reads, writes, .. } => reads
            .iter()
            .chain(writes)
            .try_for_each(|&id| buffer_at(plan, id).map(drop)),
        Step::Repeat { .. } => Ok(()),
    }
}

fn copy(plan: &Plan, from: BufferId, to: BufferId) -> Result<()> {
    let (source, target) = (buffer_at(plan, from)?, buffer_at(plan, to)?);
    if from == to {
        return Err(Error::invalid(format!(
            "`{}` is copied onto itself",
            source.name
        )));
    }
    if source.bytes() != target.bytes() {
        return Err(Error::invalid(format!(
            "cannot copy the {} bytes of `{}` to the {} bytes of `{}`",
            source.bytes(),
            source.name,
            target.bytes(),
            target.name
        ))
        .with_help("a copy takes a whole buffer to another of the same size"));
    }
    Ok(())
}

fn launch(plan: &Plan, launch: &Launch, loops: &[u64]) -> Result<()> {
    if launch.kernel.is_empty() || launch.kernel.contains(char::is_control) {
        let message = format!("{:?} cannot be a kernel's name", launch.kernel);
        return Err(Error::invalid(message).about("kernel"));
    }
    if let Some(SourceId(index)) = launch.source {
        item(&plan.sources, index, "source")?;
    }
    range(launch)?;
    local_bytes(launch.shared).map_err(|error| error.about("shared"))?;
    if let Some(size) = launch.subgroup
        && !(size.is_power_of_two() && size <= 128)
    {
        return Err(
            Error::invalid(format!("a sub-group cannot have {size} work-items"))
                .with_help("use a power of two up to 128")
                .about("subgroup"),
        );
    }
    for (each, number) in launch.args.iter().zip(1..) {
        let within = |error: Error| error.within(format!("argument {number}"));
        arg(plan, (launch, loops), each, 0).map_err(within)?;
    }
    // One that no argument stands for is worked out all the same.
    (launch.formulas.iter()).try_for_each(|it| check_rounds(it, loops, |_| Ok(())))
}

fn range(launch: &Launch) -> Result<()> {
    let global = &launch.global;
    let refuse = |key, message: String| Error::invalid(message).about(key);
    if !(1..=3).contains(&global.len()) {
        let message = format!("a range has one to three dimensions, not {}", global.len());
        return Err(refuse("global", message));
    }
    let offset = Some(&launch.offset).filter(|offset| !offset.is_empty());
    for (key, list) in [("local", launch.local.as_ref()), ("offset", offset)] {
        if let Some(list) = list.filter(|list| list.len() != global.len()) {
            let message = format!("`{key}` is {list:?} but `global` is {global:?}");
            return Err(refuse(key, message).with_help("give both the same number of dimensions"));
        }
    }
    let local = launch.local.as_deref().unwrap_or_default();
    if local.contains(&0) {
        return Err(refuse("local", format!("the group {local:?} is empty"))
            .with_help("every size must be at least 1"));
    }
    let too_large =
        || Error::limit("the range is too large: work-items and their ids stop at 2^62");
    if global
        .iter()
        .fold(1, |items, &size| size.max(1).saturating_mul(items))
        > limits::WORK_ITEMS
    {
        return Err(too_large().about("global"));
    }
    let mut ends = global
        .iter()
        .zip(&launch.offset)
        .map(|(size, first)| size.saturating_add(*first));
    if ends.any(|end| end > limits::WORK_ITEMS) {
        return Err(too_large().about("offset"));
    }
    match global.iter().zip(local).find(|(global, local)| !global.is_multiple_of(**local)) {
        Some((global, local)) => Err(refuse(
            "local",
            format!("the group size {local} does not divide the global size {global}"),
        )
        .with_help(format!(
            "if the kernel checks its bounds, use \"round_up({global}, {local})\"; otherwise leave `local` out"
        ))),
        None => Ok(()),
    }
}

pub(crate) fn arg(
    plan: &Plan,
    (launch, loops): (&Launch, &[u64]),
    each: &Arg,
    depth: usize,
) -> Result<()> {
    nesting(depth)?;
    let formula = launch.formula_of(each).map(|index| &launch.formulas[index]);
    match each {
        Arg::Buffer { buffer, offset } => {
            let buffer = buffer_at(plan, *buffer)?;
            match formula {
                Some(formula) => check_rounds(formula, loops, |it| view(buffer, it, launch)),
                None => view(buffer, (*offset).into(), launch),
            }
        }
        Arg::Scalar(scalar) => match formula {
            Some(formula) => check_rounds(formula, loops, |it| by_round(it, formula.ty)),
            None => item(&plan.scalars, scalar.0, "scalar").map(drop),
        },
        Arg::Value(each) => value(*each),
        Arg::Local(0) => Err(Error::invalid("local memory must have at least one byte")),
        Arg::Local(bytes) => local_bytes(*bytes),
        Arg::Fields(fields) => fields
            .iter()
            .try_for_each(|field| arg(plan, (launch, loops), field, depth + 1)),
        Arg::Null | Arg::Bytes(_) => Ok(()),
    }
}

/// A launch that does nothing may have views past the end, as in the last round of a loop.
pub(crate) fn view(buffer: &Buffer, offset: i128, launch: &Launch) -> Result<()> {
    let end = match launch.is_empty() {
        true => 2 * limits::BUFFER_BYTES,
        false => buffer.elements(),
    };
    if !(0..end.into()).contains(&offset) {
        return Err(Error::invalid(format!(
            "the view starts at element {offset}, but `{}` has {} elements",
            buffer.name,
            buffer.elements()
        ))
        .with_help("a view's `offset` counts elements, not bytes"));
    }
    Ok(())
}

/// One value of a formula for a number.
fn by_round(number: i128, ty: Option<ElementType>) -> Result<()> {
    if !(i64::MIN.into()..=u64::MAX.into()).contains(&number) {
        return Err(Error::invalid(format!("{number} does not fit 64 bits")));
    }
    let number = Number::Int(number);
    value(Value { number, ty })
}

fn local_bytes(bytes: u64) -> Result<()> {
    if bytes > limits::LOCAL_BYTES {
        let limit = limits::LOCAL_BYTES;
        return Err(Error::limit(format!(
            "{bytes} bytes of local memory pass the limit of {limit}"
        )));
    }
    Ok(())
}

fn buffer_at(plan: &Plan, id: BufferId) -> Result<&Buffer> {
    item(&plan.buffers, id.0, "buffer")
}

fn item<'a, T>(list: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    list.get(index).ok_or_else(|| {
        Error::invalid(format!(
            "there is no {what} with id {index}: the plan has {}",
            list.len()
        ))
    })
}
