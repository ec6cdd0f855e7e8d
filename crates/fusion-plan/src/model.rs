//! A plan with its constants and expressions already evaluated.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::read::read_source;
use crate::{ElementType, Error, Formula, Number, Value};

macro_rules! index_type {
    ($(#[$doc:meta] $name:ident),*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub usize);
    )*};
}

index_type! {
    /// An index into [`Plan::sources`].
    SourceId,
    /// An index into [`Plan::buffers`].
    BufferId,
    /// An index into [`Plan::scalars`].
    ScalarId
}

/// Kernels, the memory they use, and the steps a program takes.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The backend that the code is for. A fused plan states it.
    pub target: Option<String>,
    /// The architecture that the code is for. A fused plan states it.
    pub arch: Option<String>,
    /// Where the kernels come from.
    pub sources: Vec<Source>,
    /// Numbers that may change from run to run without a new compile.
    pub scalars: Vec<Scalar>,
    /// Device memory. Distinct buffers never overlap.
    pub buffers: Vec<Buffer>,
    /// What the program does, in order.
    pub steps: Vec<Step>,
}

impl Plan {
    /// The buffer of this name.
    pub fn buffer_named(&self, name: &str) -> Option<BufferId> {
        let index = self.buffers.iter().position(|each| each.name == name);
        index.map(BufferId)
    }

    /// The run-time scalar of this name.
    pub fn scalar_named(&self, name: &str) -> Option<ScalarId> {
        let index = self.scalars.iter().position(|each| each.name == name);
        index.map(ScalarId)
    }

    /// The scalars that the caller sets in the external step of this name.
    pub fn scalars_set_by(&self, external: &str) -> impl Iterator<Item = ScalarId> {
        let is_set = move |id: &ScalarId| self.scalars[id.0].set_by.iter().any(|it| it == external);
        (0..self.scalars.len()).map(ScalarId).filter(is_set)
    }

    /// Every step but the loops themselves, once each, in the order of the text. Messages number
    /// these from 1.
    pub fn entries(&self) -> impl Iterator<Item = &Step> {
        let mut open = vec![self.steps.iter()];
        std::iter::from_fn(move || {
            loop {
                match open.last_mut()?.next() {
                    Some(Step::Repeat { body, .. }) => open.push(body.iter()),
                    Some(step) => return Some(step),
                    None => drop(open.pop()),
                }
            }
        })
    }

    /// The kernel launches among [`Plan::entries`].
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.entries().filter_map(|step| match step {
            Step::Launch(launch) => Some(launch),
            _ => None,
        })
    }
}

/// A file of kernels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// What a launch's `source` key calls it. The file stem by default.
    pub name: String,
    /// The language or format.
    pub kind: SourceKind,
    /// Where the bytes are.
    pub content: Content,
    /// Options for the compiler, such as `-DLANES=128`.
    pub options: Vec<String>,
}

impl Source {
    /// The file at `path`, named after its stem and of the kind its extension says.
    pub fn from_file(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::from_file_with(path, Vec::new())
    }

    /// Like [`Source::from_file`], with options for the compiler. Among them, `-x cu`, `-x hip` or
    /// `-x cl` gives the kind, whatever the extension says.
    pub fn from_file_with(path: impl Into<PathBuf>, options: Vec<String>) -> Result<Self, Error> {
        let path = path.into();
        let kind = SourceKind::of(&path, &options).ok_or_else(|| {
            let known = SourceKind::ALL.map(SourceKind::extension).join(", .");
            let help = match path.extension().is_some_and(|it| it == "llir") {
                true => "for a kernel of Triton's, give its `asm[\"ptx\"]` as a .ptx file".to_owned(),
                false => format!(
                    "its name must end in one of .{known}, or its options must have `-x cu` or `-x hip`"
                ),
            };
            Error::invalid(format!(
                "cannot tell what kind of source `{}` is",
                path.display()
            ))
            .with_help(help)
        })?;
        Ok(Self {
            name: path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            kind,
            content: Content::File(path),
            options,
        })
    }

    /// The source's bytes, from memory or from its file.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, Error> {
        match &self.content {
            Content::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Content::File(path) => read_source(path).map(Cow::Owned),
        }
    }

    /// The file that [`Plan::to_toml`] names for a source in memory.
    pub fn file_name(&self) -> String {
        format!("{}.{}", self.name, self.kind.extension())
    }
}

/// The language or format of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SourceKind {
    /// `.cl`
    OpenCl,
    /// `.cu` or `.cuh`
    Cuda,
    /// `.hip`
    Hip,
    /// `.ll`
    LlvmText,
    /// `.bc`
    Bitcode,
    /// `.spv`
    SpirV,
    /// `.ptx`, which runs but is not fused.
    Ptx,
    /// `.hsaco`, which runs but is not fused.
    Hsaco,
}

impl SourceKind {
    const ALL: [Self; 8] = [
        Self::OpenCl,
        Self::Cuda,
        Self::Hip,
        Self::LlvmText,
        Self::Bitcode,
        Self::SpirV,
        Self::Ptx,
        Self::Hsaco,
    ];

    /// The kind that a file's extension says, in any letter case.
    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::ALL
            .into_iter()
            .find(|kind| extension.eq_ignore_ascii_case(kind.extension()))
            .or(extension.eq_ignore_ascii_case("cuh").then_some(Self::Cuda))
    }

    /// The kind that a compiler's `-x` calls so.
    #[doc(hidden)]
    pub fn of_language(name: &str) -> Option<Self> {
        match name {
            "cu" | "cuda" => Some(Self::Cuda),
            "hip" => Some(Self::Hip),
            "cl" => Some(Self::OpenCl),
            _ => None,
        }
    }

    /// The kind of a file that is compiled with these options.
    pub(crate) fn of(path: &Path, options: &[String]) -> Option<Self> {
        let stated = crate::options::language(options).and_then(Self::of_language);
        stated.or_else(|| Self::of_path(path))
    }

    /// The extension of such files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::OpenCl => "cl",
            Self::Cuda => "cu",
            Self::Hip => "hip",
            Self::LlvmText => "ll",
            Self::Bitcode => "bc",
            Self::SpirV => "spv",
            Self::Ptx => "ptx",
            Self::Hsaco => "hsaco",
        }
    }
}

/// Where a source's bytes are.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// In a file. The path already includes the plan's folder.
    File(PathBuf),
    /// In memory.
    Memory(Arc<[u8]>),
}

/// A number that stays a parameter of the fused kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scalar {
    /// Its name in the plan.
    pub name: String,
    /// The value it starts with. No proof depends on it.
    pub value: Value,
    /// The names of the [external steps](Step::External) in which the caller may give it another.
    pub set_by: Vec<String>,
}

/// An array in device memory.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Buffer {
    /// Its name in the plan.
    pub name: String,
    /// The type of an element.
    pub ty: ElementType,
    /// The extents, row-major.
    pub shape: Vec<u64>,
    /// The contents before the first step.
    pub init: Init,
    /// The parts that nobody reads after the plan.
    pub temporary: Temporary,
    /// The program-scope variable that it is, by its symbol or an unambiguous demangled name.
    pub symbol: Option<String>,
    /// Picks among sources that define variables of that name.
    pub source: Option<SourceId>,
}

impl Buffer {
    /// The number of elements.
    pub fn elements(&self) -> u64 {
        self.shape
            .iter()
            .fold(1, |product, &extent| product.saturating_mul(extent))
    }

    /// The size in bytes.
    pub fn bytes(&self) -> u64 {
        self.elements().saturating_mul(self.ty.size())
    }
}

/// The contents of a buffer before the first step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// One number throughout.
    Constant(Number),
    /// 0, 1, 2 and so on.
    Iota,
    /// Seeded by the buffer's name, from `low` up to but excluding `high` if a range is given.
    Random(Option<(Number, Number)>),
    /// A `.npy` file. The path already includes the plan's folder.
    File(PathBuf),
    /// A fresh allocation: no result depends on what it holds. It runs as zeros.
    Undefined,
}

/// Which elements of a buffer nobody reads after the plan.
#[derive(Clone, Debug, PartialEq)]
pub enum Temporary {
    /// The whole buffer is a result.
    No,
    /// None of it is a result.
    Whole,
    /// These ranges of elements are not results.
    Parts(Vec<Range<u64>>),
}

/// One entry of the plan's `launch` list.
///
/// This and [`Arg`] are exhaustive on purpose: code that runs a plan must not pass over a case.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Runs a kernel.
    Launch(Launch),
    /// Sets every element of a buffer.
    Fill {
        /// The buffer to set.
        buffer: BufferId,
        /// The number, converted to the buffer's type.
        value: Number,
    },
    /// Copies one buffer to another of the same size in bytes.
    Copy {
        /// The buffer that is read.
        from: BufferId,
        /// The buffer that is written.
        to: BufferId,
    },
    /// Takes a list of steps several times.
    Repeat {
        /// How often.
        count: u64,
        /// The steps of one round.
        body: Vec<Step>,
    },
    /// A step that the caller performs, such as a library call.
    External {
        /// What the caller knows it by.
        name: String,
        /// The buffers it may read.
        reads: Vec<BufferId>,
        /// The buffers it may write. For scalars, see [`Scalar::set_by`].
        writes: Vec<BufferId>,
    },
}

/// One run of a kernel over a range. The lists have one to three entries, x first.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's symbol, or an unambiguous demangled name.
    pub kernel: String,
    /// Picks among sources that define kernels of one name.
    pub source: Option<SourceId>,
    /// Work-items in each dimension. `grid` and `block` are already multiplied out.
    pub global: Vec<u64>,
    /// The group size, as long as `global`, or `None` to leave it free.
    pub local: Option<Vec<u64>>,
    /// The first global id: empty, or as long as `global`.
    pub offset: Vec<u64>,
    /// Bytes of CUDA's or HIP's `extern __shared__` memory.
    pub shared: u64,
    /// The size of a sub-group or warp.
    pub subgroup: Option<u32>,
    /// One for each parameter of the kernel. If there are [`formulas`](Self::formulas), some are
    /// placeholders that no device takes, and [`Launch::args_in`] gives those of a round.
    pub args: Vec<Arg>,
    /// The numbers and offsets among the arguments that depend on the indices of loops.
    pub formulas: Vec<Formula>,
    /// The bytes of the plan's text that state this launch, for messages.
    pub span: Option<Range<usize>>,
}

impl Launch {
    /// Whether it has no work-items, and so does nothing.
    pub fn is_empty(&self) -> bool {
        self.global.contains(&0)
    }
}

/// An argument of a launch.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// A pointer into a buffer.
    Buffer {
        /// Which buffer.
        buffer: BufferId,
        /// Elements from its start.
        offset: u64,
    },
    /// A run-time scalar.
    Scalar(ScalarId),
    /// A number that is fixed when fusing.
    Value(Value),
    /// This many bytes of local memory.
    Local(u64),
    /// A null pointer.
    Null,
    /// A by-value aggregate: one argument for each scalar or pointer in it, in layout order.
    /// Nested lists are flattened.
    Fields(Vec<Arg>),
    /// A by-value argument as raw bytes.
    Bytes(Vec<u8>),
}
