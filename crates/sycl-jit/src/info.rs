//! `!sycl.moduleinfo`: each kernel's arguments as the program sees them, and its group sizes.

use fusion_core::Error;
use fusion_llvm::{Function, Metadata, Module, Place};

const KEY: &str = "sycl.moduleinfo";
pub(crate) const REQUIRED_GROUP: &str = "reqd_work_group_size";
pub(crate) const GROUP_HINT: &str = "work_group_size_hint";

/// What a launcher needs to know of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelInfo {
    /// Its symbol.
    pub name: String,
    /// The kind of each argument in the source.
    pub kinds: Vec<ArgumentKind>,
    /// For each argument, a sum of [`Self::PASSED`], [`Self::PRIVATE`] and [`Self::LOCAL`].
    pub mask: Vec<u8>,
    /// `reqd_work_group_size` and `work_group_size_hint`, x first.
    pub attributes: Vec<(String, [u64; 3])>,
}

/// What an argument is in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgumentKind {
    /// The pointer of an accessor.
    Accessor,
    /// A plain value.
    StdLayout,
    /// A sampler.
    Sampler,
    /// A pointer to unified shared memory.
    Pointer,
    /// The buffer of specialization constants.
    SpecConstantBuffer,
    /// A `sycl::stream`.
    Stream,
    /// A `work_group_memory`.
    WorkGroupMemory,
    /// Anything else.
    Invalid,
}

impl ArgumentKind {
    const NAMES: [(Self, &str); 7] = [
        (Self::Accessor, "Accessor"),
        (Self::StdLayout, "StdLayout"),
        (Self::Sampler, "Sampler"),
        (Self::Pointer, "Pointer"),
        (Self::SpecConstantBuffer, "SpecConstantBuffer"),
        (Self::Stream, "Stream"),
        (Self::WorkGroupMemory, "WorkGroupMemory"),
    ];

    fn named(name: &str) -> Self {
        let found = Self::NAMES.into_iter().find(|&(_, other)| other == name);
        found.map_or(Self::Invalid, |(kind, _)| kind)
    }

    fn name(self) -> &'static str {
        let found = Self::NAMES.into_iter().find(|&(kind, _)| kind == self);
        found.map_or("Invalid", |(_, name)| name)
    }
}

/// The entries of a module's `!sycl.moduleinfo`.
pub fn module_info(module: &Module) -> Result<Vec<KernelInfo>, Error> {
    let entries = module.named_metadata(KEY).into_iter().enumerate();
    let entries = entries.map(|(index, entry)| {
        KernelInfo::read(entry)
            .ok_or_else(|| Error::BadInput(format!("entry {index} of !{KEY} is malformed")))
    });
    entries.collect()
}

/// Replaces a module's `!sycl.moduleinfo`.
pub fn set_module_info(module: &Module, infos: &[KernelInfo]) {
    let ir = module.ir();
    module.erase_named_metadata(KEY);
    for info in infos {
        let kinds = info.kinds.iter().map(|it| ir.metadata_string(it.name()));
        let mask = (info.mask.iter()).map(|&bits| ir.int(8).constant(bits.into()).to_metadata());
        let attributes = info.attributes.iter().map(|(name, sizes)| {
            let sizes = sizes.map(|size| ir.int(32).constant(size).to_metadata());
            ir.metadata_node([ir.metadata_string(name)].into_iter().chain(sizes))
        });
        let start = [
            ir.metadata_string(&info.name),
            ir.metadata_node(kinds),
            ir.metadata_node(mask),
        ];
        module.add_named_metadata(KEY, ir.metadata_node(start.into_iter().chain(attributes)));
    }
}

/// The warning for a kernel that has no entry.
pub(crate) fn missing(infos: &[KernelInfo], kernel: &str) -> Option<String> {
    (!infos.iter().any(|info| info.name == kernel))
        .then(|| format!("No info available for kernel {kernel}"))
}

impl KernelInfo {
    /// The argument is one of the kernel's parameters in IR. Those that are appear in order.
    pub const PASSED: u8 = 1;
    /// The buffer has become private memory.
    pub const PRIVATE: u8 = 16;
    /// The buffer has become local memory, which the launcher allocates.
    pub const LOCAL: u8 = 32;

    fn read(entry: Metadata) -> Option<Self> {
        let items = entry.items()?;
        let ([name, kinds, mask], attributes) = items.split_first_chunk()?;
        let kinds =
            (kinds.items()?.into_iter()).map(|it| Some(ArgumentKind::named(&it.as_string()?)));
        let mask = (mask.items()?.into_iter()).map(|it| it.as_unsigned()?.try_into().ok());
        let attributes = attributes.iter().map(|attribute| {
            let items = attribute.items()?;
            let (name, sizes) = items.split_first()?;
            Some((name.as_string()?, read_sizes(sizes)?))
        });
        Some(Self {
            name: name.as_string()?,
            kinds: kinds.collect::<Option<_>>()?,
            mask: mask.collect::<Option<_>>()?,
            attributes: attributes.collect::<Option<_>>()?,
        })
    }

    /// Takes a kernel's entry out of `infos`, or makes one from what the IR says.
    pub(crate) fn take(infos: &mut Vec<Self>, kernel: Function) -> Self {
        let name = kernel.name();
        if let Some(index) = infos.iter().position(|info| info.name == name) {
            return infos.remove(index);
        }
        let list = |key| kernel.value().metadata(key)?.items();
        let params = kernel.params();
        let mask = list("sycl_kernel_omit_args")
            .map(|omitted| omitted.into_iter().map(|it| it.as_unsigned() == Some(0)))
            .map(|passed| passed.map(u8::from).collect::<Vec<_>>())
            .filter(|mask| mask.iter().filter(|&&bits| bits != 0).count() == params.len())
            .unwrap_or_else(|| vec![Self::PASSED; params.len()]);
        let mut is_pointer = params.iter().enumerate().map(|(index, param)| {
            let attributes = kernel.attributes(Place::Param(index));
            let is_value = attributes.has("byval") || attributes.has("byref");
            param.ty().address_space().is_some() && !is_value
        });
        let kinds = mask.iter().map(|&bits| {
            if bits != 0 && is_pointer.next() == Some(true) {
                ArgumentKind::Pointer
            } else {
                ArgumentKind::StdLayout
            }
        });
        let attributes = [REQUIRED_GROUP, GROUP_HINT]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), read_sizes(&list(key)?)?)));
        Self {
            name,
            kinds: kinds.collect(),
            attributes: attributes.collect(),
            mask,
        }
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<[u64; 3]> {
        let found = self.attributes.iter().find(|(other, _)| other == name);
        found.map(|&(_, sizes)| sizes)
    }

    /// The mask of each parameter in IR.
    pub(crate) fn passed(&mut self) -> impl Iterator<Item = &mut u8> {
        (self.mask.iter_mut()).filter(|bits| **bits & Self::PASSED != 0)
    }
}

fn read_sizes(sizes: &[Metadata]) -> Option<[u64; 3]> {
    let mut padded = [1; 3];
    for (index, size) in sizes.iter().enumerate() {
        *padded.get_mut(index)? = size.as_unsigned()?;
    }
    Some(padded)
}

/// As `print-sycl-module-info` prints it.
impl std::fmt::Display for KernelInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        fn line<T: ToString>(label: &str, values: impl IntoIterator<Item = T>) -> String {
            let values: Vec<_> = values.into_iter().map(|it| it.to_string()).collect();
            format!("{:<25} {}\n", format!("{label}:"), values.join(", "))
        }
        f.write_str(&line("KernelName", [&self.name]))?;
        f.write_str("  Args:\n")?;
        f.write_str(&line("    Kinds", self.kinds.iter().map(|it| it.name())))?;
        f.write_str(&line("    Mask", &self.mask))?;
        if !self.attributes.is_empty() {
            f.write_str("  Attributes:\n")?;
        }
        (self.attributes.iter())
            .try_for_each(|(name, sizes)| f.write_str(&line(&format!("    {name}"), sizes)))
    }
}
