//! What a backend tells the rest of kfuse.

use std::ffi::OsString;

use fusion_llvm::{Function, Machine, Module, Value};

use crate::{ArchChoice, ArchRequest, Error, NdRange, Tool};

/// A GPU backend. `arch` is always one that [`Target::machine`] has accepted.
///
/// For each plan the order is: [`prepare`](Self::prepare) on each source; inlining;
/// [`raise`](Self::raise) on each function; [`effect`](Self::effect) on the calls that are left;
/// fusing; optimizing; [`mark_kernel`](Self::mark_kernel); [`lower`](Self::lower) on each function;
/// [`finish`](Self::finish); and for native code [`emit`](Self::emit).
///
/// [`Spaces`], [`Limits`] and [`Touch`] keep their fields, so a backend writes them as literals. What
/// else kfuse comes to ask is a method with a default, or a new [`Effect`].
pub trait Target: Sync {
    /// Its name in `--target` and in a fused plan.
    fn name(&self) -> &'static str;

    /// Whether IR with this triple is for this target.
    fn accepts(&self, triple: &str) -> bool;

    /// The architecture to use when nobody names one.
    fn default_arch(&self) -> &'static str;

    /// The architecture that suits the caller, the sources and the device. By default it is the
    /// first that one of them names, in that order.
    #[doc(hidden)]
    fn choose_arch(&self, request: &ArchRequest) -> Result<ArchChoice, Error> {
        request.refuse_code_object_version(self.name())?;
        let named = request.sources.iter().flat_map(|source| source.archs);
        let mut named = named.map(String::as_str).chain(request.device);
        let known = || named.find(|arch| self.machine(arch).is_ok());
        Ok(request.all_for(request.stated.or_else(known).unwrap_or(self.default_arch())))
    }

    /// Writes into unprepared IR what a device that runs it as it is must know of the architecture.
    #[doc(hidden)]
    fn state_arch(&self, _module: &Module, _arch: &str) -> Result<(), Error> {
        Ok(())
    }

    /// The file extension of what [`Target::emit`] gives.
    fn extension(&self) -> &'static str;

    /// LLVM's backend for an architecture. One that is not known is [`Error::BadInput`].
    fn machine(&self, arch: &str) -> Result<Machine, Error>;

    /// The numbers of its address spaces.
    fn spaces(&self) -> Spaces;

    /// What one launch may use.
    fn limits(&self, arch: &str) -> Limits;

    /// How its devices like a kernel whose items are independent.
    fn tuning(&self) -> Tuning {
        Tuning::None
    }

    /// The device that an architecture is taken for, unless the caller or a real one says otherwise.
    #[doc(hidden)]
    fn profile(&self, _arch: &str) -> crate::Profile {
        crate::Profile::of(match self.tuning() {
            Tuning::SplitEdges => crate::Processor::Cpu,
            _ => crate::Processor::Gpu,
        })
    }

    /// Tells the compiler that a fused kernel's launch is too small to fill the device, so that it
    /// gains nothing by saving registers. It comes before [`mark_kernel`](Self::mark_kernel).
    #[doc(hidden)]
    fn allow_all_registers(&self, _kernel: Function) {}

    /// The arguments that make clang compile a language for this target, or `None` if it cannot.
    fn clang_arguments(&self, language: Language, arch: &str) -> Option<Vec<OsString>>;

    /// The outside programs and libraries that it uses.
    fn tools(&self) -> Vec<Tool> {
        Vec::new()
    }

    /// Readies a freshly read module: gives it the triple and data layout of [`Target::machine`],
    /// and removes what would hinder linking, inlining or re-emitting it.
    fn prepare(&self, module: &Module, arch: &str) -> Result<(), Error>;

    /// Whether a function can be launched.
    fn is_kernel(&self, function: Function) -> bool {
        function.convention().is_kernel()
    }

    /// The group size that a kernel insists on.
    fn required_group(&self, kernel: Function) -> Option<[u64; 3]> {
        crate::opencl::group_size(kernel)
    }

    /// The sub-group size that a kernel insists on.
    fn required_subgroup(&self, kernel: Function) -> Option<u32> {
        crate::opencl::subgroup_size(kernel)
    }

    /// The string attributes of a kernel that hold for a whole launch and change what its code
    /// means, such as the handling of denormals. Kernels share a launch only if theirs are equal,
    /// and the fused kernel gets them.
    fn modes(&self, kernel: Function) -> Vec<(String, String)> {
        let attributes = kernel.attributes(fusion_llvm::Place::Function);
        ["denormal-fp-math", "denormal-fp-math-f32"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), attributes.string(key)?)))
            .collect()
    }

    /// What becomes of a string attribute of a kernel that is particular to this target. A kernel
    /// with one that nobody knows keeps it, and keeps its launch to itself.
    #[doc(hidden)]
    fn treatment(&self, _key: &str, _value: &str) -> Option<crate::Treatment> {
        None
    }

    /// What its hardware gives for a shift that goes too far, and for a division by zero.
    #[doc(hidden)]
    fn integer_edges(&self) -> crate::poison::IntegerEdges {
        Default::default()
    }

    /// Rewrites one function's index queries and barriers as [`neutral`](crate::neutral) calls, and
    /// the loads, stores and atomics that hide in builtins or inline assembly as real instructions.
    /// What it does not know stays. Raising twice changes nothing more.
    fn raise<'ctx>(&self, module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error>;

    /// What a call of a declaration, of one of the target's intrinsics or of inline assembly does.
    /// The answer comes from its name or text, never from attributes, which can lie.
    fn effect(&self, call: Value) -> Effect;

    /// What a call asks, if it is an [`Effect::SubGroup`] that other items take no part in.
    fn subgroup_query(&self, call: Value) -> Option<SubGroupQuery> {
        crate::opencl::subgroup_query(call)
    }

    /// The address space that a call asks about, if it tests whether its first argument points there,
    /// or gives that pointer if it does and otherwise null.
    #[doc(hidden)]
    fn asked_space(&self, call: Value) -> Option<u32> {
        crate::opencl::asked_space(call, self.spaces())
    }

    /// Confines a raised kernel to its own start and end, so that it can be a stage of a plan's
    /// launch: it signals no other launch, and leaves nothing under way when it returns.
    #[doc(hidden)]
    fn confine<'ctx>(&self, _module: &Module<'ctx>, _kernel: Function<'ctx>) {}

    /// Makes a function that kfuse has built launchable over `range`, with the convention,
    /// attributes and metadata that this takes.
    fn mark_kernel<'ctx>(
        &self,
        module: &Module<'ctx>,
        kernel: Function<'ctx>,
        range: &NdRange,
        subgroup: Option<u32>,
    ) -> Result<(), Error>;

    /// Rewrites one function's neutral calls as the target's own. `range` is the only launch that
    /// reaches the function, if that is known. It has no offset.
    fn lower<'ctx>(
        &self,
        module: &Module<'ctx>,
        function: Function<'ctx>,
        range: Option<&NdRange>,
    ) -> Result<(), Error>;

    /// Completes a lowered module for an architecture. This is what `--emit llvm` writes.
    fn finish(&self, module: &Module, arch: &str) -> Result<(), Error>;

    /// Says that [`Target::emit`] will soon be called, so that its programs can start meanwhile.
    fn expect_emit(&self, _arch: &str) {}

    /// Links math and generates the code that a driver loads. No builtin is left undefined.
    fn emit(&self, module: Module, arch: &str) -> Result<Vec<u8>, Error>;
}

/// A language that clang compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// OpenCL C
    OpenCl,
    /// CUDA C++
    Cuda,
    /// HIP
    Hip,
}

/// The numbers of a target's address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spaces {
    /// Pointers that may lead to any of global, local and private memory.
    pub generic: u32,
    /// Buffers.
    pub global: u32,
    /// Memory that no kernel writes.
    pub constant: u32,
    /// Memory of one group.
    pub local: u32,
    /// Where `alloca` allocates.
    pub private: u32,
}

/// What one launch may use. The scheduler splits before it passes any of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of kernel parameters.
    pub parameter_bytes: u64,
    /// Bytes of static local memory in a group.
    pub local_bytes: u64,
    /// Bytes of temporaries that one work-item may keep to itself.
    pub private_bytes: u64,
    /// Work-items in a group.
    pub group_items: u64,
    /// The size of a group in each dimension.
    pub group_size: [u64; 3],
    /// Groups in each dimension.
    pub group_count: [u64; 3],
    /// Work-items in each dimension.
    pub global_size: [u64; 3],
    /// The size of a sub-group or warp, if the architecture fixes it.
    pub subgroup: Option<u32>,
    /// The group size to use where a launch leaves it free.
    pub usual_group: u64,
    /// Whether the driver picks a group size when a launch states none.
    pub driver_picks_group: bool,
}

/// A way to reshape a fused kernel for speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tuning {
    /// It stays as it is.
    None,
    /// Groups get code without the guards and clamps that never apply to them. This suits a driver
    /// that vectorizes across items.
    SplitEdges,
    /// Each item plays several neighbours, whose accesses become one of up to 16 bytes.
    WidenAccesses,
}

/// What a call does, besides computing its result from its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Nothing.
    Pure,
    /// It reads or writes through these pointer arguments, and keeps none of them.
    Memory(Vec<Touch>),
    /// It orders the item's own accesses, without waiting for other items.
    Fence,
    /// It depends on the item's sub-group or warp: a lane id, a shuffle, a vote.
    SubGroup,
    /// The whole group takes part, as in a barrier. It touches no memory.
    WorkGroup,
    /// It prints, and reads nothing but its arguments and constant text.
    Print,
    /// Anything at all, index queries included. The launch stays alone.
    Unknown,
}

/// What a work-item can ask about its sub-group or warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SubGroupQuery {
    /// The item's id in its sub-group.
    Lane,
    /// The sub-group's id in the group.
    Id,
    /// The items in the sub-group.
    Size,
    /// The most items in any sub-group.
    LargestSize,
    /// The sub-groups in the group.
    Count,
}

/// One access that a call makes. One that neither reads nor writes is a prefetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// Which argument is the pointer.
    pub argument: usize,
    /// How many bytes from there, or `None` for anywhere in the buffer.
    pub bytes: Option<u64>,
    /// Whether it may read.
    pub reads: bool,
    /// Whether it may write.
    pub writes: bool,
}

/// Registers a backend: `inventory::submit!(TargetRegistration(&MyTarget));`
pub struct TargetRegistration(pub &'static dyn Target);

inventory::collect!(TargetRegistration);

/// The backends linked into this program, by name.
pub fn targets() -> Vec<&'static dyn Target> {
    let mut targets: Vec<_> = inventory::iter::<TargetRegistration>()
        .map(|entry| entry.0)
        .collect();
    targets.sort_by_key(|target| target.name());
    targets
}
