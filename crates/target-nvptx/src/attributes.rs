//! The attributes of a kernel that become PTX's performance and cluster directives.

use fusion_core::{NdRange, Treatment};
use fusion_llvm::{Function, Module, Opcode, Place, Value};

use crate::raise::text_at;

const REQUIRED_GROUP: &str = "nvvm.reqntid";
const LARGEST_GROUP: &str = "nvvm.maxntid";
const MOST_REGISTERS: &str = "nvvm.maxnreg";

/// The second number of `__launch_bounds__`: the blocks that must fit a multiprocessor together.
const RESIDENT_BLOCKS: &str = "nvvm.minctasm";

pub(crate) fn treatment(key: &str, value: &str) -> Option<Treatment> {
    Some(match key {
        REQUIRED_GROUP | "nvvm.kernel" => Treatment::Spent,
        LARGEST_GROUP => Treatment::Hint,
        RESIDENT_BLOCKS => Treatment::Greatest,
        MOST_REGISTERS | "nvvm.maxclusterrank" => Treatment::Least,
        // Without a size, the launch would have to state one.
        "nvvm.cluster_dim" if value.is_empty() || value.starts_with('0') => Treatment::Refused,
        "nvvm.cluster_dim" => Treatment::Alone,
        // The grid would count clusters, where a plan's counts blocks.
        "nvvm.blocksareclusters" => Treatment::Refused,
        // A directive of PTX that is not known, and that LLVM would drop.
        _ if key.starts_with("ptx.") => Treatment::Refused,
        _ => return None,
    })
}

/// Turns a module's annotations of functions into attributes. LLVM has done that for the
/// `nvvm.annotations` that it knows, and those of variables, such as `managed`, stay.
pub(crate) fn read_annotations(module: &Module) {
    const METADATA: &str = "nvvm.annotations";
    let nodes = module.named_metadata(METADATA);
    module.erase_named_metadata(METADATA);
    for node in nodes {
        let items = node.items().unwrap_or_default();
        let owner = items.first().and_then(|it| it.as_value());
        if let Some(function) = owner.and_then(Value::as_function) {
            for pair in items[1..].chunks_exact(2) {
                let key = format!("nvvm.{}", pair[0].as_string().unwrap_or_default());
                let value = pair[1].as_unsigned().unwrap_or(0).to_string();
                function
                    .attributes(Place::Function)
                    .set_string(&key, &value);
            }
        } else if owner.is_some() {
            module.add_named_metadata(METADATA, node);
        }
    }
    let list = module
        .global("llvm.global.annotations")
        .and_then(|it| it.initializer());
    for entry in list.into_iter().flat_map(elements) {
        if let [owner, text, _file, _line, arguments] = elements(entry).collect::<Vec<_>>()[..]
            && let Some(function) = owner.as_function()
            && let Some(key) = text_at(text).filter(|key| key.starts_with("nvvm."))
        {
            let arguments = uncast(arguments)
                .as_global()
                .and_then(|it| it.initializer());
            let numbers = arguments
                .into_iter()
                .flat_map(elements)
                .filter_map(Value::as_unsigned);
            let numbers: Vec<_> = numbers.map(|it| it.to_string()).collect();
            function
                .attributes(Place::Function)
                .set_string(&key, &numbers.join(","));
        }
    }
}

fn elements(aggregate: Value) -> impl Iterator<Item = Value> {
    (0..).map_while(move |index| aggregate.element(index))
}

fn uncast(pointer: Value) -> Value {
    match pointer.opcode() {
        Some(Opcode::AddrSpaceCast) => pointer.operand(0),
        _ => pointer,
    }
}

fn sizes(kernel: Function, key: &str) -> Option<[u64; 3]> {
    let list = kernel.attributes(Place::Function).string(key)?;
    let mut sizes = list.split(',').map(|size| size.trim().parse().ok());
    Some([(); 3].map(|()| sizes.next().flatten().unwrap_or(1)))
}

pub(crate) fn required_group(kernel: Function) -> Option<[u64; 3]> {
    sizes(kernel, REQUIRED_GROUP)
}

/// Unless it is told that one block is enough, `ptxas` aims at a full multiprocessor, and delays
/// loads to save registers. A bound that the source states stays.
pub(crate) fn allow_all_registers(kernel: Function) {
    if sizes(kernel, RESIDENT_BLOCKS).is_none() {
        (kernel.attributes(Place::Function)).set_string(RESIDENT_BLOCKS, "1");
    }
}

/// States the block size of a fused kernel, if it is fixed.
pub(crate) fn state_group(kernel: Function, range: &NdRange) {
    let (Some([x, y, z]), Some(threads)) = (range.local(), range.group_items()) else {
        return;
    };
    let attributes = kernel.attributes(Place::Function);
    // The bound is on a thread's registers, so fewer blocks of a larger size meet it.
    if let Some((largest, [blocks, ..])) =
        sizes(kernel, LARGEST_GROUP).zip(sizes(kernel, RESIDENT_BLOCKS))
    {
        let resident = largest.into_iter().fold(blocks, u64::saturating_mul);
        let blocks = blocks.min(resident / threads).max(1);
        attributes.set_string(RESIDENT_BLOCKS, &blocks.to_string());
    }
    // `ptxas` takes this limit for leave to use as many, even if the block could then not start.
    if let Some([most, ..]) = sizes(kernel, MOST_REGISTERS) {
        let most = most.min(registers_for(threads));
        attributes.set_string(MOST_REGISTERS, &most.to_string());
    }
    // PTX forbids stating both.
    attributes.remove(LARGEST_GROUP);
    attributes.set_string(REQUIRED_GROUP, &format!("{x},{y},{z}"));
}

/// The registers that each thread of a block can have. A multiprocessor has four files of 512 for
/// each lane, which its warps take turns to draw from, eight at a time.
fn registers_for(threads: u64) -> u64 {
    512 / threads.div_ceil(128) / 8 * 8
}
