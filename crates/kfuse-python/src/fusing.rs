//! Has a segment compiled in a child, and gives the launches that take its place.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use fusion_engine::remote::{self, Artifact, Call, Operand, Refusal, Request, Shelf};
use fusion_engine::{Builder, Choice, DiskCache, Engine, Form, Policy, Stored, Task, Window};
use fusion_plan::{Source, SourceKind};
use pyo3::prelude::*;

use crate::command::{Arguments, Command};
use crate::driver::{self, Context, Failure, Function, Module, Shape, Stream};
use crate::segment::Segment;
use crate::{lock, placement};

const MOST_KINDS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// How often a thread that waits for a compile looks for its end, and for a signal.
const POLL: Duration = Duration::from_millis(5);

static GPUS: LazyLock<Mutex<HashMap<Context, Arc<Gpu>>>> = LazyLock::new(Mutex::default);

/// What all functions share on one device.
pub struct Gpu {
    pub context: Context,
    /// Streams to capture on that no thread is using.
    pub idle_streams: Mutex<Vec<Stream>>,
    device: remote::Device,
    command: remote::Command,
    shelf: Shelf,
    engine: Mutex<Engine<Arc<Code>, Refusal>>,
}

pub struct Code {
    artifact: Arc<Artifact>,
    /// The kernel of each of its calls.
    functions: OnceLock<driver::Result<Vec<Function>>>,
}

/// What there is for a segment.
pub enum Outcome {
    Fused(Vec<Command>, Arc<Artifact>),
    Compiling,
    Refused(Refusal),
}

impl Gpu {
    pub fn current(bundled: &Path) -> driver::Result<Arc<Self>> {
        let context = Context::current()?;
        if let Some(gpu) = lock(&GPUS).get(&context) {
            return Ok(gpu.clone());
        }
        let (device, command) = (driver::device()?, remote::Command::find(Some(bundled)));
        let owner = ("python", buildid::build_id(), &device.arch, device.hardware);
        let gpu = Arc::new(Self {
            context,
            idle_streams: Mutex::default(),
            shelf: Shelf::new(DiskCache::from_env(), &command, owner),
            device,
            command,
            engine: Mutex::new(Engine::new(Policy::Background, MOST_KINDS)),
        });
        Ok(lock(&GPUS).entry(context).or_insert(gpu).clone())
    }

    /// With `is_eager` it waits for the compile, and fails only if a signal's handler does.
    pub fn fuse(&self, py: Python<'_>, segment: &Segment, is_eager: bool) -> PyResult<Outcome> {
        let order = Order {
            gpu: self,
            segment,
            is_eager,
        };
        let code = loop {
            let mut engine = lock(&self.engine);
            let kind = engine.see(&segment.window, &order);
            let is_compiling = kind.is_compiling();
            match kind.choice() {
                Choice::Ready(form) => break form.code.clone(),
                _ if is_compiling => {}
                Choice::Failed(refusal) => return Ok(Outcome::Refused(refusal.clone())),
                Choice::Exhausted => return Ok(refused("its integers vary in too many ways")),
                Choice::Waiting => return Ok(refused("the system has no thread to compile on")),
            }
            drop(engine);
            if !is_eager {
                return Ok(Outcome::Compiling);
            }
            py.detach(|| std::thread::sleep(POLL));
            py.check_signals()?;
        };

        let artifact = &code.artifact;
        if !artifact.is_better {
            return Ok(refused(artifact.why.join("; ")));
        }
        let functions = match py.detach(|| code.functions.get_or_init(|| load(artifact))) {
            Ok(functions) => functions,
            Err(Failure(why)) => {
                return Ok(refused(format!("the driver refuses the fused code: {why}")));
            }
        };
        let Some(addresses) = placement::addresses(segment, &artifact.calls) else {
            return Ok(refused("the fused launches would need more memory"));
        };
        let data = segment.window.data();
        let calls = artifact.calls.iter().zip(functions);
        let commands = calls.map(|(call, &function)| launch(call, function, &addresses, data));
        Ok(match commands.collect() {
            Some(commands) => Outcome::Fused(commands, artifact.clone()),
            None => refused("the fused launches do not suit CUDA"),
        })
    }
}

fn refused(why: impl ToString) -> Outcome {
    Outcome::Refused(Refusal::lasting(why))
}

fn load(artifact: &Artifact) -> driver::Result<Vec<Function>> {
    if artifact.calls.is_empty() {
        return Ok(Vec::new());
    }
    let module = Module::load(&artifact.code.0)?;
    artifact
        .calls
        .iter()
        .map(|it| module.function(&it.kernel))
        .collect()
}

fn launch(call: &Call, function: Function, addresses: &[u64], data: &[u8]) -> Option<Command> {
    let mut shape = Shape {
        function,
        grid: [1; 3],
        block: [1; 3],
        shared: 0,
    };
    // For PTX the compiler always chooses the block.
    for (axis, (&items, &block)) in call.global.iter().zip(call.local.as_ref()?).enumerate() {
        shape.block[axis] = block.try_into().ok()?;
        shape.grid[axis] = (items / block).try_into().ok()?;
    }
    let mut arguments = Arguments::default();
    for operand in &call.operands {
        match operand {
            Operand::Buffer(index) => arguments.push_pointer(addresses[*index]),
            Operand::Data(range) => _ = arguments.push(&data[range.clone()]),
            Operand::Bytes(bytes) => _ = arguments.push(bytes),
            Operand::Local(_) => return None,
        }
    }
    Some(Command::Launch(shape, arguments))
}

struct Order<'a> {
    gpu: &'a Gpu,
    segment: &'a Segment,
    is_eager: bool,
}

impl Builder for Order<'_> {
    type Code = Arc<Code>;
    type Error = Refusal;

    fn task(&self, window: &Window, samples: &[Vec<u8>]) -> Task<Arc<Code>, Refusal> {
        let sources = self.segment.sources.iter().map(|kernel| {
            let name = &blake3::Hash::from(kernel.digest).to_hex()[..8];
            Source::from_memory(name, SourceKind::Ptx, &kernel.ptx)
        });
        let plan = window.plan(sources.collect()).map_err(Refusal::lasting);
        let (key, samples, is_eager) = (window.key().to_vec(), samples.to_vec(), self.is_eager);
        let Gpu {
            device,
            command,
            shelf,
            ..
        } = self.gpu;
        let (device, command, shelf) = (device.clone(), command.clone(), shelf.clone());
        let compile = move || {
            let mut request = Request::new(plan?, samples, device)?;
            request.is_background = !is_eager;
            let artifact = command.ask(&request)?;
            artifact.ok_or_else(|| Refusal::transient("the compiler gave no code"))
        };
        Box::new(move || {
            let answer = catch_unwind(AssertUnwindSafe(compile));
            let answer =
                answer.unwrap_or_else(|_| Err(Refusal::lasting("kfuse met a bug of its own")));
            shelf.keep(&key, &answer);
            Ok(unloaded(answer?.into_form(None)))
        })
    }

    fn is_transient(error: &Refusal) -> bool {
        error.is_transient
    }

    fn recall(&self, window: &Window) -> Stored<Arc<Code>, Refusal> {
        let (forms, refusal) = self.gpu.shelf.recall(window.key());
        (forms.into_iter().map(unloaded).collect(), refusal)
    }
}

fn unloaded(Form { guard, code, race }: Form<Arc<Artifact>>) -> Form<Arc<Code>> {
    let code = Arc::new(Code {
        artifact: code,
        functions: OnceLock::new(),
    });
    Form { guard, code, race }
}
