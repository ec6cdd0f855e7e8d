//! What a caller asks for.

use fusion_core::{Error, NdRange, Owner};
use fusion_llvm::{Function, Module};

use crate::{range, target_of};

/// The order for one fused kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The fused kernel's symbol.
    pub name: String,
    /// What it runs, in order. A kernel may appear more than once.
    pub launches: Vec<Launch>,
    /// The range that it will be launched over.
    pub range: NdRange,
    /// Pairs of parameters that hold one value.
    pub identities: Vec<[Parameter; 2]>,
    /// Buffers to keep in private or local memory.
    pub promotions: Vec<(Parameter, Promotion)>,
    /// Parameters with a known value, as its bytes in memory.
    pub constants: Vec<(Parameter, Vec<u8>)>,
}

/// One input of a fusion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's symbol.
    pub kernel: String,
    /// Its range. See [`sycl_range`](crate::sycl_range).
    pub range: NdRange,
}

/// A parameter of one of the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// The position in [`Request::launches`].
    pub launch: usize,
    /// The position among that kernel's parameters in IR.
    pub index: usize,
}

/// How a buffer is replaced: element `i` of it becomes element `i % elements` of a small array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Promotion {
    /// Who has such an array.
    pub owner: Owner,
    /// Its length.
    pub elements: u64,
    /// The size of an element.
    pub element_bytes: u64,
}

impl Request {
    /// A request for kernels of `module`, with the fused range that the range rules give.
    pub fn new(module: &Module, name: &str, launches: Vec<Launch>) -> Result<Self, Error> {
        let target = target_of(module)?;
        let ranges = launches.iter().map(|launch| {
            let required = target.required_group(input(module, &launch.kernel)?);
            range::with_required_group(launch.range, required)
                .map_err(|problem| Error::BadInput(format!("`{}` {problem}", launch.kernel)))
        });
        let ranges = ranges.collect::<Result<Vec<_>, _>>()?;
        let limits = target.limits(target.default_arch());
        let range = range::fused(&ranges, &limits).map_err(|cause| {
            Error::Unsupported(format!(
                "Illegal ND-range combination\nDetailed information:\n\t{cause}"
            ))
        })?;
        Ok(Self {
            name: name.to_owned(),
            launches,
            range,
            identities: Vec::new(),
            promotions: Vec::new(),
            constants: Vec::new(),
        })
    }

    /// The kernel of each launch.
    pub(crate) fn inputs<'ctx>(&self, module: &Module<'ctx>) -> Result<Vec<Function<'ctx>>, Error> {
        let launches = self.launches.iter();
        launches.map(|it| input(module, &it.kernel)).collect()
    }
}

fn input<'ctx>(module: &Module<'ctx>, name: &str) -> Result<Function<'ctx>, Error> {
    let kernel = module.function(name).filter(|it| !it.is_declaration());
    kernel.ok_or_else(|| {
        Error::BadInput(format!(
            "Input function {name} not present in the input module"
        ))
    })
}

impl std::fmt::Display for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "({}, {})", self.launch, self.index)
    }
}
