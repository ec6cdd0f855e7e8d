//! What is known of the kernels in a graph: their PTX, and which bytes of their arguments they load.
//!
//! The Python side keeps every module for which it gives PTX loaded, so those handles are never
//! reused. Nothing is remembered of other kernels.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use foldhash::HashMap;
use fusion_plan::symbol::short_name;
use fusion_ptx::{Module, StatementKind};
use pyo3::prelude::*;

use crate::driver::Function;
use crate::lock;
use crate::relations::Relations;

/// How the names of the compiler's own tables start. No program sets those.
const FIXED_VARIABLES: [&str; 2] = ["__cudart_", "$str"];

static KNOWN: LazyLock<Mutex<HashMap<Function, Arc<Kernel>>>> = LazyLock::new(Mutex::default);

pub struct Kernel {
    pub symbol: String,
    pub ptx: Arc<[u8]>,
    pub digest: [u8; 32],
    /// The size of each parameter.
    pub sizes: Vec<usize>,
    /// The bytes of each that it may load.
    pub loaded: Vec<Vec<Range<u64>>>,
    pub relations: Relations,
    /// Why no window can hold it, as a sentence. The compiler may find that out later.
    pub obstacle: OnceLock<String>,
}

/// The kernel, if `ptx_of` has PTX for its module.
pub fn find(function: Function, ptx_of: &Bound<'_, PyAny>) -> PyResult<Option<Arc<Kernel>>> {
    if let Some(kernel) = lock(&KNOWN).get(&function) {
        return Ok(Some(kernel.clone()));
    }
    let Ok(module) = function.module() else {
        return Ok(None);
    };
    let Some(ptx) = ptx_of.call1((module.0,))?.extract::<Option<String>>()? else {
        return Ok(None);
    };
    let mut kernel = Kernel {
        symbol: function.name()?,
        digest: blake3::hash(ptx.as_bytes()).into(),
        ptx: ptx.as_bytes().into(),
        sizes: function.parameter_sizes(),
        loaded: Vec::new(),
        relations: Relations::default(),
        obstacle: OnceLock::new(),
    };
    if let Err(why) = study(&ptx, &mut kernel) {
        kernel.obstacle = format!("`{}` {why}", short_name(&kernel.symbol)).into();
    }
    Ok(Some(
        lock(&KNOWN)
            .entry(function)
            .or_insert(Arc::new(kernel))
            .clone(),
    ))
}

/// Fills in what the PTX tells, or gives the kernel's obstacle as the rest of a sentence.
fn study(ptx: &str, kernel: &mut Kernel) -> Result<(), String> {
    let module = fusion_ptx::parse(ptx);
    let module = module.map_err(|error| format!("has PTX that kfuse cannot read: {error}"))?;
    let mut functions = module.functions.iter();
    let function = functions.find(|it| it.name == kernel.symbol && it.body.is_some());
    let function = function.ok_or("is not in its module's PTX")?;
    let sizes = function.parameters.iter().map(|it| it.bytes());
    if !sizes.eq(kernel.sizes.iter().map(|&it| Some(it as u64))) {
        return Err("has other parameters than its PTX states".into());
    }
    if let Some(name) = variable_of(&module, &kernel.symbol) {
        return Err(format!(
            "uses the variable `{name}`, which fused code would not share"
        ));
    }
    (kernel.loaded, kernel.relations) = (function.loaded_bytes(), Relations::of(function));
    Ok(())
}

/// A `__device__` or `__constant__` variable that the kernel or any device function names.
fn variable_of<'a>(module: &Module<'a>, kernel: &str) -> Option<&'a str> {
    let variables: HashSet<_> = (module.variables.iter())
        .filter(|it| matches!(it.space, "global" | "const"))
        .map(|it| it.name)
        .filter(|name| !FIXED_VARIABLES.iter().any(|it| name.starts_with(it)))
        .collect();
    let functions = module.functions.iter();
    let functions = functions.filter(|it| !it.is_kernel || it.name == kernel);
    let mut statements = functions.flat_map(|it| it.body.iter().flatten());
    statements.find_map(|statement| match &statement.kind {
        StatementKind::Instruction(it) => it.names().find(|name| variables.contains(name)),
        _ => None,
    })
}
