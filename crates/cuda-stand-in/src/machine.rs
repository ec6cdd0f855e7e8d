//! The state of the imitated devices. A handle is an index into one of its lists, plus [`FIRST`].
#![allow(unsafe_code, reason = "device memory is reached by its addresses")]

use std::alloc::{Layout, alloc};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use crate::execute::{self, Job, Kernel, Range};

/// Lower handles are those of the default streams.
pub const FIRST: usize = 16;

const MEMORY_BYTES: usize = 2 << 30;

/// What memory holds when it is new, and once it is freed. As floats it is NaN.
const JUNK: u8 = 0xff;

/// The driver and the runtime number these alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Error {
    InvalidValue = 1,
    InvalidPtx = 218,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    LaunchFailed = 719,
    NotSupported = 801,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

pub static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(Mutex::default);

thread_local! {
    /// The current context: one more than its device, or 0 for none.
    pub static CONTEXT: Cell<usize> = const { Cell::new(0) };
}

/// The runtime gives a thread a context when it first needs one.
pub fn device() -> usize {
    CONTEXT.set(CONTEXT.get().max(1));
    CONTEXT.get() - 1
}

#[derive(Default)]
pub struct Machine {
    /// The size and the device of each allocation of device memory, by address.
    pub blocks: BTreeMap<usize, (usize, usize)>,
    pub streams: Vec<Stream>,
    pub modules: Vec<Module>,
    pub functions: Vec<Function>,
    pub nodes: Vec<Node>,
    /// The nodes of each graph that has not been destroyed.
    pub graphs: Vec<Option<Vec<usize>>>,
    /// When each was recorded.
    pub events: Vec<f64>,
    /// In milliseconds, of which a launch takes one.
    pub clock: f64,
    /// How many more a launch of fused code takes.
    pub handicap: f64,
    /// Whether launches do nothing but take time.
    pub is_idle: bool,
    /// A line for each command that has run: its name, its stream and its device.
    pub log: String,
}

pub struct Stream {
    pub device: usize,
    /// The graph that it captures into, and whether that has been invalidated.
    pub capture: Option<(usize, bool)>,
}

pub struct Module {
    pub device: usize,
    pub kernels: Vec<Arc<Kernel>>,
    /// The size of each variable, and the address of those that have been asked for.
    pub variables: BTreeMap<String, (usize, Option<usize>)>,
}

pub struct Function {
    pub module: usize,
    pub kernel: Arc<Kernel>,
    pub name: CString,
}

#[derive(Clone)]
pub enum Work {
    Launch {
        function: usize,
        range: Range,
        arguments: Vec<Vec<u8>>,
        is_cooperative: bool,
    },
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        value: u32,
        unit: usize,
        count: usize,
    },
}

pub struct Node {
    pub work: Work,
    /// The addresses of a launch's arguments.
    pub table: Vec<usize>,
}

pub fn add<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1 + FIRST
}

pub fn get<T>(list: &mut [T], handle: usize) -> Result<&mut T> {
    list.get_mut(handle.wrapping_sub(FIRST))
        .ok_or(Error::InvalidHandle)
}

/// Memory that is never used again, so that a use after its free finds junk.
pub fn allocate(bytes: usize) -> usize {
    // So large a block is mapped at a high address, as a GPU's memory is.
    static START: LazyLock<usize> = LazyLock::new(|| {
        // SAFETY: the size is not zero.
        unsafe { alloc(Layout::from_size_align(MEMORY_BYTES, 512).unwrap()) as usize }
    });
    static USED: AtomicUsize = AtomicUsize::new(0);
    let offset = USED.fetch_add(bytes.next_multiple_of(512), Ordering::Relaxed);
    assert!(
        offset + bytes <= MEMORY_BYTES,
        "the stand-in is out of memory"
    );
    memory(*START + offset, bytes).fill(JUNK);
    *START + offset
}

/// The bytes at an address that the program, or [`allocate`], vouches for.
pub fn memory<'a>(address: usize, bytes: usize) -> &'a mut [u8] {
    // SAFETY: as with the real interface, that is the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u8, bytes) }
}

impl Machine {
    pub fn free(&mut self, address: usize) -> Result {
        let (bytes, _) = self.blocks.remove(&address).ok_or(Error::InvalidValue)?;
        memory(address, bytes).fill(JUNK);
        Ok(())
    }

    /// The device that has this address.
    pub fn owner(&self, address: usize) -> Option<usize> {
        let (start, &(bytes, device)) = self.blocks.range(..=address).next_back()?;
        (address < start + bytes).then_some(device)
    }

    pub fn load(&mut self, ptx: &str) -> Result<usize> {
        let module = fusion_ptx::parse_headers(ptx).map_err(|_| Error::InvalidPtx)?;
        let (ptx, size) = (Arc::<str>::from(ptx), |it: Option<u64>| {
            it.unwrap_or(0) as usize
        });
        let kernels = module
            .functions
            .iter()
            .filter(|it| it.is_kernel)
            .map(|kernel| {
                let parameters = kernel.parameters.iter();
                let parameters =
                    parameters.map(|it| (size(it.bytes()), matches!(it.ty, "f32" | "f64")));
                Arc::new(Kernel {
                    ptx: ptx.clone(),
                    name: kernel.name.into(),
                    parameters: parameters.collect(),
                })
            });
        let variables = module.variables.iter();
        let module = Module {
            device: device(),
            kernels: kernels.collect(),
            variables: variables
                .map(|it| (it.name.into(), (size(it.bytes()), None)))
                .collect(),
        };
        Ok(add(&mut self.modules, module))
    }

    pub fn capture(&mut self, stream: usize) -> Result<Option<(usize, bool)>> {
        if stream < FIRST {
            return Ok(None);
        }
        Ok(get(&mut self.streams, stream)?.capture)
    }

    pub fn graph(&mut self, handle: usize) -> Result<&mut Vec<usize>> {
        get(&mut self.graphs, handle)?
            .as_mut()
            .ok_or(Error::InvalidHandle)
    }

    /// For a call that waits for a stream, or for all of the device. It invalidates their captures.
    pub fn wait(&mut self, only: Option<usize>) -> Result {
        let mut outcome = Ok(());
        for (stream, handle) in self.streams.iter_mut().zip(FIRST..) {
            if let Some((_, is_invalid)) = &mut stream.capture
                && only.map_or(stream.device == device(), |it| it == handle)
            {
                (*is_invalid, outcome) = (true, Err(Error::CaptureUnsupported));
            }
        }
        outcome
    }

    /// Runs a command, or captures it.
    pub fn submit(&mut self, stream: usize, work: Work) -> Result {
        if stream >= FIRST && get(&mut self.streams, stream)?.device != device() {
            return Err(Error::InvalidHandle);
        }
        match self.capture(stream)? {
            Some((_, true)) => Err(Error::CaptureInvalidated),
            Some((graph, false)) => {
                let table = match &work {
                    Work::Launch { arguments, .. } => {
                        arguments.iter().map(|it| it.as_ptr() as usize).collect()
                    }
                    _ => Vec::new(),
                };
                let node = add(&mut self.nodes, Node { work, table });
                self.graph(graph).map(|it| it.push(node))
            }
            None if self.is_idle => Ok(()),
            None => self.run(stream, work),
        }
    }

    fn run(&mut self, stream: usize, work: Work) -> Result {
        let name = match work {
            Work::Copy { to, from, bytes } => {
                let contents = memory(from, bytes).to_vec();
                memory(to, bytes).copy_from_slice(&contents);
                if self.owner(to).is_none() || self.owner(from).is_none() {
                    return Ok(());
                }
                "copy".into()
            }
            Work::Fill {
                to,
                value,
                unit,
                count,
            } => {
                let pattern = value.to_le_bytes()[..unit].repeat(count);
                memory(to, unit * count).copy_from_slice(&pattern);
                "fill".into()
            }
            Work::Launch {
                function,
                range,
                arguments,
                is_cooperative,
            } => {
                let name = self.launch(function, range, arguments)?;
                name + if is_cooperative { ":cooperative" } else { "" }
            }
        };
        self.clock += 1.0
            + if name.starts_with("fused") {
                self.handicap
            } else {
                0.0
            };
        writeln!(self.log, "{name} {stream} {}", device()).unwrap();
        Ok(())
    }

    fn launch(&mut self, function: usize, range: Range, arguments: Vec<Vec<u8>>) -> Result<String> {
        let Function { module, kernel, .. } = get(&mut self.functions, function)?;
        let module = get(&mut self.modules, *module)?;
        if module.device != device() {
            return Err(Error::InvalidHandle);
        }
        let variables = module.variables.iter();
        let variables = variables.filter_map(|(name, it)| Some((name, memory(it.1?, it.0))));
        let variables: Vec<_> = variables.collect();
        let job = Job {
            kernel: kernel.clone(),
            range,
            arguments,
            variables: variables
                .iter()
                .map(|it| (it.0.clone(), it.1.to_vec()))
                .collect(),
        };
        let results = execute::run(job).map_err(|why| {
            eprintln!("the stand-in cannot run `{}`: {why}", kernel.name);
            Error::LaunchFailed
        })?;
        for ((_, place), (_, contents)) in variables.into_iter().zip(results) {
            place.copy_from_slice(&contents);
        }
        Ok(kernel.name.clone())
    }
}
