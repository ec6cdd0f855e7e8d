//! `sycl-internalization`: a buffer becomes a small array of each work-item or group.
//!
//! Byte `i` of the buffer becomes byte `i % size` of the array. That the kernel still computes the
//! same is the caller's claim. That no access leaves the array is checked here.

mod check;
mod rewrite;

use fusion_core::{Error, Owner};
use fusion_llvm::{Function, Module, Place, Value};

use self::check::Uses;
use crate::inline::inline_calls;
use crate::signature::{self, Fate};
use crate::stub::PROMOTION;
use crate::{KernelInfo, Promotion, Warnings, info, module_info, set_module_info, target_of};

/// OpenCL's number for local memory in `!kernel_arg_addr_space`, on every target.
const OPENCL_LOCAL: u32 = 3;

/// Applies the promotions in `!sycl.kernel.promote` and its two size lists. A buffer that cannot be
/// promoted stays in global memory, with a warning.
pub fn internalize(module: &Module) -> Result<Warnings, Error> {
    let (mut infos, mut warnings) = (module_info(module)?, Warnings::new());
    for kernel in module.definitions() {
        if kernel.value().metadata(PROMOTION[0]).is_some() {
            let local_space = target_of(module)?.spaces().local;
            promote_all(module, kernel, local_space, &mut infos, &mut warnings);
        }
    }
    set_module_info(module, &infos);
    Ok(warnings)
}

fn promote_all<'ctx>(
    module: &Module<'ctx>,
    kernel: Function<'ctx>,
    local_space: u32,
    infos: &mut [KernelInfo],
    warnings: &mut Warnings,
) {
    let (ir, name) = (module.ir(), kernel.name());
    let [Some(owners), Some(lengths), Some(sizes)] =
        PROMOTION.map(|it| signature::list(kernel, it))
    else {
        let keys = PROMOTION.join(", !");
        return warnings.push(format!(
            "Promotion metadata not available for function {name}: !{keys} must each have one \
             entry for each parameter"
        ));
    };
    let (mut fates, mut stand_ins) = (Fate::unchanged(kernel), Vec::new());
    for index in 0..fates.len() {
        let Some(promotion) = Promotion::read([owners[index], lengths[index], sizes[index]]) else {
            continue;
        };
        match promote(module, kernel, index, promotion, local_space) {
            Ok(_) if promotion.owner == Owner::Item => {
                fates[index].ty = None;
                fates[index].flags = KernelInfo::PRIVATE;
            }
            Ok(array) => {
                fates[index].ty = Some(array.ty());
                fates[index].flags = KernelInfo::LOCAL;
                stand_ins.push((index, array));
                let space = ir.i32(OPENCL_LOCAL).to_metadata();
                signature::set_entry(kernel, signature::ADDRESS_SPACES, index, space);
            }
            Err(reason) => {
                warnings.push(format!(
                    "Failed to promote argument {index} of function {name}: {reason}"
                ));
                for (key, entry) in PROMOTION.into_iter().zip(Promotion::write(ir, None)) {
                    signature::set_entry(kernel, key, index, entry);
                }
            }
        }
    }
    if fates.iter().all(|fate| fate.flags == 0) {
        return;
    }
    warnings.extend(info::missing(infos, &name));
    for key in PROMOTION {
        kernel.value().set_metadata(key, None);
    }
    let params = signature::rebuild(module, kernel, &fates, infos).params();
    for (index, stand_in) in stand_ins {
        let position = fates[..index].iter().filter(|it| it.ty.is_some()).count();
        stand_in.replace_and_erase(params[position]);
    }
}

/// Sends a parameter's accesses to an array, and returns that. For local memory it is an
/// instruction that stands in for the parameter to come.
fn promote<'ctx>(
    module: &Module<'ctx>,
    kernel: Function<'ctx>,
    index: usize,
    promotion: Promotion,
    local_space: u32,
) -> Result<Value<'ctx>, String> {
    signature::check_changeable(kernel)?;
    let (ir, buffer) = (module.ir(), kernel.params()[index]);
    let attributes = kernel.attributes(Place::Param(index));
    if buffer.ty().address_space().is_none() || attributes.has("byval") || attributes.has("byref") {
        return Err("It is not a pointer to a buffer".to_owned());
    }
    let bytes = (promotion.elements.checked_mul(promotion.element_bytes))
        .filter(|bytes| (1..=u64::from(u32::MAX)).contains(bytes))
        .ok_or("The promoted size must be at least 1 byte and less than 4 GiB")?;
    let stated = attributes.get("align").and_then(|it| it.as_number());
    let stated = stated.unwrap_or(1).min(1 << 31);

    let uses = loop {
        let uses = Uses::check(module.layout(), buffer, stated, promotion)?;
        if uses.calls.is_empty() {
            break uses;
        }
        // Only the whole offset can be wrapped, and a callee sees just its own part.
        if !inline_calls(module, &uses.calls).map_err(|error| error.to_string())? {
            return Err("A function that it is passed to cannot be inlined".to_owned());
        }
    };

    let alignment = (uses.alignments.values()).fold(stated as u32, |most, &it| most.max(it));
    let builder = module.build_at_start(kernel.entry());
    let array = match promotion.owner {
        Owner::Item => builder.alloca_bytes(bytes, alignment),
        Owner::Group => {
            attributes.retain(|it| {
                let claims = ["dereferenceable", "dereferenceable_or_null", "initializes"];
                !claims.iter().any(|claim| it.is(claim))
            });
            attributes.add(ir.attribute("align", alignment.into()));
            builder.load(ir.pointer(local_space), ir.pointer(0).poison(), 1)
        }
    };
    rewrite::rewrite(module, buffer, array, promotion, &uses);
    Ok(array)
}
