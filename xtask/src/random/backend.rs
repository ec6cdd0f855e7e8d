//! What it takes to write IR for a registered target without knowing which one it is.

use anyhow::{Result, ensure};
use fusion_core::neutral::Query;
use fusion_core::{NdRange, Target};
use fusion_llvm::{Context, Module};
use fusion_plan::{Arg, Launch, Source, SourceKind};
// Links the backends, which then register themselves.
use kfuse as _;

use super::PtxMode;

/// A target, with the conventions that its IR must follow.
pub struct TargetAbi {
    pub target: &'static dyn Target,
    pub arch: &'static str,
    /// The lines that state the triple and the data layout.
    pub module_header: String,
    pub kernel_convention: u32,
    /// How its code is to go through PTX, if at all.
    pub ptx: Option<PtxMode>,
}

impl TargetAbi {
    /// The target of that name, or all of them.
    pub fn select(name: Option<&str>) -> Result<Vec<Self>> {
        let targets = match name {
            Some(name) => vec![fusion_frontend::target_named(name)?],
            None => fusion_core::targets(),
        };
        ensure!(!targets.is_empty(), "no target is registered");
        targets.into_iter().map(Self::new).collect()
    }

    /// The same, or with a mode `nvptx` alone.
    pub fn select_for(name: Option<&str>, ptx: Option<PtxMode>) -> Result<Vec<Self>> {
        let all = Self::select(ptx.map_or(name, |_| Some("nvptx")))?;
        Ok(all.into_iter().map(|it| Self { ptx, ..it }).collect())
    }

    /// Learns the target's conventions from an empty kernel.
    pub fn new(target: &'static dyn Target) -> Result<Self> {
        let (context, arch) = (Context::new(), target.default_arch());
        let module = Module::new(&context, "kernels");
        target.machine(arch)?.adopt(&module);
        let module_header = module.to_string();
        let kernel = module.add_function("empty", module.ir().void().function(&[]));
        module.build_at_end(kernel.append_block("")).ret(None);
        target.mark_kernel(&module, kernel, &NdRange::new(&[1], None, &[])?, None)?;
        Ok(Self {
            target,
            arch,
            module_header,
            kernel_convention: kernel.convention().0,
            ptx: None,
        })
    }
}

/// OpenCL's function for a query, which every target understands.
pub fn builtin(query: Query) -> &'static str {
    match query {
        Query::GlobalId => "_Z13get_global_idj",
        Query::LocalId => "_Z12get_local_idj",
        Query::GroupId => "_Z12get_group_idj",
        Query::GlobalSize => "_Z15get_global_sizej",
        Query::LocalSize => "_Z14get_local_sizej",
        Query::GroupCount => "_Z14get_num_groupsj",
        Query::GlobalOffset => "_Z17get_global_offsetj",
        Query::Dimensions => "_Z12get_work_dimv",
    }
}

pub fn source(ir: &str) -> Source {
    Source::from_memory("kernels", SourceKind::LlvmText, ir)
}

/// PTX as `kfuse run` gives it to the host, which has its own meaning for the instructions.
pub fn interpreted(ptx: &[u8]) -> Result<Source> {
    let request = fusion_ptx::Request {
        is_literal: true,
        ..Default::default()
    };
    Ok(source(&fusion_ptx::raise(
        &fusion_ptx::parse(str::from_utf8(ptx)?)?,
        &request,
    )?))
}

pub fn launch(kernel: String, range: &NdRange, args: Vec<Arg>) -> Launch {
    let list = |sizes: [u64; 3]| sizes[..range.dimensions()].to_vec();
    let mut launch = Launch::new(kernel, list(range.global()));
    launch.local = range.local().map(list);
    if range.offset() != [0; 3] {
        launch.offset = list(range.offset());
    }
    launch.args = args;
    launch
}
