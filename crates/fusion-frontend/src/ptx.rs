//! PTX as a source, which `fusion-ptx` raises in this process.

use std::collections::HashSet;

use fusion_plan::Plan;
use fusion_plan::symbol::Name;
use fusion_ptx::Request;

/// The text of the IR. With a plan, the kernels that it cannot mean are left unread, as are the
/// variables that it can do without.
pub(crate) fn raise(
    bytes: &[u8],
    plan: Option<&Plan>,
    is_literal: bool,
) -> Result<Vec<u8>, fusion_ptx::Error> {
    let text = String::from_utf8_lossy(bytes);
    let launches = plan.into_iter().flat_map(Plan::launches);
    let launched: HashSet<_> = launches.map(|it| it.kernel.as_str()).collect();
    let is_launched = |symbol: &str| {
        launched.contains(symbol) || {
            let name = Name::of(symbol);
            launched.iter().any(|it| name.fit(it).is_some())
        }
    };
    let request = Request {
        kernels: plan.map(|_| &is_launched as _),
        all_variables: plan.is_none_or(|it| it.buffers.iter().any(|it| it.symbol.is_some())),
        is_literal,
    };
    Ok(fusion_ptx::raise(&fusion_ptx::parse(&text)?, &request)?.into_bytes())
}
