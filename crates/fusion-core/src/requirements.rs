//! What a kernel asks for in its attributes, and what becomes of that when it is fused.
//!
//! A fused kernel is a new function, so whatever nobody carries over is lost. Each attribute
//! therefore has a [`Treatment`], and one that no table lists keeps its kernel apart, unchanged.

use fusion_llvm::{Function, Metadata, MetadataKey, Place};

use crate::backend::{listed, starts_with_any};
use crate::{Error, Target};

/// What becomes of one string attribute of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It asks for nothing: it is a note or a permission, or the target states it anew.
    Spent,
    /// It changes what code means. Kernels share a launch only if they agree on it.
    Mode,
    /// It is one number, and a fused kernel gets the least of its stages'.
    Least,
    /// It is one number, and a fused kernel gets the greatest of its stages'.
    Greatest,
    /// It only guides the code generator, and a fused kernel gets the first of its stages'.
    Hint,
    /// It holds for this kernel over this very range, so the launch stays as it is.
    Alone,
    /// A plan cannot give what it needs.
    Refused,
}

/// Notes and permissions that compilers put on kernels for any target.
const SPENT: &str = "approx-func-fp-math disable-tail-calls frame-pointer less-precise-fpmad \
    min-legal-vector-width no-builtins no-frame-pointer-elim no-frame-pointer-elim-non-leaf \
    no-infs-fp-math no-jump-tables no-nans-fp-math no-signed-zeros-fp-math no-trapping-math \
    unsafe-fp-math reciprocal-estimates correctly-rounded-divide-sqrt-fp-math use-soft-float \
    stack-protector-buffer-size probe-stack target-cpu target-features tune-cpu \
    uniform-work-group-size kernel module-id sycl-module-id sycl-optlevel sycl-entry-point \
    sycl-unique-id";
const SPENT_PREFIXES: &str = "no-builtin-";

/// A kernel's metadata that is a note or a hint, or that [`Target`]'s methods read.
const KNOWN_METADATA: &str = "dbg prof srcloc reqd_work_group_size intel_reqd_sub_group_size \
    work_group_size_hint vec_type_hint work_group_num_dim max_work_group_size \
    max_linear_work_group_size sycl_fixed_targets sycl_kernel_omit_args sycl_used_aspects \
    sycl_declared_aspects sycl.kernel.constants sycl.kernel.promote sycl.kernel.promote.localsize \
    sycl.kernel.promote.elemsize kernel_arg_access_qual kernel_arg_addr_space kernel_arg_base_type \
    kernel_arg_name kernel_arg_type kernel_arg_type_qual kernel_arg_buffer_location \
    kernel_arg_exclusive_ptr kernel_arg_runtime_aligned";

/// What a kernel asks for, or all the kernels of one launch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requirements<'ctx> {
    /// The attributes that kernels must agree on to share a launch.
    pub modes: Vec<(String, String)>,
    /// The other attributes to keep.
    others: Vec<(String, String, Treatment)>,
    /// Metadata that is not known.
    metadata: Vec<(MetadataKey, Metadata<'ctx>)>,
    /// The name of an attribute or of metadata for which the launch must stay as it is.
    pub alone_for: Option<String>,
    /// A string attribute of a parameter. It cannot be kept, since the argument becomes a constant.
    pub on_parameter: Option<String>,
}

impl<'ctx> Requirements<'ctx> {
    /// Reads those of a kernel, or names one that cannot be met.
    pub fn of(target: &dyn Target, kernel: Function<'ctx>) -> Result<Self, Error> {
        let mut found = Self {
            modes: target.modes(kernel),
            ..Self::default()
        };
        let attributes = kernel.attributes(Place::Function).list();
        for (key, value) in attributes.into_iter().filter_map(|it| it.as_string()) {
            let is_spent = listed(SPENT, &key)
                || starts_with_any(SPENT_PREFIXES, &key)
                || found.modes.iter().any(|mode| mode.0 == key);
            let treatment = target.treatment(&key, &value);
            match treatment.or(is_spent.then_some(Treatment::Spent)) {
                Some(Treatment::Spent) => {}
                Some(Treatment::Mode) if is_spent => {}
                Some(Treatment::Mode) => found.modes.push((key, value)),
                Some(Treatment::Refused) => {
                    return Err(Error::Unsupported(format!(
                        "the kernel asks for `{key}`, which kfuse cannot give it"
                    )));
                }
                Some(Treatment::Alone) | None => {
                    found.alone_for.get_or_insert_with(|| key.clone());
                    found.others.push((key, value, Treatment::Alone));
                }
                Some(treatment) => found.others.push((key, value, treatment)),
            }
        }
        let params = (0..kernel.params().len()).map(|it| kernel.attributes(Place::Param(it)));
        found.on_parameter =
            (params.flat_map(|it| it.list())).find_map(|it| Some(it.as_string()?.0));
        let known = KNOWN_METADATA.split_ascii_whitespace();
        let known: Vec<_> = known.map(|name| kernel.ir().metadata_key(name)).collect();
        found.metadata = kernel.value().all_metadata();
        found.metadata.retain(|(key, _)| !known.contains(key));
        if let Some(&(key, _)) = found.metadata.first() {
            found.alone_for.get_or_insert(metadata_name(kernel, key));
        }
        Ok(found)
    }

    /// Adds those of a kernel in the same launch, which has the same modes.
    pub fn merge(&mut self, other: &Self) {
        for (key, value, treatment) in &other.others {
            let Some((_, own, _)) = self.others.iter_mut().find(|it| it.0 == *key) else {
                self.others.push((key.clone(), value.clone(), *treatment));
                continue;
            };
            let [old, new] = [&*own, value].map(|it| it.parse::<u64>().ok());
            let replaces = match treatment {
                Treatment::Least => new < old,
                Treatment::Greatest => new > old,
                _ => false,
            };
            if replaces {
                own.clone_from(value);
            }
        }
    }

    /// Only the modes, for a kernel whose computation is repeated inside another.
    pub fn only_modes(&self) -> Self {
        Self {
            modes: self.modes.clone(),
            ..Self::default()
        }
    }

    /// States the modes on a function, so that its constants are folded under them.
    pub fn state_modes(&self, function: Function<'ctx>) {
        for (key, value) in &self.modes {
            function.attributes(Place::Function).set_string(key, value);
        }
    }

    /// States them all on a fused kernel.
    pub fn state(&self, kernel: Function<'ctx>) {
        self.state_modes(kernel);
        for (key, value, _) in &self.others {
            kernel.attributes(Place::Function).set_string(key, value);
        }
        for &(key, node) in &self.metadata {
            kernel.value().attach(key, Some(node));
        }
    }
}

/// LLVM's C API gives no name for a key, so this looks for it in the kernel's heading.
fn metadata_name(kernel: Function, key: MetadataKey) -> String {
    let text = kernel.to_string();
    let heading = text.lines().find(|line| line.starts_with("define"));
    let words = heading.unwrap_or_default().split(' ');
    let mut names = words.filter_map(|word| word.strip_prefix('!'));
    let name = names.find(|name| kernel.ir().metadata_key(name) == key);
    format!("!{}", name.unwrap_or_default())
}
