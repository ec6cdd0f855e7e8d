//! Step 1: listing what each function's own builtin calls ask for.

use crate::program::{Body, Program};
use crate::{Error, builtins};

/// After the existing entries come unnumbered ones in order of first call, then numbered ones, sorted.
pub fn run(program: &mut Program) -> Result<(), Error> {
    program.bodies.iter().try_for_each(Body::require_listed)?;
    let mut requests = builtins::requests(program)?;
    requests.sort_by_key(|request| request.entry.number.map(|_| request.entry));
    for request in requests {
        program[request.body].add(request.entry);
    }
    Ok(())
}
