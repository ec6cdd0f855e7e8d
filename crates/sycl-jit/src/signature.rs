//! Changing a kernel's parameters, along with the lists that describe them.

use fusion_llvm::{Function, Metadata, Module, Type};

use crate::{KernelInfo, stub};

pub(crate) const ADDRESS_SPACES: &str = "kernel_arg_addr_space";

/// Lists that compilers attach to a kernel, with one entry for each parameter.
pub(crate) const ARGUMENT_LISTS: [&str; 10] = [
    ADDRESS_SPACES,
    "kernel_arg_access_qual",
    "kernel_arg_type",
    "kernel_arg_base_type",
    "kernel_arg_type_qual",
    "kernel_arg_name",
    "kernel_arg_buffer_location",
    "kernel_arg_runtime_aligned",
    "kernel_arg_exclusive_ptr",
    "kernel_arg_accessor_ptr",
];

/// What becomes of a parameter.
#[derive(Clone, Copy)]
pub(crate) struct Fate<'ctx> {
    /// `None` if it goes.
    pub(crate) ty: Option<Type<'ctx>>,
    /// What its mask records.
    pub(crate) flags: u8,
}

impl<'ctx> Fate<'ctx> {
    /// Every parameter stays as it is.
    pub(crate) fn unchanged(kernel: Function<'ctx>) -> Vec<Self> {
        let fates = kernel.params().into_iter().map(|param| Self {
            ty: Some(param.ty()),
            flags: 0,
        });
        fates.collect()
    }
}

/// A list with one entry for each parameter. One of another length describes nothing.
pub(crate) fn list<'ctx>(kernel: Function<'ctx>, key: &str) -> Option<Vec<Metadata<'ctx>>> {
    let items = kernel.value().metadata(key)?.items()?;
    (items.len() == kernel.params().len()).then_some(items)
}

pub(crate) fn set_list<'ctx>(
    kernel: Function<'ctx>,
    key: &str,
    items: impl IntoIterator<Item = Metadata<'ctx>>,
) {
    let node = kernel.ir().metadata_node(items);
    kernel.value().set_metadata(key, Some(node));
}

/// Replaces one entry of a list, if the kernel has it.
pub(crate) fn set_entry<'ctx>(
    kernel: Function<'ctx>,
    key: &str,
    index: usize,
    entry: Metadata<'ctx>,
) {
    if let Some(mut items) = list(kernel, key) {
        items[index] = entry;
        set_list(kernel, key, items);
    }
}

/// Why a kernel's parameters must stay as they are, if they must.
pub(crate) fn check_changeable(kernel: Function) -> Result<(), &'static str> {
    if kernel.ty().is_variadic() || !kernel.calls().is_empty() {
        return Err("The function is variadic, or is called as well as launched");
    }
    Ok(())
}

/// Gives a kernel its new parameters, and records them in its lists and its mask.
pub(crate) fn rebuild<'ctx>(
    module: &Module<'ctx>,
    kernel: Function<'ctx>,
    fates: &[Fate<'ctx>],
    infos: &mut [KernelInfo],
) -> Function<'ctx> {
    let others = ["spirv.ParameterDecorations", stub::CONSTANTS];
    for key in (ARGUMENT_LISTS.into_iter().chain(stub::PROMOTION)).chain(others) {
        if let Some(items) = list(kernel, key) {
            let kept =
                (items.into_iter().zip(fates)).filter_map(|(it, fate)| fate.ty.and(Some(it)));
            set_list(kernel, key, kept);
        }
    }
    let name = kernel.name();
    let infos = infos.iter_mut().filter(|info| info.name == name);
    for (bits, fate) in infos.flat_map(|info| info.passed().zip(fates)) {
        *bits = fate.flags | if fate.ty.is_some() { *bits } else { 0 };
    }
    let types: Vec<_> = fates.iter().map(|fate| fate.ty).collect();
    module.retype_function(kernel, &types)
}
