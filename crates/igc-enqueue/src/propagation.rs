//! Step 2: adding each function's list to those of its callers.
//!
//! Entries travel up the call graph until nothing changes, so recursion needs no case of its own,
//! and a number is translated at every call of a cycle.

use std::collections::{BTreeMap, BTreeSet};

use crate::entry::Entry;
use crate::program::{Body, BodyId, Program};
use crate::{Error, forwarding};

/// How a function comes by an implicit argument.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// It reads an intrinsic, which works if the kernel above it has the entry.
    Intrinsic,
    /// It has a parameter, so all its callers need one too.
    Parameter,
}

pub fn run(program: &mut Program) -> Result<(), Error> {
    program
        .bodies
        .iter()
        .try_for_each(Body::require_fixed_arity)?;
    let mut work = Vec::new();
    for id in program.ids() {
        let body = &program[id];
        work.extend(body.list.iter().enumerate().map(|(position, &entry)| {
            let settled = position < body.settled;
            (
                id,
                entry,
                if settled {
                    Need::Parameter
                } else {
                    Need::Intrinsic
                },
            )
        }));
    }

    let mut needs: BTreeMap<(BodyId, Entry), Need> = BTreeMap::new();
    while let Some((id, entry, mut need)) = work.pop() {
        if program[id].is_kernel || !entry.kind.has_intrinsic {
            need = Need::Parameter;
        }
        if needs.get(&(id, entry)).is_some_and(|&known| known >= need) {
            continue;
        }
        needs.insert((id, entry), need);
        for &call in &program[id].calls {
            work.push((
                call.caller,
                forwarding::translate(program, call, entry)?,
                need,
            ));
        }
    }

    let mut lists: BTreeMap<_, BTreeSet<_>> =
        program.ids().map(|id| (id, BTreeSet::new())).collect();
    for ((id, entry), need) in needs {
        if need == Need::Parameter {
            program[id].require_listed()?;
            lists.entry(id).or_default().insert(entry);
        }
    }
    for (id, entries) in lists {
        let body = &mut program[id];
        body.list.truncate(body.settled);
        entries.into_iter().for_each(|entry| body.add(entry));
    }
    Ok(())
}
