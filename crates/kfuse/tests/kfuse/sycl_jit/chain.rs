//! Stands in for the SYCL runtime: it records launches, asks for their fusion and runs the result.

use fusion_core::neutral::Fences;
use fusion_core::{Error, NdRange, Owner, Target};
use fusion_llvm::{Context, Module};
use kfuse::host::{Host, Mode, Order};
use kfuse::plan::{BufferId, Temporary};
use kfuse::runtime::Device;
use kfuse::{Arg, Compiler, ElementType, Launch, Options, Plan, Source, SourceKind};
use sycl_jit::{KernelInfo, Parameter, Promotion, Request};

use crate::support::assert_has;

pub const TARGETS: [&str; 3] = ["spirv", "nvptx", "amdgcn"];

/// The buffers of every chain. `T` is the one between its kernels.
pub const X: BufferId = BufferId(0);
pub const T: BufferId = BufferId(1);
pub const OUT: BufferId = BufferId(2);

/// A range in SYCL's order. An empty `local` leaves the groups free.
pub fn range(global: &[u64], local: &[u64]) -> NdRange {
    sycl_jit::sycl_range(global, Some(local).filter(|it| !it.is_empty()), &[]).unwrap()
}

/// A range of one dimension with an offset.
pub fn from(offset: u64, global: u64, local: u64) -> NdRange {
    sycl_jit::sycl_range(&[global], Some(&[local]), &[offset]).unwrap()
}

pub fn at(launch: usize, index: usize) -> Parameter {
    Parameter { launch, index }
}

pub fn host() -> Host {
    Host::new(Mode::Check(Order::Shuffled(1)))
}

#[derive(Clone)]
pub struct Chain {
    pub target: &'static dyn Target,
    pub source: Source,
    pub launches: Vec<(String, NdRange, Vec<Arg>)>,
    /// What to make of `T`.
    pub promotion: Option<Promotion>,
    pub barriers: Fences,
    /// The fused range, in place of the one that the rules give.
    pub range: Option<NdRange>,
    /// Changes the request that the runtime would make.
    pub edit: fn(&mut Request),
    /// LLVM's passes for between fusion and internalization.
    pub between: &'static str,
    /// The length of each buffer.
    pub words: u64,
}

/// What the passes made of a chain.
pub struct Outcome {
    chain: Chain,
    pub text: String,
    /// The definition of the fused kernel, or nothing.
    pub kernel: String,
    pub warnings: String,
    pub info: Option<KernelInfo>,
    pub range: NdRange,
}

impl Chain {
    /// A chain over `kernels.ll` and `more`, in which `KERNEL` is the calling convention.
    pub fn new(target: &str, more: &str) -> Self {
        let (convention, helpers) = helpers(target);
        let target = fusion_frontend::target_named(target).unwrap();
        let context = Context::new();
        let header = Module::new(&context, "test");
        (target.machine(target.default_arch()).unwrap()).adopt(&header);
        let text = format!("{header}{helpers}{}{more}", include_str!("kernels.ll"));
        let text = text.replace("KERNEL", convention);
        Self::of(target, Source::from_memory("k", SourceKind::LlvmText, text))
    }

    pub fn of(target: &'static dyn Target, source: Source) -> Self {
        Self {
            target,
            source,
            launches: Vec::new(),
            promotion: None,
            barriers: Fences::ALL,
            range: None,
            edit: |_| {},
            between: "verify",
            words: 1024,
        }
    }

    pub fn then(mut self, kernel: &str, range: NdRange, args: Vec<Arg>) -> Self {
        self.launches.push((kernel.to_owned(), range, args));
        self
    }

    /// One kernel from `X` to `T`, and another from `T` to `OUT`.
    pub fn two(self, first: (&str, NdRange), second: (&str, NdRange)) -> Self {
        self.then(first.0, first.1, vec![X.into(), T.into()]).then(
            second.0,
            second.1,
            vec![T.into(), OUT.into()],
        )
    }

    pub fn promoting(mut self, owner: Owner, elements: u64) -> Self {
        self.promotion = Some(Promotion {
            owner,
            elements,
            element_bytes: 4,
        });
        self
    }

    pub fn over(mut self, range: NdRange) -> Self {
        self.range = Some(range);
        self
    }

    pub fn module<'ctx>(&self, context: &'ctx Context) -> Module<'ctx> {
        let translation = fusion_frontend::translate(&self.source, self.target, "");
        translation.unwrap().parse(context).unwrap()
    }

    /// Equal pointers become identities, and plain bytes become constants.
    pub fn request(&self, module: &Module) -> Result<Request, Error> {
        let launches = self.launches.iter().cloned();
        let launches = launches.map(|(kernel, range, _)| sycl_jit::Launch { kernel, range });
        let launches: Vec<_> = launches.collect();
        let ruled = &launches[..self.range.map_or(launches.len(), |_| 1)];
        let mut request = Request::new(module, "fused", ruled.to_vec())?;
        request.launches = launches;
        request.range = self.range.unwrap_or(request.range);
        let mut seen: Vec<(Parameter, &Arg)> = Vec::new();
        for (launch, (_, _, args)) in self.launches.iter().enumerate() {
            for (index, arg) in args.iter().enumerate() {
                let here = at(launch, index);
                match (arg, seen.iter().find(|(_, other)| *other == arg)) {
                    (Arg::Bytes(bytes), _) => request.constants.push((here, bytes.clone())),
                    (Arg::Buffer { .. }, Some(&(first, _))) => {
                        request.identities.push([here, first])
                    }
                    _ if *arg == T.into() => {
                        (request.promotions).extend(self.promotion.map(|it| (here, it)));
                    }
                    _ => {}
                }
                seen.push((here, arg));
            }
        }
        (self.edit)(&mut request);
        Ok(request)
    }

    /// Runs the three passes.
    pub fn fuse(&self) -> Outcome {
        let context = Context::new();
        let module = self.module(&context);
        let request = self.request(&module).unwrap();
        let module = sycl_jit::add_stubs(&module, std::slice::from_ref(&request)).unwrap();
        let machine = self.target.machine(self.target.default_arch()).unwrap();
        let mut warnings = sycl_jit::fuse_kernels(&module, self.barriers).unwrap();
        module.verify().unwrap();
        module.run_passes(self.between, Some(&machine)).unwrap();
        warnings.extend(sycl_jit::internalize(&module).unwrap());
        module.verify().unwrap();
        warnings.extend(sycl_jit::propagate_constants(&module).unwrap());
        module.verify().unwrap();
        let mut infos = sycl_jit::module_info(&module).unwrap().into_iter();
        Outcome {
            chain: self.clone(),
            text: module.to_string(),
            kernel: (module.function("fused").map(|it| it.to_string())).unwrap_or_default(),
            warnings: warnings.join("\n"),
            info: infos.find(|info| info.name == "fused"),
            range: request.range,
        }
    }

    /// The launches as a plan, in which a promoted `T` is a temporary.
    pub fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        plan.add_source(self.source.clone());
        for name in ["x", "t", "out"] {
            plan.add_buffer(name, ElementType::I32, [self.words]);
        }
        if self.promotion.is_some() {
            plan.buffers[T.0].temporary = Temporary::Whole;
        }
        for (kernel, range, args) in &self.launches {
            let used = ..range.dimensions();
            let mut launch = Launch::new(kernel, &range.global()[used]);
            launch.local = range.local().map(|local| local[used].to_vec());
            launch.offset = range.offset()[used].to_vec();
            launch.args = args.clone();
            plan.add_step(launch);
        }
        plan
    }

    /// Asserts that `plan` leaves the buffers as the launches do one by one on the host device.
    #[track_caller]
    pub fn assert_computed_by(&self, plan: &Plan, device: &dyn Device) {
        let [expected, actual] = [(&self.plan(), &host() as &dyn Device), (plan, device)]
            .map(|(plan, device)| self.results(plan, device));
        assert_ne!(expected.last(), Some(&self.contents("out")));
        assert_eq!(actual, expected, "on {}", self.target.name());
    }

    fn contents(&self, buffer: &str) -> Vec<i32> {
        let words = (0..self.words as i32).map(|i| match buffer {
            "x" => i * 7 % 101,
            "t" => 1000 + i % 13,
            _ => -1,
        });
        words.collect()
    }

    fn results(&self, plan: &Plan, device: &dyn Device) -> Vec<Vec<i32>> {
        let loaded = Compiler::with_disk(None).load(plan, device, &Options::default());
        let (plan, mut session) = loaded.unwrap();
        for name in ["x", "t", "out"] {
            let bytes = self.contents(name).into_iter().flat_map(i32::to_le_bytes);
            if let Some(buffer) = plan.buffer_named(name) {
                session.write(buffer, &bytes.collect::<Vec<_>>()).unwrap();
            }
        }
        session.run().unwrap();
        let kept =
            (["x", "t", "out"].into_iter()).filter(|&it| it != "t" || self.promotion.is_none());
        let results = kept.map(|name| {
            let bytes = session.read(plan.buffer_named(name).unwrap()).unwrap();
            let words = bytes.as_chunks().0.iter();
            words.map(|&word| i32::from_le_bytes(word)).collect()
        });
        results.collect()
    }
}

impl Outcome {
    /// Launches the fused kernel as its mask says, and compares the results.
    #[track_caller]
    pub fn runs_right(self) -> Self {
        self.runs_right_on(&host())
    }

    #[track_caller]
    pub fn runs_right_on(self, device: &dyn Device) -> Self {
        let info = self.info.as_ref().expect(&self.warnings);
        let args = self.chain.launches.iter().flat_map(|(_, _, args)| args);
        let args = args.zip(&info.mask).filter_map(|(arg, &bits)| {
            let local = self
                .chain
                .promotion
                .filter(|_| bits & KernelInfo::LOCAL != 0);
            (bits & KernelInfo::PASSED != 0)
                .then(|| local.map_or(arg.clone(), |it| Arg::Local(it.elements * it.element_bytes)))
        });
        let mut fused = self.chain.clone();
        fused.source = Source::from_memory("fused", SourceKind::LlvmText, &self.text);
        fused.launches = vec![("fused".to_owned(), self.range, args.collect())];
        self.chain.assert_computed_by(&fused.plan(), device);
        self
    }

    /// Asserts that everything asked for was done.
    #[track_caller]
    pub fn does_all(self) -> Self {
        assert_eq!(self.warnings, "");
        let mask = &self.info.as_ref().unwrap().mask;
        let promoted =
            (mask.iter()).any(|bits| bits & (KernelInfo::PRIVATE | KernelInfo::LOCAL) != 0);
        assert_eq!(promoted, self.chain.promotion.is_some());
        self
    }

    #[track_caller]
    pub fn warns(self, phrase: &str) -> Self {
        assert_has(&self.warnings, &[phrase]);
        self
    }

    #[track_caller]
    pub fn refuses(self, phrase: &str) {
        assert!(
            self.kernel.is_empty() && self.info.is_none(),
            "{}",
            self.text
        );
        self.warns(phrase);
    }

    /// Asserts that the target's backend compiles it.
    pub fn compiles(self) -> Vec<u8> {
        let (context, target) = (Context::new(), self.chain.target);
        let module = Module::parse(&context, "fused", self.text.as_bytes()).unwrap();
        module.run_passes("globaldce", None).unwrap();
        target.finish(&module, target.default_arch()).unwrap();
        target.emit(module, target.default_arch()).unwrap()
    }
}

/// A target's kernel convention, and the helpers of `kernels.ll` as DPC++'s libraries write them.
fn helpers(target: &str) -> (&'static str, String) {
    let mut text = String::new();
    let mut define = |name: &str, body: &str| {
        for (index, axis) in ["x", "y", "z"].into_iter().enumerate() {
            let function =
                format!("define internal i64 @{name}_AXIS() {{\n{body}\nret i64 %r\n}}\n");
            text += &function
                .replace("AXIS", axis)
                .replace("INDEX", &index.to_string());
        }
    };
    let register =
        |name: &str| format!("%n = call i32 @llvm.{name}.AXIS()\n%r = zext i32 %n to i64");
    let field = |pointer: &str, record: &str, start: u32, ty: &str| {
        format!(
            "%record = call {pointer} @llvm.{record}()
             %row = getelementptr i8, {pointer} %record, i64 {start}
             %field = getelementptr {ty}, {pointer} %row, i64 INDEX
             %n = load {ty}, {pointer} %field
             %r = zext {ty} %n to i64"
        )
    };
    let combine = |left: &str, opcode: &str, right: &str| {
        format!(
            "%a = call i64 @{left}_AXIS()\n%b = call i64 @{right}_AXIS()\n%r = {opcode} i64 %a, %b"
        )
    };
    let mut declarations = String::new();
    let (convention, barrier) = match target {
        "spirv" => {
            for (name, builtin) in [
                ("global_id", "GlobalInvocationId"),
                ("global_size", "GlobalSize"),
                ("local_id", "LocalInvocationId"),
                ("local_size", "WorkgroupSize"),
                ("group_id", "WorkgroupId"),
                ("group_count", "NumWorkgroups"),
            ] {
                let symbol = format!("@_Z{}__spirv_BuiltIn{builtin}i", builtin.len() + 15);
                define(
                    name,
                    &format!("%r = call spir_func i64 {symbol}(i32 INDEX)"),
                );
                declarations += &format!("declare spir_func i64 {symbol}(i32)\n");
            }
            declarations +=
                "declare spir_func void @_Z22__spirv_ControlBarrierjjj(i32, i32, i32)\n";
            let barrier =
                "call spir_func void @_Z22__spirv_ControlBarrierjjj(i32 2, i32 2, i32 784)";
            ("spir_kernel", barrier)
        }
        "nvptx" => {
            define("local_id", &register("nvvm.read.ptx.sreg.tid"));
            define("local_size", &register("nvvm.read.ptx.sreg.ntid"));
            define("group_id", &register("nvvm.read.ptx.sreg.ctaid"));
            define("group_count", &register("nvvm.read.ptx.sreg.nctaid"));
            define("global_size", &combine("group_count", "mul", "local_size"));
            define("offset", &field("ptr", "nvvm.implicit.offset", 0, "i32"));
            declarations += "declare ptr @llvm.nvvm.implicit.offset()\n";
            let barrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)";
            ("ptx_kernel", barrier)
        }
        _ => {
            let packet = |start, ty| field("ptr addrspace(4)", "amdgcn.dispatch.ptr", start, ty);
            define("local_id", &register("amdgcn.workitem.id"));
            define("local_size", &packet(4, "i16"));
            define("group_id", &register("amdgcn.workgroup.id"));
            define("global_size", &packet(12, "i32"));
            define("group_count", &combine("global_size", "udiv", "local_size"));
            define(
                "offset",
                &field("ptr addrspace(5)", "amdgcn.implicit.offset", 0, "i32"),
            );
            declarations += "declare ptr addrspace(5) @llvm.amdgcn.implicit.offset()\n";
            let barrier =
                "fence syncscope(\"workgroup\") seq_cst\ncall void @llvm.amdgcn.s.barrier()";
            ("amdgpu_kernel", barrier)
        }
    };
    if target != "spirv" {
        define("first", &combine("group_id", "mul", "local_size"));
        define("unmoved", &combine("first", "add", "local_id"));
        define("global_id", &combine("unmoved", "add", "offset"));
    }
    let sync = format!("define internal void @sync() convergent {{\n{barrier}\nret void\n}}\n");
    (convention, text + &declarations + &sync)
}

/// A kernel like `@map` that adds `%extra`, which `body` computes.
pub fn kernel(name: &str, attributes: &str, body: &str) -> String {
    format!(
        "define KERNEL void @{name}(ptr addrspace(1) %in, ptr addrspace(1) %out) {attributes} {{
           {body}
           call void @put(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %extra)
           ret void
         }}\n"
    )
}

/// A kernel like `@map` that has these attributes and metadata.
pub fn marked(name: &str, attributes: &str) -> String {
    kernel(name, attributes, "%extra = add i64 1, 1")
}
