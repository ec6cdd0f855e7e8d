//! Requests as metadata on a declaration.

use fusion_core::{Error, NdRange, Owner};
use fusion_llvm::{Function, Ir, Metadata, Module};

use crate::range::in_sycl_order;
use crate::{Launch, Parameter, Promotion, Request, sycl_range};

const FUSED: &str = "sycl.kernel.fused";
const RANGES: &str = "sycl.kernel.nd-ranges";
const RANGE: &str = "sycl.kernel.nd-range";
const IDENTITIES: &str = "sycl.kernel.param";
pub(crate) const CONSTANTS: &str = "sycl.kernel.constants";
/// The owner, the number of elements and their size.
pub(crate) const PROMOTION: [&str; 3] = [
    "sycl.kernel.promote",
    "sycl.kernel.promote.localsize",
    "sycl.kernel.promote.elemsize",
];

/// The requests that a module's stubs carry, in order.
pub fn read_stubs(module: &Module) -> Result<Vec<Request>, Error> {
    stubs(module).into_iter().map(read).collect()
}

pub(crate) fn stubs<'ctx>(module: &Module<'ctx>) -> Vec<Function<'ctx>> {
    let mut functions = module.functions();
    functions.retain(|function| function.value().metadata(FUSED).is_some());
    functions
}

fn read(stub: Function) -> Result<Request, Error> {
    let bad = |key: &str, problem: &str| {
        Error::BadInput(format!("!{key} of `{}` {problem}", stub.name()))
    };
    let node = |key| (stub.value().metadata(key)).ok_or_else(|| bad(key, "is missing"));
    let malformed = |key| move || bad(key, "is malformed");
    let range = |key, node| {
        let range = read_range(node).ok_or_else(malformed(key))?;
        range.map_err(|error| bad(key, &format!("is not valid: {error}")))
    };
    let entries = |key| match stub.value().metadata(key) {
        Some(list) => read_entries(list).ok_or_else(malformed(key)),
        None => Ok(Vec::new()),
    };
    if !stub.is_declaration() || !stub.value().users().is_empty() {
        return Err(bad(FUSED, "belongs on a declaration that nothing uses"));
    }

    let (name, kernels) = read_names(node(FUSED)?).ok_or_else(malformed(FUSED))?;
    let ranges = node(RANGES)?.items().ok_or_else(malformed(RANGES))?;
    if ranges.len() != kernels.len() {
        return Err(bad(RANGES, "must have one range for each kernel"));
    }
    let launches = kernels.into_iter().zip(ranges).map(|(kernel, node)| {
        let range = range(RANGES, node)?;
        Ok(Launch { kernel, range })
    });
    let identities = (entries(IDENTITIES)?.into_iter())
        .map(|(first, second)| Some([first, read_parameter(second)?]));
    let constants = (entries(CONSTANTS)?.into_iter()).map(|(at, it)| Some((at, it.as_bytes()?)));

    let sizes = [entries(PROMOTION[1])?, entries(PROMOTION[2])?];
    let promotions = entries(PROMOTION[0])?.into_iter().map(|(at, owner)| {
        let [elements, bytes] = sizes.each_ref().map(|sizes| {
            let size = sizes.iter().find(|(other, _)| *other == at);
            // Without a size nothing is promoted, and the pass that would do it says so.
            size.map_or(stub.ir().i64(0).to_metadata(), |&(_, size)| size)
        });
        Some((at, Promotion::read([owner, elements, bytes])?))
    });

    Ok(Request {
        name,
        launches: launches.collect::<Result<_, Error>>()?,
        range: range(RANGE, node(RANGE)?)?,
        identities: (identities.collect::<Option<_>>()).ok_or_else(malformed(IDENTITIES))?,
        promotions: (promotions.collect::<Option<_>>()).ok_or_else(malformed(PROMOTION[0]))?,
        constants: (constants.collect::<Option<_>>()).ok_or_else(malformed(CONSTANTS))?,
    })
}

fn fields<const N: usize>(node: Metadata) -> Option<[Metadata; N]> {
    node.items()?.try_into().ok()
}

fn read_names(node: Metadata) -> Option<(String, Vec<String>)> {
    let [name, kernels] = fields(node)?;
    let kernels = kernels.items()?.into_iter().map(Metadata::as_string);
    let kernels: Vec<_> = kernels.collect::<Option<_>>()?;
    (!kernels.is_empty()).then_some((name.as_string()?, kernels))
}

fn read_range(node: Metadata) -> Option<Result<NdRange, fusion_core::RangeError>> {
    let [dimensions, global, local, offset] = fields(node)?;
    let used = |sizes| -> Option<Vec<u64>> {
        let sizes = fields::<3>(sizes)?;
        let used = sizes.get(..dimensions.as_unsigned()?.try_into().ok()?)?;
        used.iter().map(|size| size.as_unsigned()).collect()
    };
    let local = Some(used(local)?).filter(|local| local.iter().any(|&size| size != 0));
    Some(sycl_range(&used(global)?, local.as_deref(), &used(offset)?))
}

fn read_parameter(node: Metadata) -> Option<Parameter> {
    let [launch, index] = fields(node)?.map(|it| it.as_unsigned()?.try_into().ok());
    Some(Parameter {
        launch: launch?,
        index: index?,
    })
}

fn read_entries(list: Metadata) -> Option<Vec<(Parameter, Metadata)>> {
    let entries = list.items()?.into_iter().map(|entry| {
        let [parameter, value] = fields(entry)?;
        Some((read_parameter(parameter)?, value))
    });
    entries.collect()
}

pub(crate) fn write(module: &Module, request: &Request) {
    let ir = module.ir();
    let stub = module.add_function("fused_kernel", ir.void().function(&[]));
    let set_list = |key, items: Vec<_>| {
        let list = (!items.is_empty()).then(|| ir.metadata_node(items));
        stub.value().set_metadata(key, list);
    };
    let parameter = |at: &Parameter| numbers(ir, [at.launch as u64, at.index as u64]);
    let entry = |at, value| ir.metadata_node([parameter(at), value]);

    let launches = || request.launches.iter();
    let kernels = ir.metadata_node(launches().map(|it| ir.metadata_string(&it.kernel)));
    set_list(FUSED, vec![ir.metadata_string(&request.name), kernels]);
    let ranges = launches().map(|it| ir.metadata_node(range_fields(ir, &it.range)));
    set_list(RANGES, ranges.collect());
    set_list(RANGE, range_fields(ir, &request.range));
    let identities = (request.identities.iter()).map(|[one, other]| entry(one, parameter(other)));
    set_list(IDENTITIES, identities.collect());
    for (field, key) in PROMOTION.into_iter().enumerate() {
        let promotions = (request.promotions.iter())
            .map(|(at, promotion)| entry(at, Promotion::write(ir, Some(promotion))[field]));
        set_list(key, promotions.collect());
    }
    let constants = (request.constants.iter()).map(|(at, it)| entry(at, ir.metadata_string(it)));
    set_list(CONSTANTS, constants.collect());
}

fn numbers<const N: usize>(ir: Ir, numbers: [u64; N]) -> Metadata {
    ir.metadata_node(numbers.map(|number| ir.i64(number).to_metadata()))
}

fn range_fields<'ctx>(ir: Ir<'ctx>, range: &NdRange) -> Vec<Metadata<'ctx>> {
    let local = range.local().unwrap_or_default();
    let sizes = [range.global(), local, range.offset()];
    let sizes = sizes.map(|sizes| numbers(ir, in_sycl_order(range, sizes)));
    let dimensions = ir.i64(range.dimensions() as u64).to_metadata();
    [dimensions].into_iter().chain(sizes).collect()
}

impl Promotion {
    /// From one value for each key of [`PROMOTION`].
    pub(crate) fn read([owner, elements, bytes]: [Metadata; 3]) -> Option<Self> {
        Some(Self {
            owner: match &*owner.as_string()? {
                "private" => Owner::Item,
                "local" => Owner::Group,
                _ => return None,
            },
            elements: elements.as_unsigned()?,
            element_bytes: bytes.as_unsigned()?,
        })
    }

    /// One value for each key of [`PROMOTION`].
    pub(crate) fn write<'ctx>(ir: Ir<'ctx>, promotion: Option<&Self>) -> [Metadata<'ctx>; 3] {
        let Some(promotion) = promotion else {
            return ["none", "", ""].map(|text| ir.metadata_string(text));
        };
        let owner = match promotion.owner {
            Owner::Item => "private",
            Owner::Group => "local",
        };
        [
            ir.metadata_string(owner),
            ir.i64(promotion.elements).to_metadata(),
            ir.i64(promotion.element_bytes).to_metadata(),
        ]
    }
}
