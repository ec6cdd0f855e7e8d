//! The calls of CUDA's driver that the package makes, in whatever context is current.
//!
//! `fusion-runtime` binds the driver through cudarc, whose objects own their context and streams.
//! Here all of those are CuPy's, and most calls are for reading a graph.
//!
//! Device memory is no part of Rust's, so launches count as safe here. That their addresses are
//! right is the business of `heap` and `placement`.
#![allow(unsafe_code, reason = "this is the binding")]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use fusion_engine::remote::Device;
use fusion_runtime::Hardware;
use libloading::Library;
use pyo3::PyErr;

const NON_BLOCKING: c_uint = 1;
/// Lets the pool call `cudaMalloc` during a capture, and other threads do as they like.
const RELAXED_CAPTURE: c_int = 2;
const DEVICE_MEMORY: [c_int; 2] = [2, 4];

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

handles!(Context, Stream, Module, Function, Node);

/// A call that the driver refused.
#[derive(Clone, Debug)]
pub struct Failure(pub String);

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl From<Failure> for PyErr {
    fn from(Failure(message): Failure) -> Self {
        crate::Error::new_err(message)
    }
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case, reason = "these are the driver's names")]
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
            _library: Library,
        }

        impl Api {
            fn open() -> std::result::Result<Self, libloading::Error> {
                // SAFETY: this is the library that CuPy opens, and the types are those of `cuda.h`.
                unsafe {
                    let library = Library::new("libcuda.so.1")?;
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    cuGetErrorName(c_int, *mut *const c_char);
    cuCtxGetCurrent(*mut Context);
    cuCtxPushCurrent_v2(Context);
    cuCtxPopCurrent_v2(*mut Context);
    cuCtxGetDevice(*mut c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuStreamCreate(*mut Stream, c_uint);
    cuStreamSynchronize(Stream);
    cuStreamIsCapturing(Stream, *mut c_int);
    cuStreamBeginCapture_v2(Stream, c_int);
    cuStreamEndCapture(Stream, *mut usize);
    cuStreamGetCaptureInfo_v2(Stream, *mut c_int, *mut u64, *mut usize, *mut c_void, *mut c_void);
    cuGraphGetNodes(usize, *mut Node, *mut usize);
    cuGraphGetEdges(usize, *mut Node, *mut Node, *mut usize);
    cuGraphNodeGetType(Node, *mut c_int);
    cuGraphKernelNodeGetParams_v2(Node, *mut KernelNode);
    cuGraphKernelNodeGetAttribute(Node, c_int, *mut [u64; 8]);
    cuGraphMemcpyNodeGetParams(Node, *mut MemcpyNode);
    cuGraphMemsetNodeGetParams(Node, *mut MemsetNode);
    cuGraphInstantiateWithFlags(*mut usize, usize, u64);
    cuGraphLaunch(usize, Stream);
    cuGraphExecDestroy(usize);
    cuGraphDestroy(usize);
    cuFuncGetName(*mut *const c_char, Function);
    cuFuncGetModule(*mut Module, Function);
    cuFuncGetParamInfo(Function, usize, *mut usize, *mut usize);
    cuModuleLoadData(*mut Module, *const c_char);
    cuModuleGetFunction(*mut Function, Module, *const c_char);
    cuLaunchKernel(Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Stream, usize, usize);
    cuMemcpyAsync(u64, u64, usize, Stream);
    cuMemsetD8Async(u64, u8, usize, Stream);
    cuMemsetD16Async(u64, u16, usize, Stream);
    cuMemsetD32Async(u64, u32, usize, Stream);
    cuEventCreate(*mut usize, c_uint);
    cuEventRecord(usize, Stream);
    cuEventQuery(usize);
    cuEventElapsedTime(*mut f32, usize, usize);
    cuEventDestroy_v2(usize);
}

fn api() -> Result<&'static Api> {
    static API: OnceLock<Result<Api>> = OnceLock::new();
    let refuse = |error| {
        let cause = std::error::Error::source(&error).map(ToString::to_string);
        let cause = cause.unwrap_or_else(|| libloading::Error::to_string(&error));
        Failure(format!(
            "kfuse needs a driver for CUDA 12.4 or later: {cause}"
        ))
    };
    let api = API.get_or_init(|| Api::open().map_err(refuse));
    api.as_ref().map_err(Failure::clone)
}

/// Calls the driver. Each use passes the driver's own handles, and pointers to locals of the types
/// that the function writes or reads.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        api().and_then(|api| {
            // SAFETY: as the macro says.
            match unsafe { (api.$name)($($argument),*) } {
                0 => Ok(()),
                code => Err(failure(api, stringify!($name), code)),
            }
        })
    };
}

#[cold]
fn failure(api: &Api, function: &str, code: c_int) -> Failure {
    let mut name = ptr::null();
    // SAFETY: the driver gives a static string, or null.
    let name = unsafe {
        (api.cuGetErrorName)(code, &mut name);
        (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy())
    };
    Failure(format!(
        "{function} gave {}",
        name.unwrap_or(code.to_string().into())
    ))
}

impl Context {
    /// It is null in a thread that has not used the device yet.
    pub fn current() -> Result<Self> {
        let mut context = Self(0);
        call!(cuCtxGetCurrent(&mut context)).map(|()| context)
    }

    /// Makes it current until the guard is dropped.
    pub fn enter(self) -> Result<Entered> {
        call!(cuCtxPushCurrent_v2(self)).map(|()| Entered)
    }
}

pub struct Entered;

impl Drop for Entered {
    fn drop(&mut self) {
        // It fails only if the driver has shut down.
        let _ = call!(cuCtxPopCurrent_v2(&mut Context(0)));
    }
}

/// The current device, as the compiler must know it.
pub fn device() -> Result<Device> {
    let mut device = 0;
    call!(cuCtxGetDevice(&mut device))?;
    let attribute = |which| {
        let mut value = 0;
        call!(cuDeviceGetAttribute(&mut value, which, device)).map(|()| value as u32)
    };
    let (multiprocessors, major, minor) = (attribute(16)?, attribute(75)?, attribute(76)?);
    Ok(Device {
        takes_ptx: true,
        arch: format!("sm_{major}{minor}"),
        hardware: Hardware::Gpu { multiprocessors },
    })
}

impl Stream {
    /// One whose capture does not forbid other threads the default stream.
    pub fn create() -> Result<Self> {
        let mut stream = Self(0);
        call!(cuStreamCreate(&mut stream, NON_BLOCKING)).map(|()| stream)
    }

    pub fn synchronize(self) -> Result {
        call!(cuStreamSynchronize(self))
    }

    pub fn is_capturing(self) -> bool {
        let mut status = 0;
        self.0 != 0 && (call!(cuStreamIsCapturing(self, &mut status)).is_err() || status != 0)
    }

    pub fn begin_capture(self) -> Result {
        call!(cuStreamBeginCapture_v2(self, RELAXED_CAPTURE))
    }

    /// Fails if a forbidden call has invalidated the capture, which has ended all the same.
    pub fn end_capture(self) -> Result<Graph> {
        let mut handle = 0;
        call!(cuStreamEndCapture(self, &mut handle))?;
        Ok(Graph {
            handle,
            is_owned: true,
        })
    }

    /// The graph of the capture that is under way.
    pub fn graph_so_far(self) -> Result<Graph> {
        let (mut status, mut id, mut handle, none) = (0, 0, 0, ptr::null_mut());
        call!(cuStreamGetCaptureInfo_v2(
            self,
            &mut status,
            &mut id,
            &mut handle,
            none,
            none
        ))?;
        match status {
            1 => Ok(Graph {
                handle,
                is_owned: false,
            }),
            _ => Err(Failure("the capture has been invalidated".into())),
        }
    }

    /// `starts` has the place in `bytes` of each of the kernel's parameters.
    pub fn launch(self, shape: &Shape, bytes: &[u8], starts: &[usize]) -> Result {
        let pointers: crate::Few<_> = starts.iter().map(|&at| bytes[at..].as_ptr()).collect();
        self.relaunch(&KernelNode {
            shape: *shape,
            parameters: pointers.as_ptr() as usize,
            ..KernelNode::default()
        })
    }

    /// The node's graph must still be there.
    pub fn relaunch(self, node: &KernelNode) -> Result {
        let Shape {
            function,
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared,
        } = node.shape;
        let extra = if node.parameters == 0 { node.extra } else { 0 };
        call!(cuLaunchKernel(
            function,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            shared,
            self,
            node.parameters,
            extra
        ))
    }

    pub fn copy(self, from: u64, to: u64, bytes: u64) -> Result {
        call!(cuMemcpyAsync(to, from, bytes as usize, self))
    }

    pub fn fill(
        self,
        Filling {
            to,
            value,
            unit,
            count,
        }: Filling,
    ) -> Result {
        match unit {
            1 => call!(cuMemsetD8Async(to, value as u8, count as usize, self)),
            2 => call!(cuMemsetD16Async(to, value as u16, count as usize, self)),
            _ => call!(cuMemsetD32Async(to, value, count as usize, self)),
        }
    }
}

/// All of a launch but its arguments.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Shape {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`. Its pointers lead into its graph.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelNode {
    pub shape: Shape,
    parameters: usize,
    extra: usize,
    _kernel_and_context: [usize; 2],
}

#[derive(Default)]
#[repr(C)]
struct MemsetNode {
    to: u64,
    _pitch: usize,
    value: u32,
    unit: u32,
    width: u64,
    height: u64,
}

#[derive(Default)]
#[repr(C)]
struct MemcpySide {
    origin: [usize; 4],
    memory: c_int,
    _host: usize,
    device: u64,
    _rest: [usize; 4],
}

#[derive(Default)]
#[repr(C)]
struct MemcpyNode {
    sides: [MemcpySide; 2],
    extents: [u64; 3],
}

#[derive(Clone, Copy)]
pub struct Copying {
    pub from: u64,
    pub to: u64,
    pub bytes: u64,
}

/// Sets `count` elements of `unit` bytes.
#[derive(Clone, Copy)]
pub struct Filling {
    pub to: u64,
    pub value: u32,
    pub unit: u32,
    pub count: u64,
}

/// What a node does.
pub enum Work {
    Kernel(KernelNode),
    Copy(Copying),
    Fill(Filling),
    /// Something that only a graph can launch.
    Other,
}

impl Node {
    pub fn work(self) -> Result<Work> {
        let mut kind = 0;
        call!(cuGraphNodeGetType(self, &mut kind))?;
        match kind {
            0 => {
                let mut node = KernelNode::default();
                call!(cuGraphKernelNodeGetParams_v2(self, &mut node))?;
                if node.shape.function.0 != 0 {
                    return Ok(Work::Kernel(node));
                }
            }
            1 => {
                let mut node = MemcpyNode::default();
                call!(cuGraphMemcpyNodeGetParams(self, &mut node))?;
                let is_plain =
                    |it: &MemcpySide| it.origin == [0; 4] && DEVICE_MEMORY.contains(&it.memory);
                if let [bytes, 1, 1] = node.extents
                    && node.sides.iter().all(is_plain)
                {
                    let [from, to] = node.sides.map(|it| it.device);
                    return Ok(Work::Copy(Copying { from, to, bytes }));
                }
            }
            2 => {
                let mut node = MemsetNode::default();
                call!(cuGraphMemsetNodeGetParams(self, &mut node))?;
                let (to, value, unit, count) = (node.to, node.value, node.unit, node.width);
                if node.height == 1 && matches!(unit, 1 | 2 | 4) {
                    return Ok(Work::Fill(Filling {
                        to,
                        value,
                        unit,
                        count,
                    }));
                }
            }
            _ => {}
        }
        Ok(Work::Other)
    }

    /// Whether a kernel node is cooperative or in clusters, which a plain launch would lose.
    pub fn has_attributes(self) -> Result<bool> {
        let (mut cooperative, mut cluster) = ([0; 8], [0; 8]);
        call!(cuGraphKernelNodeGetAttribute(self, 2, &mut cooperative))?;
        call!(cuGraphKernelNodeGetAttribute(self, 4, &mut cluster))?;
        let sizes = [cluster[0], cluster[0] >> 32, cluster[1]];
        Ok(cooperative[0] as u32 != 0 || sizes.iter().any(|&it| it as u32 > 1))
    }
}

impl KernelNode {
    /// The bytes of each argument, unless they were given as one block. `sizes` must come from
    /// [`Function::parameter_sizes`], and the graph must still be there.
    pub fn arguments(&self, sizes: &[usize]) -> Option<Vec<&[u8]>> {
        let table = self.parameters as *const *const u8;
        let argument = |(index, &size): (usize, &usize)| {
            // SAFETY: the table has a pointer to a value of its size for each parameter.
            (!table.is_null())
                .then(|| unsafe { std::slice::from_raw_parts(*table.add(index), size) })
        };
        sizes.iter().enumerate().map(argument).collect()
    }
}

pub struct Graph {
    handle: usize,
    is_owned: bool,
}

impl Graph {
    pub fn count(&self) -> Result<usize> {
        let mut count = 0;
        call!(cuGraphGetNodes(self.handle, ptr::null_mut(), &mut count)).map(|()| count)
    }

    /// Its nodes in the order of their making, if each follows just the one before.
    pub fn chain(&self) -> Result<Option<Vec<Node>>> {
        let mut count = self.count()?;
        let mut nodes = vec![Node(0); count];
        if count > 0 {
            call!(cuGraphGetNodes(self.handle, nodes.as_mut_ptr(), &mut count))?;
        }
        if count < 2 {
            return Ok(Some(nodes));
        }
        // There is room for one edge more than a chain has.
        let (mut from, mut to) = (nodes.clone(), nodes.clone());
        call!(cuGraphGetEdges(
            self.handle,
            from.as_mut_ptr(),
            to.as_mut_ptr(),
            &mut count
        ))?;
        let edges: foldhash::HashSet<_> = from.into_iter().zip(to).take(count).collect();
        let is_chain =
            count + 1 == nodes.len() && nodes.windows(2).all(|it| edges.contains(&(it[0], it[1])));
        Ok(is_chain.then_some(nodes))
    }

    pub fn launch(&self, stream: Stream) -> Result {
        let mut executable = 0;
        call!(cuGraphInstantiateWithFlags(&mut executable, self.handle, 0))?;
        let launched = call!(cuGraphLaunch(executable, stream));
        // The driver keeps it until it has run.
        launched.and(call!(cuGraphExecDestroy(executable)))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.is_owned {
            // It fails only if the driver has shut down.
            let _ = call!(cuGraphDestroy(self.handle));
        }
    }
}

impl Function {
    pub fn name(self) -> Result<String> {
        let mut name = c"".as_ptr();
        call!(cuFuncGetName(&mut name, self))?;
        // SAFETY: the string lasts as long as the function's module.
        Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
    }

    pub fn module(self) -> Result<Module> {
        let mut module = Module(0);
        call!(cuFuncGetModule(&mut module, self)).map(|()| module)
    }

    pub fn parameter_sizes(self) -> Vec<usize> {
        let size = |index| {
            let (mut offset, mut size) = (0, 0);
            let found = call!(cuFuncGetParamInfo(self, index, &mut offset, &mut size));
            found.ok().map(|()| size)
        };
        (0..).map_while(size).collect()
    }
}

impl Module {
    /// It is never unloaded, since its kernels may be under way.
    pub fn load(ptx: &[u8]) -> Result<Self> {
        let (text, mut module) = (terminated(ptx)?, Self(0));
        call!(cuModuleLoadData(&mut module, text.as_ptr())).map(|()| module)
    }

    pub fn function(self, name: &str) -> Result<Function> {
        let (name, mut function) = (terminated(name.as_bytes())?, Function(0));
        call!(cuModuleGetFunction(&mut function, self, name.as_ptr())).map(|()| function)
    }
}

fn terminated(text: &[u8]) -> Result<CString> {
    CString::new(text).map_err(|error| Failure(error.to_string()))
}

/// A point in a stream, with its time.
pub struct Event(usize);

impl Event {
    pub fn record(stream: Stream) -> Result<Self> {
        let mut handle = 0;
        call!(cuEventCreate(&mut handle, 0))?;
        let event = Self(handle);
        call!(cuEventRecord(handle, stream)).map(|()| event)
    }

    /// `None` until the device has passed this one.
    pub fn since(&self, start: &Self) -> Option<Duration> {
        let mut milliseconds = 0.0;
        call!(cuEventQuery(self.0)).ok()?;
        call!(cuEventElapsedTime(&mut milliseconds, start.0, self.0)).ok()?;
        Some(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // It fails only if the driver has shut down.
        let _ = call!(cuEventDestroy_v2(self.0));
    }
}
