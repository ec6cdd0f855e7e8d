//! PTX as a source, which `fusion-ptx` raises in this process.

use std::cell::LazyCell;
use std::collections::HashSet;

use fusion_plan::symbol::Name;
use fusion_plan::{Plan, Source, SourceKind};
use fusion_ptx::{Linkage, Request};

use crate::Error;

/// How files start that are easily taken for PTX, and what to say of each.
const MISTAKEN: [(&[u8], &str); 4] = [
    (
        b"\x7fELF",
        "it is a cubin, which holds machine code; compile the kernels with `-ptx`",
    ),
    (
        b"\x50\xed\x55\xba",
        "it is a fat binary; `cuobjdump -xptx all` takes the PTX out of one",
    ),
    (b"\xff\xfe", "it is in UTF-16; save it as UTF-8"),
    (b"\xfe\xff", "it is in UTF-16; save it as UTF-8"),
];

/// The text of the IR. With a plan, the kernels that it cannot mean are left unread, as are the
/// functions and variables that it can do without.
pub(crate) fn raise(
    source: &Source,
    bytes: &[u8],
    plan: Option<&Plan>,
    is_literal: bool,
) -> Result<Vec<u8>, Error> {
    if let Some((_, problem)) = MISTAKEN.iter().find(|it| bytes.starts_with(it.0)) {
        return Err(Error::in_source(source, problem));
    }
    let text = String::from_utf8_lossy(bytes);
    let launches = plan.into_iter().flat_map(Plan::launches);
    let launched: HashSet<_> = launches.map(|it| it.kernel.as_str()).collect();
    let is_launched = |symbol: &str| {
        launched.contains(symbol) || {
            let name = Name::of(symbol);
            launched.iter().any(|it| name.fit(it).is_some())
        }
    };
    let imported = LazyCell::new(|| imports(&plan?.sources));
    let is_imported = |symbol: &str| {
        imported.as_ref().is_none_or(|it| it.contains(symbol)) || is_launched(symbol)
    };
    let request = Request {
        kernels: plan.map(|_| &is_launched as _),
        exports: Some(&is_imported),
        all_variables: plan.is_none_or(|it| it.buffers.iter().any(|it| it.symbol.is_some())),
        is_literal,
    };
    let raised = fusion_ptx::parse(&text).and_then(|it| fusion_ptx::raise(&it, &request));
    (raised.map(String::into_bytes)).map_err(|error| Error::in_source(source, error))
}

/// The symbols that some sources leave for another to define. `None` unless all are PTX.
fn imports(sources: &[Source]) -> Option<HashSet<String>> {
    let mut symbols = HashSet::new();
    for source in sources {
        let bytes = (source.kind == SourceKind::Ptx).then(|| source.bytes().ok())??;
        let text = String::from_utf8_lossy(&bytes);
        if text.contains(".extern") {
            let module = fusion_ptx::parse_headers(&text).ok()?;
            let functions = module.functions.iter().map(|it| (it.name, it.linkage));
            let all = functions.chain(module.variables.iter().map(|it| (it.name, it.linkage)));
            symbols.extend((all.filter(|it| it.1 == Linkage::Extern)).map(|it| it.0.to_owned()));
        }
    }
    Some(symbols)
}
