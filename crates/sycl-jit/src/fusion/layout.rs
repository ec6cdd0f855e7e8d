//! Which work-items of the fused launch play which input, and what that must not disturb.

use std::collections::HashSet;

use fusion_core::{Error, Mapping, NdRange, Remapper, Target};
use fusion_llvm::{Function, Global};

use super::attributes::Merged;
use crate::prune::reach;
use crate::range::{with_group, with_required_group, within_limits};
use crate::{Request, Warnings};

/// The fused range, and a remapper for each launch unless all have that range. Each work-item
/// keeps its linear id, since that is all the caller can have relied on.
pub(super) fn lay_out(
    target: &dyn Target,
    request: &Request,
    merged: &Merged,
    warnings: &mut Warnings,
) -> Result<(NdRange, Vec<Option<Remapper>>), Error> {
    let name = &request.name;
    let grouped = with_required_group(request.range, merged.required_group);
    let items = grouped.as_ref().ok().and_then(NdRange::group_items);
    if let Some(items) = items.filter(|items| !merged.group_items.contains(items)) {
        return Err(Error::Unsupported(format!(
            "the launch bounds of the kernels do not allow groups of {items}"
        )));
    }
    if request.launches.iter().all(|it| it.range == request.range) {
        // Such code does not depend on the range, so it can still be launched over a fitting one.
        warnings.extend(grouped.err().map(|problem| format!("`{name}` {problem}")));
        return Ok((request.range, vec![None; request.launches.len()]));
    }
    let grouped = grouped.map_err(|problem| Error::BadInput(format!("it {problem}")))?;
    let limits = target.limits(target.default_arch());
    let launchable = |range| {
        within_limits(range, &limits)
            .ok_or_else(|| Error::Unsupported(format!("the target cannot launch {range}")))
    };
    launchable(grouped)?;

    let fused = grouped.without_offset();
    let remappers = request
        .launches
        .iter()
        .zip(&merged.own_groups)
        .map(|(launch, &required)| {
            let mut source = with_required_group(launch.range, required)
                .map_err(|problem| Error::BadInput(format!("`{}` {problem}", launch.kernel)))?;
            if source.local().is_none() {
                // Any groups will do then, and on some targets the global id is computed from them.
                let shared = fused.local().and_then(|local| with_group(source, local));
                source = match shared.filter(|&shared| keeps_groups(shared, fused)) {
                    Some(shared) => shared,
                    None if source.without_offset() == fused => source,
                    None => launchable(source)?,
                };
            }
            let mapping = if keeps_groups(source, fused) {
                Mapping::Groups
            } else {
                Mapping::Items
            };
            let remapper = Remapper::new(source, fused, mapping, 0).filter(Remapper::is_complete);
            remapper.map(Some).ok_or_else(|| {
                Error::BadInput(format!(
                    "`{}` has more work-items than the fused range {fused}",
                    launch.kernel
                ))
            })
        });
    Ok((grouped, remappers.collect::<Result<_, _>>()?))
}

/// Whether items that keep their linear id also keep their group and their place in it.
fn keeps_groups(source: NdRange, fused: NdRange) -> bool {
    let (Some(local), Some(fused_local)) = (source.local(), fused.local()) else {
        return false;
    };
    let slowest = |range: NdRange| (0..3).rfind(|&axis| range.global()[axis] > 1).unwrap_or(0);
    let faster = ..slowest(source).max(slowest(fused));
    let is_cut_short = local == fused_local && source.global()[faster] == fused.global()[faster];
    let has_runs_as_groups = |range: NdRange, local: [u64; 3]| {
        let partial = (0..3).find(|&axis| local[axis] < range.global()[axis]);
        partial.is_none_or(|axis| local[axis + 1..].iter().all(|&size| size == 1))
    };
    is_cut_short
        || source.group_items() == fused.group_items()
            && has_runs_as_groups(source, local)
            && has_runs_as_groups(fused, fused_local)
}

/// The local variables that the stages so far use.
pub(super) struct LocalMemory<'ctx> {
    space: u32,
    /// `None` stands for all that are only declared, which start at one address.
    used: HashSet<Option<Global<'ctx>>>,
}

impl<'ctx> LocalMemory<'ctx> {
    pub(super) fn new(target: &dyn Target) -> Self {
        Self {
            space: target.spaces().local,
            used: HashSet::new(),
        }
    }

    /// Adds a stage. Returns whether it must wait until the group is done with an earlier one,
    /// because the two share a variable that each launch would have had to itself.
    pub(super) fn add(
        &mut self,
        kernel: Function<'ctx>,
        remapper: Option<&Remapper>,
    ) -> Result<bool, Error> {
        let variables: HashSet<_> = (reach(vec![kernel.value()]).into_iter())
            .filter_map(|value| value.as_global())
            .filter(|global| global.address_space() == self.space)
            .map(|global| global.initializer().and(Some(global)))
            .collect();
        let is_passed =
            (kernel.params().iter()).any(|it| it.ty().address_space() == Some(self.space));
        let regroups = remapper.is_some_and(|it| {
            it.mapping() == Mapping::Items && it.source().without_offset() != it.fused()
        });
        if regroups && (is_passed || !variables.is_empty()) {
            return Err(Error::Unsupported(format!(
                "`{}` uses local memory, so it needs its group to stay together",
                kernel.name()
            )));
        }
        let is_shared = !self.used.is_disjoint(&variables);
        self.used.extend(variables);
        Ok(is_shared)
    }
}

/// Refuses a kernel that can end its work-item, which would then miss the later stages.
pub(super) fn check_returns(kernel: Function) -> Result<(), Error> {
    let functions = kernel.with_callees().into_iter();
    let exits = functions.flat_map(Function::instructions).any(|call| {
        let text = (call
            .callee()
            .filter(|it| it.is_intrinsic())
            .map(Function::name))
        .or_else(|| Some(call.inline_assembly()?.0))
        .unwrap_or_default();
        text.split(|letter: char| !letter.is_ascii_alphanumeric())
            .any(|word| ["exit", "endpgm"].contains(&word))
    });
    if exits {
        return Err(Error::Unsupported(format!(
            "`{}` can end its work-item, which would skip the kernels after it",
            kernel.name()
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use fusion_core::{Axis, WorkItem};

    use super::*;

    fn points([width, height, depth]: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
        (0..width * height * depth)
            .map(move |id| [id % width, id / width % height, id / width / height])
    }

    #[test]
    fn groups_are_kept_only_where_items_keep_their_linear_id_too() {
        let shapes = || points([3; 3]).map(|powers| powers.map(|power| 1 << power));
        let ranges = shapes().flat_map(|global| {
            shapes().filter_map(move |local| NdRange::new(&global, Some(&local), &[]).ok())
        });
        let (ranges, mut kept): (Vec<_>, _) = (ranges.collect(), 0);
        for &range in &ranges {
            for &source in ranges.iter().filter(|it| it.items() <= range.items()) {
                if !keeps_groups(source, range) {
                    continue;
                }
                kept += 1;
                let remapper = Remapper::new(source, range, Mapping::Groups, 0).unwrap();
                for (position, expected) in points(range.global()).zip(points(source.global())) {
                    let item = WorkItem { range, position };
                    let played = Axis::ALL.map(|axis| remapper.position(&item, axis));
                    assert_eq!(played, expected, "{source} over {range}");
                }
                // The guard counts items, so the first so many must make up whole groups.
                let inactive = points(range.global()).skip(source.items() as usize);
                let mut guards =
                    inactive.map(|position| remapper.guard(&WorkItem { range, position }));
                assert!(guards.all(|guard| guard.is_some_and(|it| it.id >= it.end)));
            }
        }
        assert!(kept > 2 * ranges.len());
    }
}
