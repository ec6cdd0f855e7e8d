//! What the inputs ask of a launch, merged for the fused kernel.

use fusion_core::{Error, NdRange, Target};
use fusion_llvm::{Function, Module, Place};

use crate::info::{GROUP_HINT, REQUIRED_GROUP};
use crate::range::agreed;
use crate::{KernelInfo, signature};

/// Attributes in which the inputs that have them must agree.
const EQUAL: [&str; 3] = ["target-cpu", "target-features", "nvvm.cluster_dim"];

/// Attributes of which the least holds. Each is a number, or sizes whose product counts.
const LEAST: [&str; 4] = [
    MOST_THREADS,
    "nvvm.maxnreg",
    "nvvm.minctasm",
    "nvvm.maxclusterrank",
];

const MOST_THREADS: &str = "nvvm.maxntid";

/// The least and the most work-items in a group.
const GROUP_ITEMS: &str = "amdgpu-flat-work-group-size";

const UNIFORM: &str = "uniform-work-group-size";

pub(super) struct Merged {
    pub(super) required_group: Option<[u64; 3]>,
    /// The group size that each input insists on.
    pub(super) own_groups: Vec<Option<[u64; 3]>>,
    group_hint: Option<[u64; 3]>,
    subgroup: Option<u32>,
    strings: Vec<(String, String)>,
    /// How many work-items a group may have.
    pub(super) group_items: std::ops::RangeInclusive<u64>,
}

impl Merged {
    pub(super) fn of(
        target: &dyn Target,
        inputs: &[Function],
        infos: &[KernelInfo],
    ) -> Result<Self, Error> {
        let conflict = |what: &str| Error::Unsupported(format!("the kernels differ in {what}"));
        let stated =
            |key| (inputs.iter()).filter_map(move |it| it.attributes(Place::Function).string(key));

        let own_groups: Vec<_> = (inputs.iter().zip(infos))
            .map(|(&it, info)| info.attribute(REQUIRED_GROUP).or(target.required_group(it)))
            .collect();
        let hints = infos.iter().filter_map(|info| info.attribute(GROUP_HINT));
        let subgroups = inputs.iter().filter_map(|&it| target.required_subgroup(it));
        let modes = agreed(inputs.iter().map(|&it| target.modes(it)));
        let mut strings =
            (modes.flatten()).ok_or_else(|| conflict("their handling of denormals"))?;

        for key in EQUAL {
            let value = agreed(stated(key)).ok_or_else(|| conflict(&format!("`{key}`")))?;
            strings.extend(value.map(|value| (key.to_owned(), value)));
        }
        for key in LEAST {
            let least = stated(key).min_by_key(|text| product(text));
            strings.extend(least.map(|value| (key.to_owned(), value)));
        }
        // Whole groups suit every kernel, and one that counts on them needs them.
        strings.extend(
            stated(UNIFORM)
                .max()
                .map(|value| (UNIFORM.to_owned(), value)),
        );

        let bounds = stated(GROUP_ITEMS).filter_map(|text| {
            let (least, most) = text.split_once(',')?;
            Some((product(least), product(most)))
        });
        let bounds = bounds.reduce(|one, other| (one.0.max(other.0), one.1.min(other.1)));
        strings.extend(
            bounds.map(|(least, most)| (GROUP_ITEMS.to_owned(), format!("{least},{most}"))),
        );
        let (least, most) = bounds.unwrap_or((1, u64::MAX));
        let most = stated(MOST_THREADS)
            .map(|it| product(&it))
            .fold(most, u64::min);
        if least > most {
            return Err(conflict("the group sizes that they allow"));
        }

        Ok(Self {
            required_group: agreed(own_groups.iter().flatten().copied())
                .ok_or_else(|| conflict(&format!("`{REQUIRED_GROUP}`")))?,
            own_groups,
            group_hint: agreed(hints).flatten(),
            subgroup: agreed(subgroups).ok_or_else(|| conflict("their required sub-group size"))?,
            strings,
            group_items: least..=most,
        })
    }

    /// The attributes for the module info.
    pub(super) fn sizes(&self) -> Vec<(String, [u64; 3])> {
        let sizes = [
            (REQUIRED_GROUP, self.required_group),
            (GROUP_HINT, self.group_hint),
        ];
        let stated = sizes
            .into_iter()
            .filter_map(|(key, it)| Some((key.to_owned(), it?)));
        stated.collect()
    }

    /// Makes the fused kernel launchable.
    pub(super) fn apply<'ctx>(
        &self,
        module: &Module<'ctx>,
        target: &dyn Target,
        kernel: Function<'ctx>,
    ) -> Result<(), Error> {
        // Only a group size that an input insists on is stated, so one group stands for any range.
        let required = self.required_group.as_ref().map(|sizes| &sizes[..]);
        let group = NdRange::new(required.unwrap_or(&[1]), required, &[]).map_err(|error| {
            Error::BadInput(format!("`{REQUIRED_GROUP}` is not valid: {error}"))
        })?;
        target.mark_kernel(module, kernel, &group, self.subgroup)?;
        for (key, value) in &self.strings {
            if required.is_none() || ![MOST_THREADS, GROUP_ITEMS].contains(&&**key) {
                kernel.attributes(Place::Function).set_string(key, value);
            }
        }
        if let Some(sizes) = self.group_hint {
            let sizes = sizes.map(|size| module.ir().int(32).constant(size).to_metadata());
            signature::set_list(kernel, GROUP_HINT, sizes);
        }
        Ok(())
    }
}

/// The product of the numbers that commas separate.
fn product(text: &str) -> u64 {
    let numbers = text.split(',').filter_map(|it| it.trim().parse().ok());
    numbers.fold(1, u64::saturating_mul)
}
