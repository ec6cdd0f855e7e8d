//! Finds the program-scope variables that a plan's buffers are. The front end and every device do
//! this alike.

use crate::symbol::{Name, best_fits};
use crate::{Buffer, BufferId, Plan, SourceId};

/// A variable that a source defines or declares.
#[derive(Clone, Debug)]
pub struct Variable {
    /// That source.
    pub source: SourceId,
    /// Its symbol there.
    pub symbol: String,
    /// Its size.
    pub bytes: u64,
    /// Where its contents come from.
    pub kind: Kind,
}

/// Where the contents of a variable come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The program may set them.
    Defined,
    /// Likewise, but another source may hold the definition.
    Declared,
    /// They never change, so the code may have copies of them.
    Fixed,
    /// Each group has its own.
    Local,
}

/// Each buffer that has a `symbol`, with the position of its variable.
pub fn find(plan: &Plan, variables: &[Variable]) -> Result<Vec<(BufferId, usize)>, String> {
    let mut found = Vec::<(BufferId, usize)>::new();
    for (id, buffer) in (0..).map(BufferId).zip(&plan.buffers) {
        let Some(wanted) = &buffer.symbol else {
            continue;
        };
        let within = |problem| format!("buffer `{}`: {problem}", buffer.name);
        let index = named(plan, buffer, wanted, variables).map_err(within)?;
        check(buffer, wanted, &variables[index]).map_err(within)?;
        if let Some((other, _)) = found.iter().find(|other| other.1 == index) {
            let other = &plan.buffers[other.0].name;
            return Err(within(format!(
                "the variable `{wanted}` is the buffer `{other}` already"
            )));
        }
        found.push((id, index));
    }
    Ok(found)
}

fn named(
    plan: &Plan,
    buffer: &Buffer,
    wanted: &str,
    variables: &[Variable],
) -> Result<usize, String> {
    let is_searched = |it: &Variable| buffer.source.is_none_or(|source| source == it.source);
    let searched = || (0..variables.len()).filter(|&it| is_searched(&variables[it]));
    let name = |index: usize| Name::of(&variables[index].symbol);
    let mut found: Vec<_> = (searched().filter(|&it| variables[it].symbol == wanted)).collect();
    // CUDA's `gain` and another source's `static gain` have different symbols, but one name.
    let fits = best_fits(searched(), |&it| name(it).fit(wanted));
    if fits.len() > found.len() {
        found = fits;
    }
    for index in found
        .iter_mut()
        .filter(|it| variables[**it].kind == Kind::Declared)
    {
        let symbol = &variables[*index].symbol;
        let twins = (0..variables.len()).filter(|&it| variables[it].symbol == *symbol);
        let definition = twins.min_by_key(|&it| variables[it].kind == Kind::Declared);
        *index = definition.unwrap_or(*index);
    }
    found.sort_unstable();
    found.dedup();
    match found[..] {
        [only] => Ok(only),
        [] => {
            let names: Vec<_> = searched().map(name).collect();
            let spellings = names.iter().flat_map(|it| [it.bare(), &it.qualified]);
            let advice = match crate::nearest(wanted, spellings) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => {
                    "a `static` or `const` one exists only if a kernel reads it from memory".into()
                }
            };
            Err(format!("there is no variable `{wanted}`; {advice}"))
        }
        _ => {
            let describe = |&index: &usize| {
                let source = &plan.sources[variables[index].source.0].name;
                format!("`{}` in `{source}`", name(index).qualified)
            };
            Err(format!(
                "`{wanted}` fits {}; spell it out, or pick one with `source`",
                found.iter().map(describe).collect::<Vec<_>>().join(" and ")
            ))
        }
    }
}

fn check(buffer: &Buffer, wanted: &str, variable: &Variable) -> Result<(), String> {
    match variable.kind {
        Kind::Fixed => Err(format!(
            "the variable `{wanted}` is a constant, whose contents may be compiled into the kernels; \
             declare it without `const`, or in OpenCL C without `static`"
        )),
        Kind::Local => Err(format!(
            "the variable `{wanted}` is in local memory, where each group has its own"
        )),
        _ if variable.bytes != buffer.bytes() => Err(format!(
            "it has {} bytes, but the variable `{wanted}` has {}",
            buffer.bytes(),
            variable.bytes
        )),
        _ => Ok(()),
    }
}
