//! Runs kernels of PTX on the `host` device.
//!
//! Every byte of every argument is a run-time scalar, addresses too. So a kernel is compiled once for
//! each range, and nothing here shares kfuse's idea of which words are pointers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock, mpsc};

use kfuse::host::Host;
use kfuse::plan::{BufferId, Number, ScalarId, Value};
use kfuse::runtime::Session;
use kfuse::{Arg, Compiler, ElementType, Launch, Options, Plan, Source, SourceKind};

/// LLVM recurses deeply.
const STACK_BYTES: usize = 64 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub ptx: Arc<str>,
    pub name: String,
    /// The size of each parameter, and whether it is a float.
    pub parameters: Vec<(usize, bool)>,
}

/// Blocks, threads in a block, and bytes of dynamic shared memory.
pub type Range = ([u32; 3], [u32; 3], u32);

/// The names and contents of the module's variables that the host has asked for.
pub type Variables = Vec<(String, Vec<u8>)>;

pub struct Job {
    pub kernel: Arc<Kernel>,
    pub range: Range,
    pub arguments: Vec<Vec<u8>>,
    pub variables: Variables,
}

struct Loaded {
    session: Box<dyn Session>,
    bits: Vec<u64>,
}

type Sessions = HashMap<(Arc<Kernel>, Range, usize), Loaded>;
type Outcome = Result<Variables, String>;

/// Gives the variables as the kernel has left them.
pub fn run(job: Job) -> Outcome {
    // A session cannot leave the thread that has made it.
    static JOBS: LazyLock<mpsc::Sender<(Job, mpsc::Sender<Outcome>)>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<(Job, mpsc::Sender<Outcome>)>();
        let work = move || {
            let (compiler, mut sessions) = (Compiler::with_disk(None), Sessions::new());
            for (job, reply) in jobs {
                let outcome = perform(&compiler, &mut sessions, job);
                reply.send(outcome.map_err(|it| it.to_string())).unwrap();
            }
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(work).unwrap();
        sender
    });
    let (reply, outcome) = mpsc::channel();
    JOBS.send((job, reply)).unwrap();
    outcome.recv().unwrap()
}

fn perform(
    compiler: &Compiler,
    sessions: &mut Sessions,
    mut job: Job,
) -> Result<Variables, kfuse::Error> {
    let words = job.arguments.iter().zip(&job.kernel.parameters);
    let words: Vec<_> = words.map(|(bytes, it)| split(bytes, it.1)).collect();
    let loaded = match sessions.entry((job.kernel.clone(), job.range, job.variables.len())) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let plan = plan(&job, &words);
            let (_, session) = compiler.load(&plan, &Host::default(), &Options::default())?;
            let bits = words.iter().flatten().map(|it| it.1).collect();
            new.insert(Loaded { session, bits })
        }
    };
    for (index, &(ty, bits)) in words.iter().flatten().enumerate() {
        if std::mem::replace(&mut loaded.bits[index], bits) != bits {
            (loaded.session).set_scalar(ScalarId(index), Number::from_bits(bits, ty))?;
        }
    }
    for (index, (_, contents)) in job.variables.iter().enumerate() {
        loaded.session.write(BufferId(index), contents)?;
    }
    loaded.session.run()?;
    for (index, (_, contents)) in job.variables.iter_mut().enumerate() {
        *contents = loaded.session.read(BufferId(index))?;
    }
    Ok(job.variables)
}

fn plan(job: &Job, words: &[Vec<(ElementType, u64)>]) -> Plan {
    let (mut plan, (grid, block, shared)) = (Plan::default(), job.range);
    plan.add_source(Source::from_memory(
        "module",
        SourceKind::Ptx,
        &*job.kernel.ptx,
    ));
    for (name, contents) in &job.variables {
        let buffer = plan.add_buffer(name, ElementType::U8, [contents.len() as u64]);
        plan.buffers[buffer.0].symbol = Some(name.clone());
    }
    let global = [0, 1, 2].map(|axis| u64::from(grid[axis]) * u64::from(block[axis]));
    let mut launch = Launch::new(&job.kernel.name, global).with_local(block.map(u64::from));
    launch.shared = shared.into();
    for words in words {
        let scalar = |&(ty, bits): &(ElementType, u64)| {
            let (number, ty) = (Number::from_bits(bits, ty), Some(ty));
            Arg::from(plan.add_scalar(format!("s{}", plan.scalars.len()), Value { number, ty }))
        };
        launch
            .args
            .push(Arg::Fields(words.iter().map(scalar).collect()));
    }
    plan.add_step(launch);
    plan
}

/// An argument as the fewest numbers.
fn split(mut bytes: &[u8], is_float: bool) -> Vec<(ElementType, u64)> {
    use ElementType::{F32, F64, U8, U16, U32, U64};
    let types: &[_] = if is_float {
        &[F64, F32]
    } else {
        &[U64, U32, U16, U8]
    };
    let mut words = Vec::new();
    while let Some(&ty) = types.iter().find(|it| it.size() as usize <= bytes.len()) {
        let (word, rest) = bytes.split_at(ty.size() as usize);
        words.push((
            ty,
            word.iter().rfold(0, |bits, &it| bits << 8 | u64::from(it)),
        ));
        bytes = rest;
    }
    words
}
