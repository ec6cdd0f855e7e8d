//! Compiling raw windows in a child `kfuse`.
//!
//! A front that lives in someone else's process must not bring LLVM along, nor crash with it. It
//! sends a [`Request`] as JSON, and gets back an [`Artifact`] that it can launch without reading a
//! plan, or a [`Refusal`]. A [`Shelf`] keeps both on disk, so that a warm run starts no child.

mod child;
mod shelf;

use std::ops::Range;
use std::path::{Path, PathBuf};

use fusion_plan::{Content, Plan};
use fusion_runtime::Hardware;
use serde::{Deserialize, Serialize};

use crate::Guard;
pub use child::{Command, SUBCOMMAND, stop_all};
pub use shelf::Shelf;

/// A window to compile.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// The text of its plan, whose sources have no options.
    plan: String,
    /// The bytes and the options of each source.
    sources: Vec<(Hex, Vec<String>)>,
    /// The data of some windows of its kind. The last is its own.
    pub samples: Vec<Vec<u8>>,
    /// What the code is for.
    pub device: Device,
    /// If this is set, the plan is saved in a new folder there, and is not compiled.
    pub dump: Option<PathBuf>,
    /// Whether the program goes on meanwhile, and so should come first.
    pub is_background: bool,
}

/// Bytes that JSON holds as one string.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hex(#[serde(with = "hex")] pub Vec<u8>);

/// What the compiler must know of a device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    /// Whether it loads PTX, and not SPIR-V.
    pub takes_ptx: bool,
    /// Its architecture.
    pub arch: String,
    /// Its kind and size.
    #[serde(with = "HardwareForm")]
    pub hardware: Hardware,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Hardware")]
enum HardwareForm {
    Cpu { cores: u32 },
    Gpu { multiprocessors: u32 },
}

/// What the child answers. After a dump there is no artifact.
pub type Reply = Result<Option<Artifact>, Refusal>;

/// For each parameter of a kernel, the offsets at which its type allows a pointer. A front that does
/// not know these may take padding for one.
pub type PointerOffsets = Vec<Vec<usize>>;

/// A fused window.
#[derive(Clone, Serialize, Deserialize)]
pub struct Artifact {
    /// For which data it is right.
    pub guard: Guard,
    /// SPIR-V or PTX.
    pub code: Hex,
    /// What the driver built from the code. The front fills this in, if it can.
    pub binary: Hex,
    /// The launches to make, in order.
    pub calls: Vec<Call>,
    /// How many of those do the work of the program's kernels, and not only fills and copies.
    pub launches: u64,
    /// Whether it has fewer commands or less traffic than the window.
    pub is_better: bool,
    /// What it saves, and the reasons that cost most, as sentences.
    pub why: Vec<String>,
    /// For each of the window's commands.
    pub pointers: Vec<PointerOffsets>,
}

/// One launch of an [`Artifact`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    /// The kernel's symbol.
    pub kernel: String,
    /// Work-items in each dimension.
    pub global: Vec<usize>,
    /// The group size, unless it is free.
    pub local: Option<Vec<usize>>,
    /// One for each parameter.
    pub operands: Vec<Operand>,
}

/// An argument of a [`Call`].
#[derive(Clone, Serialize, Deserialize)]
pub enum Operand {
    /// One of the buffers of [`Window::memory`](crate::Window::memory).
    Buffer(usize),
    /// A part of the window's data.
    Data(Range<usize>),
    /// A constant.
    Bytes(Vec<u8>),
    /// This many bytes of local memory.
    Local(usize),
}

/// Why a window is not fused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// The cause, as a sentence.
    pub why: String,
    /// The window's commands whose kernels no window can hold, each with what is wrong with it.
    pub culprits: Vec<(usize, String)>,
    /// For each of the window's commands, if the compiler got that far.
    pub pointers: Vec<PointerOffsets>,
    /// Whether a tool or the system failed, so that another try may work.
    pub is_transient: bool,
}

impl Refusal {
    /// One that another try would meet again.
    pub fn lasting(why: impl ToString) -> Self {
        Self {
            why: why.to_string(),
            culprits: Vec::new(),
            pointers: Vec::new(),
            is_transient: false,
        }
    }

    /// One that another try may not meet.
    pub fn transient(why: impl ToString) -> Self {
        Self {
            is_transient: true,
            ..Self::lasting(why)
        }
    }
}

impl Request {
    /// A request to compile the plan of a raw window.
    pub fn new(mut plan: Plan, samples: Vec<Vec<u8>>, device: Device) -> Result<Self, Refusal> {
        let mut sources = Vec::new();
        for source in &mut plan.sources {
            let bytes = source.bytes().map_err(Refusal::lasting)?.into_owned();
            sources.push((Hex(bytes), std::mem::take(&mut source.options)));
        }
        Ok(Self {
            plan: plan.to_toml(Path::new("/")).map_err(Refusal::lasting)?,
            sources,
            samples,
            device,
            dump: None,
            is_background: false,
        })
    }

    /// The plan that the request was made of.
    pub fn plan(&self) -> Result<Plan, Refusal> {
        let mut plan = Plan::parse(&self.plan, Path::new(""), &[]).map_err(Refusal::lasting)?;
        for (source, (Hex(bytes), options)) in plan.sources.iter_mut().zip(&self.sources) {
            source.content = Content::Memory(bytes.as_slice().into());
            source.options.clone_from(options);
        }
        Ok(plan)
    }
}
