//! The parameters of a fused kernel: those of its inputs, less the ones that repeat a value.

use fusion_core::{Argument, Error, ParamId, Target};
use fusion_llvm::{Attributes, Function, Metadata, Place, Type};

use crate::signature::{self, ARGUMENT_LISTS};
use crate::{KernelInfo, Parameter, Promotion, Request, Warnings, stub};

/// Claims about one launch that another stage can break through any pointer.
const NEVER_KEPT: [&str; 4] = ["noalias", "initializes", "writable", "dead_on_return"];

/// Claims about what is done through a parameter, which hold if every stage makes them.
const KEPT_IF_SHARED: [&str; 5] = ["readonly", "writeonly", "readnone", "captures", "nofree"];

pub(super) struct Parameters<'a, 'ctx> {
    request: &'a Request,
    inputs: &'a [Function<'ctx>],
    /// For each fused parameter, the inputs' that it stands for, the earliest first.
    members: Vec<Vec<Parameter>>,
    /// Those that should have been merged with another and could not be.
    torn: Vec<Parameter>,
}

impl<'a, 'ctx> Parameters<'a, 'ctx> {
    pub(super) fn merge(
        request: &'a Request,
        inputs: &'a [Function<'ctx>],
        warnings: &mut Warnings,
    ) -> Result<Self, Error> {
        let members = inputs.iter().enumerate().flat_map(|(launch, kernel)| {
            (0..kernel.params().len()).map(move |index| vec![Parameter { launch, index }])
        });
        let mut all = Self {
            request,
            inputs,
            members: members.collect(),
            torn: Vec::new(),
        };
        for &[one, other] in &request.identities {
            let (Some(left), Some(right)) = (all.position(one), all.position(other)) else {
                return Err(Error::BadInput(format!(
                    "the identity of {one} and {other} names a parameter that does not exist"
                )));
            };
            if all.types(one) != all.types(other) {
                warnings.push(format!(
                    "in `{}`, {one} and {other} differ in type, so they are neither merged nor promoted",
                    request.name
                ));
                all.torn.extend([one, other]);
            } else if left != right {
                let later = all.members.remove(left.max(right));
                all.members[left.min(right)].extend(later);
            }
        }
        let promoted = request.promotions.iter().map(|&(at, _)| at);
        let named = promoted.chain(request.constants.iter().map(|&(at, _)| at));
        warnings.extend(named.filter(|&at| all.position(at).is_none()).map(|at| {
            format!(
                "`{}` has no parameter {at}, so its entry is dropped",
                request.name
            )
        }));
        Ok(all)
    }

    fn position(&self, parameter: Parameter) -> Option<usize> {
        self.members.iter().position(|it| it.contains(&parameter))
    }

    fn attributes(&self, parameter: Parameter) -> Attributes<'ctx> {
        self.inputs[parameter.launch].attributes(Place::Param(parameter.index))
    }

    /// A parameter's own type, and that of the value behind it if it is passed in memory.
    fn types(&self, parameter: Parameter) -> (Type<'ctx>, [Option<Type<'ctx>>; 2]) {
        let behind = ["byval", "byref"].map(|name| self.attributes(parameter).get(name)?.as_type());
        let own = self.inputs[parameter.launch].params()[parameter.index].ty();
        (own, behind)
    }

    /// The name and type of each.
    pub(super) fn declarations(&self) -> Vec<(String, Type<'ctx>)> {
        let declarations = self.members.iter().map(|members| {
            let Parameter { launch, index } = members[0];
            let (kernel, param) = (self.inputs[launch], self.inputs[launch].params()[index]);
            let name = Some(param.name()).filter(|name| !name.is_empty());
            let name = name.unwrap_or_else(|| index.to_string());
            (format!("{}_{name}", kernel.name()), param.ty())
        });
        declarations.collect()
    }

    /// What one launch is called with.
    pub(super) fn arguments(&self, launch: usize) -> Vec<Argument<'ctx>> {
        (0..self.inputs[launch].params().len())
            .filter_map(|index| self.position(Parameter { launch, index }))
            .map(|position| Argument::Param(ParamId(position)))
            .collect()
    }

    /// Gives the fused kernel the attributes and the lists that describe its parameters.
    pub(super) fn describe(&self, kernel: Function<'ctx>, target: &dyn Target) {
        for (position, members) in self.members.iter().enumerate() {
            let attributes = kernel.attributes(Place::Param(position));
            attributes.copy_from(self.attributes(members[0]));
            NEVER_KEPT.iter().for_each(|name| attributes.remove(name));
            for name in KEPT_IF_SHARED {
                if (members.iter()).any(|&it| self.attributes(it).get(name) != attributes.get(name))
                {
                    attributes.remove(name);
                }
            }
        }
        for key in ARGUMENT_LISTS {
            let lists: Vec<_> = (self.inputs.iter().map(|&it| signature::list(it, key))).collect();
            let is_expected = key == "kernel_arg_name" && target.name() == "spirv";
            if is_expected || lists.iter().any(Option::is_some) {
                let entries = self.members.iter().enumerate().map(|(position, members)| {
                    let stated =
                        (members.iter()).map(|it| Some(lists[it.launch].as_ref()?[it.index]));
                    merge_entries(kernel, position, key, &stated.collect::<Vec<_>>(), target)
                });
                signature::set_list(kernel, key, entries);
            }
        }
        self.pass_on_requests(kernel);
    }

    /// Leaves the promotions and constants for the passes that follow, by fused parameter.
    fn pass_on_requests(&self, kernel: Function<'ctx>) {
        fn first_for<'t, T>(entries: &'t [(Parameter, T)], members: &[Parameter]) -> Option<&'t T> {
            let entry = entries.iter().find(|(at, _)| members.contains(at));
            entry.map(|(_, value)| value)
        }
        let (ir, request) = (kernel.ir(), self.request);
        for (field, key) in stub::PROMOTION.into_iter().enumerate() {
            let entry = |promotion| Promotion::write(ir, promotion)[field];
            // A size that the stub lacks reads as 0, and its key stays away here too.
            let mut asked = request.promotions.iter().map(|(_, it)| entry(Some(it)));
            if asked.any(|it| it.as_unsigned() != Some(0)) {
                let entries = self.members.iter().map(|members| {
                    let is_whole = !members.iter().any(|it| self.torn.contains(it));
                    entry(first_for(&request.promotions, members).filter(|_| is_whole))
                });
                signature::set_list(kernel, key, entries);
            }
        }
        if !request.constants.is_empty() {
            let entries = self.members.iter().map(|members| {
                ir.metadata_string(first_for(&request.constants, members).map_or(&[][..], |it| it))
            });
            signature::set_list(kernel, stub::CONSTANTS, entries);
        }
    }

    /// The fused kernel's entry in the module info, from that of each launch.
    pub(super) fn info(
        &self,
        name: &str,
        inputs: Vec<KernelInfo>,
        attributes: Vec<(String, [u64; 3])>,
    ) -> KernelInfo {
        let mut fused = KernelInfo {
            name: name.to_owned(),
            attributes,
            ..KernelInfo::default()
        };
        for (launch, mut input) in inputs.into_iter().enumerate() {
            for (index, bits) in input.passed().enumerate() {
                let parameter = Parameter { launch, index };
                if self.members.iter().any(|it| it[1..].contains(&parameter)) {
                    *bits = 0;
                }
            }
            fused.kinds.extend(input.kinds);
            fused.mask.extend(input.mask);
        }
        fused
    }
}

/// A fused parameter's entry in a list, from those of its members whose kernels have the list.
fn merge_entries<'ctx>(
    kernel: Function<'ctx>,
    position: usize,
    key: &str,
    stated: &[Option<Metadata<'ctx>>],
    target: &dyn Target,
) -> Metadata<'ctx> {
    let (ir, param) = (kernel.ir(), kernel.params()[position]);
    let no = ir.int(1).zero().to_metadata();
    let unstated = match key.trim_start_matches("kernel_arg_") {
        "name" => return ir.metadata_string(param.name()),
        "exclusive_ptr" => return no,
        "type_qual" => {
            let is_shared = |word: &&str| {
                let mut texts = stated.iter().map(|it| it.and_then(Metadata::as_string));
                texts.all(|text| text.is_some_and(|it| it.split(' ').any(|it| it == *word)))
            };
            let words = ["const", "volatile", "pipe"].into_iter().filter(is_shared);
            return ir.metadata_string(words.collect::<Vec<_>>().join(" "));
        }
        "addr_space" => {
            let spaces = target.spaces();
            // In the order of OpenCL's numbers, after 0 for private.
            let numbered = [spaces.global, spaces.constant, spaces.local];
            let index = (numbered.iter()).position(|&it| param.ty().address_space() == Some(it));
            ir.i32(index.map_or(0, |index| index as u32 + 1))
                .to_metadata()
        }
        "access_qual" => ir.metadata_string("none"),
        "type" | "base_type" => ir.metadata_string(param.ty().to_string()),
        "buffer_location" => ir.i32(u32::MAX).to_metadata(),
        _ => no,
    };
    stated.iter().find_map(|&it| it).unwrap_or(unstated)
}
