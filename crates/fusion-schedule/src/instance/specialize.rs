//! Makes an instance of every entry of a plan.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use fusion_core::{
    Effect, Mapping, NdRange, Remapper, Requirements, Spaces, effect_of, optimize, poison,
    remap_queries, seams,
};
use fusion_llvm::{Function, Global, Opcode, Value};
use fusion_plan::{ElementType, Launch, ScalarId, Step};

use super::arguments::{self, Filling, Given};
use super::formulas::{Formulas, Splitter, position_or_push};
use super::symbols::{self, Symbol};
use super::{
    Binding, Instance, Modes, calls, guards, locals, overflow, restrict, sources, spaces,
    subgroups, tables, wrapper,
};
use crate::compilation::Compilation;
use crate::round::RoundValue;
use crate::{EntryId, Error};

pub(crate) struct Specialized<'ctx> {
    /// One for each entry. An external step has none, and nor has a launch that does nothing.
    pub entries: Vec<Option<(Rc<Instance<'ctx>>, Vec<Binding>)>>,
    /// The type of each scalar in the fused plan, and then of each of `round_values`.
    pub scalars: Vec<ElementType>,
    pub round_values: Vec<RoundValue>,
}

/// All that an instance depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Order<'ctx> {
    code: Code<'ctx>,
    range: NdRange,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Code<'ctx> {
    Kernel {
        kernel: Function<'ctx>,
        given: Vec<Given<'ctx>>,
        formulas: Formulas,
        /// Those that the buffers of its last bindings are.
        variables: Vec<Global<'ctx>>,
        subgroup: Option<u32>,
        shared: u64,
        /// For each binding, the first that names the same buffer or scalar.
        firsts: Vec<usize>,
    },
    /// Elements of this size are set to these bits, or else copied.
    Elementwise(u64, Option<u64>),
}

type Ordered<'ctx> = Option<(Order<'ctx>, Vec<Binding>)>;

pub(crate) fn specialize<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    find_kernel: &dyn Fn(&Launch) -> Result<Function<'ctx>, String>,
) -> Result<Specialized<'ctx>, Error> {
    let steps = &cx.steps;
    let blame = |index: usize, problem| Error::at(EntryId(index + 1), steps[index], problem);
    let (mut symbols, mut round_values) = (symbols::list(cx)?, Vec::new());
    let orders = (cx.plan.loop_counts().into_iter().enumerate()).map(|(index, counts)| {
        let step = (steps[index], &counts[..]);
        order(cx, step, find_kernel, &symbols, &mut round_values)
            .map_err(|problem| blame(index, problem))
    });
    let mut orders = orders.collect::<Result<Vec<_>, _>>()?;
    let mut scalars = type_scalars(cx, &mut orders);
    scalars.extend(round_values.iter().map(RoundValue::ty));

    let mut seen = HashSet::new();
    let distinct = orders
        .iter()
        .enumerate()
        .filter_map(|(index, order)| Some((index, &order.as_ref()?.0)))
        .filter(|(_, order)| seen.insert(*order));
    let blame_core = |index: usize, error| Error::blaming(EntryId(index + 1), steps[index], error);
    let (mut launched, mut checked) = (HashSet::new(), Vec::new());
    for (index, order) in distinct {
        if let Code::Kernel { kernel, .. } = order.code
            && launched.insert(kernel)
            && let Some(problem) = kernel.passed_limit()
        {
            return Err(blame(index, problem));
        }
        let modes = modes(cx, order).map_err(|error| blame_core(index, error))?;
        let restricted = match &order.code {
            Code::Kernel {
                kernel,
                given,
                firsts,
                ..
            } => restrict::find(*kernel, given, firsts),
            Code::Elementwise(..) => Vec::new(),
        };
        checked.push((index, order, modes, restricted));
    }
    let distinct = checked;
    sources::prepare(cx, &launched)?;
    let wrappers: Vec<_> = distinct
        .iter()
        .map(|(_, order, modes, _)| wrap(cx, order, modes))
        .collect();
    optimize::inline(cx.module, &cx.machine)?;
    calls::resolve(cx, &wrappers)?;
    for ((_, order, ..), &function) in distinct.iter().zip(&wrappers) {
        replace_variables(cx, order, function);
    }
    for symbol in &mut symbols {
        symbol.erase();
        if let Some(position) = wrappers.iter().position(|&it| symbol.is_reached_by(it)) {
            let name = &cx.plan.buffers[symbol.buffer.0].name;
            let problem = format!(
                "it reaches the variable that is the buffer `{name}` through another variable, or \
                 in a function that cannot be inlined; pass the buffer as an argument"
            );
            return Err(blame(distinct[position].0, problem));
        }
    }
    for function in cx.module.definitions() {
        seams::commit_to_fma(cx.module, function);
    }

    let mut instances = HashMap::new();
    for ((index, order, modes, restricted), function) in distinct.into_iter().zip(wrappers) {
        let instance =
            finish(cx, function, order, modes).map_err(|error| blame_core(index, error))?;
        if instance.0.summary.unknown.is_some() {
            restrict::state(instance.0.function, &restricted);
        }
        instances.insert(order, instance);
    }
    let entries = orders.iter().map(|order| {
        order.as_ref().map(|(order, bindings)| {
            (
                instances[order].0.clone(),
                [&bindings[..], &instances[order].1].concat(),
            )
        })
    });
    Ok(Specialized {
        entries: entries.collect(),
        scalars,
        round_values,
    })
}

/// `counts` are those of the loops around the step. What it needs of them joins `round_values`.
fn order<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    (step, counts): (&Step, &[u64]),
    find_kernel: &dyn Fn(&Launch) -> Result<Function<'ctx>, String>,
    symbols: &[Symbol<'ctx>],
    round_values: &mut Vec<RoundValue>,
) -> Result<Ordered<'ctx>, String> {
    let (plan, target) = (cx.plan, cx.target);
    let elementwise = |size: u64, bits, buffers: &[fusion_plan::BufferId]| {
        let range = NdRange::new(&[plan.buffers[buffers[0].0].bytes() / size], None, &[])
            .map_err(|error| error.to_string())?;
        Ok(Some((
            Order {
                code: Code::Elementwise(size, bits),
                range,
            },
            buffers.iter().copied().map(Binding::Buffer).collect(),
        )))
    };
    let launch = match *step {
        Step::Launch(ref launch) => launch,
        Step::Fill { buffer, value } => {
            let ty = plan.buffers[buffer.0].ty;
            return elementwise(
                ty.size(),
                Some(
                    value
                        .to_bits(ty)
                        .ok_or_else(|| format!("{value} is not a {ty}"))?,
                ),
                &[buffer],
            );
        }
        Step::Copy { from, to } => {
            return elementwise(
                plan.buffers[to.0]
                    .ty
                    .size()
                    .min(plan.buffers[from.0].ty.size()),
                None,
                &[to, from],
            );
        }
        _ => return Ok(None),
    };
    let kernel = find_kernel(launch)?;
    if kernel.ty().is_variadic() {
        return Err("a kernel cannot take a variable number of arguments".to_owned());
    }
    let (mut splitter, layout) = (Splitter::new(launch, counts), cx.module.layout());
    let (given, mut bindings) =
        arguments::bind(plan, kernel, &mut splitter, layout, target.spaces())?;
    if splitter.is_idle() {
        return Ok(None);
    }
    let dimensions = launch.global.len().min(3);
    let required = target.required_group(kernel);
    let local = launch
        .local
        .as_deref()
        .or(required.as_ref().map(|required| &required[..dimensions]));
    let range =
        NdRange::new(&launch.global, local, &launch.offset).map_err(|error| error.to_string())?;
    if let Some([x, y, z]) = required.filter(|&required| Some(required) != range.local()) {
        return Err(format!(
            "the kernel requires groups of {x}x{y}x{z}, but the launch is {range}"
        ));
    }
    let subgroup = match (launch.subgroup, target.required_subgroup(kernel)) {
        (Some(stated), Some(required)) if stated != required => {
            return Err(format!(
                "the kernel requires sub-groups of {required}, but the launch states {stated}"
            ));
        }
        (stated, required) => stated.or(required),
    };
    let formulas = splitter.formulas;
    bindings.extend(formulas.values.iter().map(|value| {
        let position = position_or_push(round_values, value.clone());
        Binding::Scalar(ScalarId(plan.scalars.len() + position))
    }));
    let reached = symbols.iter().filter(|it| it.is_reached_by(kernel));
    bindings.extend(reached.clone().map(|it| Binding::Buffer(it.buffer)));
    let mut seen = HashMap::new();
    let firsts = bindings
        .iter()
        .enumerate()
        .map(|(index, &binding)| match binding {
            Binding::Local { .. } => index,
            _ => *seen.entry(binding).or_insert(index),
        });
    let firsts = firsts.collect();
    Ok(Some((
        Order {
            code: Code::Kernel {
                kernel,
                given,
                formulas,
                variables: reached.map(|it| it.variable).collect(),
                subgroup,
                shared: launch.shared,
                firsts,
            },
            range,
        },
        bindings,
    )))
}

/// Gives each scalar one type that serves all its uses.
fn type_scalars(cx: &Compilation, orders: &mut [Ordered]) -> Vec<ElementType> {
    let scalars = &cx.plan.scalars;
    let mut uses = Vec::new();
    for (order, bindings) in orders.iter_mut().flatten() {
        let Code::Kernel { given, .. } = &mut order.code else {
            continue;
        };
        let holes = given
            .iter_mut()
            .filter_map(|given| {
                if let Given::Value { holes, .. } = given {
                    Some(holes)
                } else {
                    None
                }
            })
            .flatten();
        let types = holes.filter_map(|hole| {
            if let Filling::Scalar(ty) = &mut hole.filling {
                Some(ty)
            } else {
                None
            }
        });
        let ids = bindings.iter().filter_map(|binding| {
            if let Binding::Scalar(id) = binding {
                Some(id.0)
            } else {
                None
            }
        });
        uses.extend(ids.zip(types));
    }
    let mut types: Vec<_> = scalars.iter().map(|scalar| scalar.value.ty).collect();
    for (id, wanted) in &uses {
        types[*id] = Some(types[*id].map_or(**wanted, |ty| arguments::common_type(ty, **wanted)));
    }
    let unused = |number: fusion_plan::Number| {
        if matches!(number, fusion_plan::Number::Int(_))
            && number.to_bits(ElementType::I64).is_some()
        {
            ElementType::I64
        } else {
            ElementType::F64
        }
    };
    let types: Vec<_> = types
        .into_iter()
        .zip(scalars)
        .map(|(ty, scalar)| ty.unwrap_or_else(|| unused(scalar.value.number)))
        .collect();
    uses.into_iter().for_each(|(id, ty)| *ty = types[id]);
    types
}

fn modes<'ctx>(cx: &Compilation, order: &Order<'ctx>) -> Result<Modes<'ctx>, fusion_core::Error> {
    Ok(match order.code {
        Code::Kernel {
            kernel, subgroup, ..
        } => Modes {
            requirements: Some(Requirements::of(cx.target, kernel)?),
            subgroup,
            shared: 0,
        },
        Code::Elementwise(..) => Modes::default(),
    })
}

fn wrap<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    order: &Order<'ctx>,
    modes: &Modes<'ctx>,
) -> Function<'ctx> {
    let function = match &order.code {
        Code::Kernel {
            kernel,
            given,
            formulas,
            firsts,
            ..
        } => wrapper::call(cx, *kernel, given, formulas, firsts),
        Code::Elementwise(size, bits) => wrapper::elementwise(cx, *size, *bits),
    };
    if let Some(requirements) = &modes.requirements {
        requirements.state_modes(function);
    }
    function
}

/// Has a wrapper whose kernel is inlined use its last parameters in place of variables.
fn replace_variables<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    order: &Order<'ctx>,
    function: Function<'ctx>,
) {
    if let Code::Kernel {
        variables, firsts, ..
    } = &order.code
    {
        for (&variable, &first) in variables.iter().rev().zip(firsts.iter().rev()) {
            symbols::replace(cx.module, function, variable, function.params()[first]);
        }
    }
}

/// Clang spells a null buffer as a cast of the generic null, which LLVM does not know to be the same.
fn unify_nulls(function: Function, spaces: Spaces) {
    let is_buffer = |value: Value| {
        let space = value.ty().address_space();
        [spaces.generic, spaces.global, spaces.constant]
            .map(Some)
            .contains(&space)
    };
    for instruction in function.instructions() {
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            if operand.is(Opcode::AddrSpaceCast)
                && operand.operand(0).is_zero()
                && is_buffer(operand)
                && is_buffer(operand.operand(0))
            {
                instruction.set_operand(index, operand.ty().zero());
            }
        }
    }
}

fn leave_constant_space<'ctx>(cx: &Compilation<'_, 'ctx>, function: Function<'ctx>) {
    let spaces = cx.target.spaces();
    let to_constant = |cast: Value| {
        cast.is(Opcode::AddrSpaceCast) && cast.ty().address_space() == Some(spaces.constant)
    };
    if function.instructions().into_iter().any(to_constant) {
        [spaces.global, spaces.private]
            .into_iter()
            .for_each(|home| seams::leave_constant_space(cx.module, function, spaces, home));
    }
}

/// Makes an instance of a wrapper whose kernel is inlined. Returns the bindings that this adds too.
fn finish<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    mut function: Function<'ctx>,
    order: &Order,
    mut modes: Modes<'ctx>,
) -> Result<(Rc<Instance<'ctx>>, Vec<Binding>), fusion_core::Error> {
    let (module, spaces, range) = (cx.module, cx.target.spaces(), order.range.without_offset());
    let functions = function.with_callees();
    for &each in &functions {
        cx.target.raise(module, each)?;
    }
    cx.target.confine(module, function);
    unify_nulls(function, spaces);
    subgroups::fold(cx, function, range, modes.subgroup);
    let mapping = if range.local().is_some() {
        Mapping::Groups
    } else {
        Mapping::Items
    };
    if let Some(remapper) = Remapper::new(order.range, range, mapping, 0) {
        remap_queries(module, function, &remapper, range);
    }
    leave_constant_space(cx, function);
    if tables::dissolve(cx, function, range)? {
        // The target may now see what an address from a table is.
        cx.target.raise(module, function)?;
        leave_constant_space(cx, function);
    }
    if spaces::fold(cx, function) {
        unify_nulls(function, spaces);
    }

    let shared = if let Code::Kernel { shared, .. } = order.code {
        shared
    } else {
        0
    };
    // Functions that were not inlined would still use the arrays themselves, and what is not known
    // may ask how much is dynamic.
    let is_known = |instruction| effect_of(cx.target, instruction) != Some(Effect::Unknown);
    let mut bindings = Vec::new();
    match (functions.len() == 1 && function.instructions().into_iter().all(is_known))
        .then(|| locals::as_parameters(cx, function, shared))
        .flatten()
    {
        Some(replaced) => (function, bindings) = replaced,
        None => modes.shared = shared,
    }
    poison::fold_conversions(module, function);
    overflow::restore_flags(cx, function, range)?;
    let mut instance = Instance::new(cx, function, range, modes.clone())?;
    if guards::open_single_rounds(cx, &instance.summary) {
        instance = Instance::new(cx, function, range, modes)?;
    }
    check_copied_parameters(&instance)?;
    Ok((instance, bindings))
}

/// A by-value argument becomes a private copy. Code that is not understood can tell that from the
/// parameter itself, which is what an attribute such as `__grid_constant__` promises it.
fn check_copied_parameters(instance: &Instance) -> Result<(), fusion_core::Error> {
    let is_copied = || (instance.function.instructions().iter()).any(|it| it.is(Opcode::Alloca));
    let requirements = instance.modes.requirements.as_ref();
    match (
        requirements.and_then(|it| it.on_parameter.as_ref()),
        &instance.summary.unknown,
    ) {
        (Some(name), Some(unknown)) if is_copied() => {
            Err(fusion_core::Error::Unsupported(format!(
                "a parameter asks for `{name}`, which cannot be kept in a kernel that {unknown}"
            )))
        }
        _ => Ok(()),
    }
}
