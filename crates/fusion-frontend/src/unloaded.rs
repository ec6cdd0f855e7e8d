//! Clears the bytes of a launch's arguments that its kernel of PTX never loads.
//!
//! A recorded launch holds whole structs, with garbage and stale pointers in their spare fields.
//! Cleared, two launches that differ only there are the same launch, to the scheduler and to a cache.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fusion_plan::symbol::{Name, best_fits};
use fusion_plan::{Arg, ElementType, Launch, Number, Plan, SourceKind, Step, Value, args};

/// What each kernel of one source loads.
pub struct Loads(Vec<Kernel>);

struct Kernel {
    symbol: String,
    name: OnceLock<Name>,
    parameters: Vec<Parameter>,
}

struct Parameter {
    bytes: u64,
    /// Whether it takes a buffer as well as an integer.
    is_word: bool,
    loaded: Vec<Range<u64>>,
}

impl Loads {
    /// Reads PTX. What is malformed has no kernels here, and is refused when it is translated.
    pub fn of(ptx: &[u8]) -> Self {
        let text = String::from_utf8_lossy(ptx);
        let functions = fusion_ptx::parse(&text).map_or(Vec::new(), |it| it.functions);
        let kernels = functions
            .iter()
            .filter(|it| it.is_kernel && it.body.is_some());
        let kernels = kernels.map(|kernel| {
            let parameters =
                (kernel.parameters.iter().zip(kernel.loaded_bytes())).map(|(it, loaded)| {
                    Parameter {
                        bytes: it.bytes().unwrap_or(0),
                        is_word: it.lengths.is_empty() && matches!(it.ty, "u64" | "s64" | "b64"),
                        loaded,
                    }
                });
            Kernel {
                symbol: kernel.name.to_owned(),
                name: OnceLock::new(),
                parameters: parameters.collect(),
            }
        });
        Self(kernels.collect())
    }
}

/// A valid plan, with zeros for what is never loaded. `read` gives the [`Loads`] of a source's bytes.
pub fn without_unloaded(plan: &Plan, read: impl Fn(&[u8]) -> Arc<Loads>) -> Cow<'_, Plan> {
    if !plan.sources.iter().any(|it| it.kind == SourceKind::Ptx) || plan.validate().is_err() {
        return Cow::Borrowed(plan);
    }
    let sources = plan.sources.iter().map(|source| {
        let bytes = (source.kind == SourceKind::Ptx).then(|| source.bytes().ok())??;
        Some(read(&bytes))
    });
    let (sources, mut cleared): (Vec<_>, _) = (sources.collect(), plan.clone());
    clear_steps(plan, &sources, &mut cleared.steps);
    Cow::Owned(cleared)
}

fn clear_steps(plan: &Plan, sources: &[Option<Arc<Loads>>], steps: &mut [Step]) {
    for step in steps {
        match step {
            Step::Repeat { body, .. } => clear_steps(plan, sources, body),
            Step::Launch(launch) if let Some(kernel) = kernel_of(launch, sources) => {
                let stand_ins = launch.args_with(&[]);
                let mut args = std::mem::take(&mut launch.args);
                for ((arg, stand_in), parameter) in
                    args.iter_mut().zip(stand_ins).zip(&kernel.parameters)
                {
                    parameter.clear(plan, launch, arg, &stand_in);
                }
                launch.args = args;
            }
            _ => {}
        }
    }
}

/// The kernel of PTX that a launch is sure to mean.
fn kernel_of<'a>(launch: &Launch, sources: &'a [Option<Arc<Loads>>]) -> Option<&'a Kernel> {
    let searched = launch.source.map_or(sources, |it| &sources[it.0..=it.0]);
    let kernels = || searched.iter().flatten().flat_map(|it| &it.0);
    let mut found: Vec<_> = kernels().filter(|it| it.symbol == launch.kernel).collect();
    if found.is_empty() && searched.iter().all(Option::is_some) {
        let fit = |it: &&Kernel| {
            it.name
                .get_or_init(|| Name::of(&it.symbol))
                .fit(&launch.kernel)
        };
        found = best_fits(kernels(), fit);
    }
    match found[..] {
        [only] if only.parameters.len() == launch.args.len() => Some(only),
        _ => None,
    }
}

impl Parameter {
    fn is_loaded(&self, byte: u64) -> bool {
        self.loaded.iter().any(|it| it.contains(&byte))
    }

    /// What does not suit the parameter stays unsuited. `stand_in` is `arg` without placeholders.
    fn clear(&self, plan: &Plan, launch: &Launch, arg: &mut Arg, stand_in: &Arg) {
        let layout = args::natural_layout(plan, stand_in).ok();
        let is_word = match (&*arg, &layout) {
            (Arg::Buffer { .. } | Arg::Null, _) => launch.formula_of(arg).is_none(),
            (Arg::Value(it), Some(layout)) => layout.bytes == 8 && it.ty != Some(ElementType::F64),
            (Arg::Bytes(bytes), _) => bytes.len() == 8,
            _ => false,
        };
        match (arg, layout) {
            (arg, _) if self.is_word && is_word && self.loaded.is_empty() => *arg = Arg::Null,
            (Arg::Value(untyped), None) if self.loaded.is_empty() => {
                untyped.number = Number::Int(0)
            }
            (Arg::Buffer { .. } | Arg::Null, _) | (_, None) => {}
            // A list of as many fields as there are bytes has one for each.
            (_, Some(layout))
                if layout.fields.len() as u64 == self.bytes && layout.bytes != self.bytes => {}
            (arg, Some(layout)) => {
                let mut offsets = layout.fields.iter().map(|it| it.0);
                self.clear_fields(launch, arg, &mut offsets);
            }
        }
    }

    fn clear_fields(&self, launch: &Launch, arg: &mut Arg, offsets: &mut dyn Iterator<Item = u64>) {
        if let Arg::Fields(fields) = arg {
            return fields
                .iter_mut()
                .for_each(|it| self.clear_fields(launch, it, offsets));
        }
        let Some(at) = offsets.next().filter(|_| launch.formula_of(arg).is_none()) else {
            return;
        };
        let mask = |bytes: u64| {
            let loaded = (0..bytes).filter(|it| self.is_loaded(at + it));
            loaded.fold(0u64, |mask, byte| mask | 0xff << (8 * byte))
        };
        match *arg {
            Arg::Buffer { .. } | Arg::Null if mask(8) == 0 => *arg = 0i64.into(),
            Arg::Value(Value {
                number,
                ty: Some(ty),
            }) if let Some(bits) = number.to_bits(ty) => {
                let mask = mask(ty.size());
                if mask == 0 || !ty.is_float() && bits & !mask != 0 {
                    let (number, ty) = (Number::from_bits(bits & mask, ty), Some(ty));
                    *arg = Arg::Value(Value { number, ty });
                }
            }
            Arg::Bytes(ref mut bytes) => {
                let unloaded = (at..).zip(bytes).filter(|it| !self.is_loaded(it.0));
                unloaded.for_each(|(_, byte)| *byte = 0);
            }
            _ => {}
        }
    }
}
