//! The exported functions: the driver's `cu*`, the runtime's `cuda*`, and a few for tests.
//!
//! Structs are written word by word, so that no declaration is shared with the code under test.
#![allow(unsafe_code, non_snake_case, reason = "these are C's functions")]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

use crate::machine::{
    CONTEXT, Error, FIRST, Function, MACHINE, Machine, Result, Stream, Work, add, allocate, device,
    get, memory,
};

const DEVICES: usize = 2;
const VERSION: i32 = 12090;

/// A place for a result. It may be null.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(&self, value: T) -> Result {
        self.set_at(0, value)
    }

    fn set_at(&self, index: usize, value: T) -> Result {
        if !self.0.is_null() {
            // SAFETY: the caller has room there, as the real interface demands.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }
}

fn word(address: usize) -> usize {
    usize::from_le_bytes(*memory(address, 8).first_chunk().unwrap())
}

fn text(start: *const c_char) -> String {
    // SAFETY: the caller gives a C string, as the real interface demands.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into()
}

fn pair(low: u32, high: u32) -> usize {
    low as usize | (high as usize) << 32
}

/// Defines functions that have the machine as `$machine`, each under one or more names.
macro_rules! exports {
    ($machine:ident; $($($name:ident)|+: $parameters:tt $body:block)*) => {
        $($(exports!(@one $machine $name $parameters $body);)+)*
    };
    (@one $machine:ident $name:ident $parameters:tt $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters -> i32 {
            let body = |#[allow(unused_variables)] $machine: &mut Machine| -> Result { $body };
            body(&mut MACHINE.lock().unwrap()).map_or_else(|error| error as i32, |()| 0)
        }
    };
}

thread_local! {
    static PUSHED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

// These two are on the path of every call, so they take no lock.
#[unsafe(no_mangle)]
extern "C" fn cudaGetDevice(out: Out<i32>) -> i32 {
    out.set(CONTEXT.get().saturating_sub(1) as i32)
        .is_err()
        .into()
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(out: Out<usize>) -> i32 {
    out.set(CONTEXT.get()).is_err().into()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(code: i32) -> *const c_char {
    let name = match code {
        400 => c"cudaErrorInvalidResourceHandle",
        719 => c"cudaErrorLaunchFailure",
        801 => c"cudaErrorNotSupported",
        900 => c"cudaErrorStreamCaptureUnsupported",
        901 => c"cudaErrorStreamCaptureInvalidated",
        _ => c"cudaErrorInvalidValue",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(code: i32) -> *const c_char {
    cudaGetErrorName(code)
}

// Devices and memory
exports! { machine;
    cuGetErrorName | cuGetErrorString: (code: i32, out: Out<*const c_char>) { out.set(cudaGetErrorName(code)) }
    cudaGetLastError: () { Ok(()) }
    cudaDriverGetVersion | cudaRuntimeGetVersion: (out: Out<i32>) { out.set(VERSION) }
    cudaGetDeviceCount: (out: Out<i32>) { out.set(DEVICES as i32) }
    cuCtxGetDevice: (out: Out<i32>) { out.set(device() as i32) }
    cudaSetDevice: (device: u32) {
        let is_there = (device as usize) < DEVICES;
        is_there.then(|| CONTEXT.set(device as usize + 1)).ok_or(Error::InvalidValue)
    }
    cuCtxPushCurrent_v2: (context: usize) {
        PUSHED.with_borrow_mut(|it| it.push(CONTEXT.replace(context)));
        Ok(())
    }
    cuCtxPopCurrent_v2: (out: Out<usize>) {
        out.set(CONTEXT.replace(PUSHED.with_borrow_mut(Vec::pop).ok_or(Error::IllegalState)?))
    }
    cudaDeviceGetAttribute | cuDeviceGetAttribute: (out: Out<i32>, which: i32, _device: i32) {
        out.set(match which {
            1..=3 => 1024,
            8 => 48 << 10,
            10 => 32,
            16 => 132,
            75 => 9,
            _ => 0,
        })
    }
    cudaGetDeviceProperties_v2: (out: Out<[u32; 258]>, _device: i32) {
        // CuPy's scans ask for `warpSize`, which is word 77.
        out.set(std::array::from_fn(|word| if word == 77 { 32 } else { 0 }))
    }
    cudaDeviceSynchronize: () { machine.wait(None) }
    cudaMemGetInfo: (free: Out<usize>, total: Out<usize>) {
        device();
        free.set(80 << 30).and(total.set(80 << 30))
    }
    cudaMalloc: (out: Out<usize>, bytes: usize) {
        let start = allocate(bytes);
        machine.blocks.insert(start, (bytes, device()));
        out.set(start)
    }
    cudaFree: (address: usize) { machine.free(address) }
    cudaHostAlloc: (out: Out<usize>, bytes: usize, _flags: u32) { out.set(allocate(bytes)) }
    cudaFreeHost: (_address: usize) { Ok(()) }
    cudaPointerGetAttributes: (out: Out<[usize; 3]>, address: usize) {
        out.set(machine.owner(address).map_or([0; 3], |it| [pair(2, it as u32), address, 0]))
    }
    cudaMemcpy: (to: usize, from: usize, bytes: usize, _kind: i32) {
        machine.submit(0, Work::Copy { to, from, bytes })
    }
    cudaMemcpyAsync: (to: usize, from: usize, bytes: usize, _kind: i32, stream: usize) {
        machine.submit(stream, Work::Copy { to, from, bytes })
    }
    cuMemcpyAsync: (to: usize, from: usize, bytes: usize, stream: usize) {
        machine.submit(stream, Work::Copy { to, from, bytes })
    }
    cudaMemsetAsync | cuMemsetD8Async: (to: usize, value: u8, count: usize, stream: usize) {
        machine.submit(stream, Work::Fill { to, value: value.into(), unit: 1, count })
    }
    cuMemsetD16Async: (to: usize, value: u16, count: usize, stream: usize) {
        machine.submit(stream, Work::Fill { to, value: value.into(), unit: 2, count })
    }
    cuMemsetD32Async: (to: usize, value: u32, count: usize, stream: usize) {
        machine.submit(stream, Work::Fill { to, value, unit: 4, count })
    }
}

// Streams and events
exports! { machine;
    cuStreamCreate | cudaStreamCreateWithPriority: (out: Out<usize>) {
        out.set(add(&mut machine.streams, Stream { device: device(), capture: None }))
    }
    cudaStreamDestroy | cudaEventDestroy | cuEventDestroy_v2: (_handle: usize) { Ok(()) }
    cudaStreamSynchronize | cudaStreamQuery | cuStreamSynchronize: (stream: usize) { machine.wait(Some(stream)) }
    cudaStreamWaitEvent | cudaEventQuery | cudaEventSynchronize | cuEventQuery: (_handle: usize) { Ok(()) }
    cudaEventCreateWithFlags | cuEventCreate: (out: Out<usize>) { out.set(add(&mut machine.events, 0.0)) }
    cudaEventRecord | cuEventRecord: (event: usize, _stream: usize) {
        get(&mut machine.events, event).map(|it| *it = machine.clock)
    }
    cudaEventElapsedTime | cuEventElapsedTime: (out: Out<f32>, start: usize, end: usize) {
        out.set((*get(&mut machine.events, end)? - *get(&mut machine.events, start)?) as f32)
    }
}

// Modules and launches
exports! { machine;
    cuModuleLoadData: (out: Out<usize>, image: *const c_char) { out.set(machine.load(&text(image))?) }
    cuModuleLoad: (out: Out<usize>, path: *const c_char) {
        out.set(machine.load(&std::fs::read_to_string(text(path)).map_err(|_| Error::NotFound)?)?)
    }
    cuModuleUnload: (module: usize) {
        // No device has this number, so its kernels can no longer be launched.
        get(&mut machine.modules, module).map(|it| it.device = DEVICES)
    }
    cuModuleGetFunction: (out: Out<usize>, module: usize, name: *const c_char) {
        let mut kernels = get(&mut machine.modules, module)?.kernels.iter();
        let kernel = kernels.find(|it| it.name == text(name)).ok_or(Error::NotFound)?.clone();
        let name = CString::new(text(name)).unwrap();
        out.set(add(&mut machine.functions, Function { module, kernel, name }))
    }
    cuModuleGetGlobal_v2: (start: Out<usize>, size: Out<usize>, module: usize, name: *const c_char) {
        let variables = &mut get(&mut machine.modules, module)?.variables;
        let (bytes, address) = variables.get_mut(&text(name)).ok_or(Error::NotFound)?;
        let address = *address.get_or_insert_with(|| allocate(*bytes));
        machine.blocks.insert(address, (*bytes, device()));
        start.set(address).and(size.set(*bytes))
    }
    cuFuncGetName: (out: Out<*const c_char>, function: usize) {
        out.set(get(&mut machine.functions, function)?.name.as_ptr())
    }
    cuFuncGetModule: (out: Out<usize>, function: usize) { out.set(get(&mut machine.functions, function)?.module) }
    cuFuncGetParamInfo: (function: usize, index: usize, _offset: usize, size: Out<usize>) {
        let parameters = &get(&mut machine.functions, function)?.kernel.parameters;
        size.set(parameters.get(index).ok_or(Error::InvalidValue)?.0)
    }
    cuOccupancyMaxActiveBlocksPerMultiprocessor: (out: Out<i32>) { out.set(8) }
    cuLaunchKernel: (
        function: usize, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: usize, table: usize
    ) {
        launch(machine, function, ([gx, gy, gz], [bx, by, bz], shared), stream, table, false)
    }
    cuLaunchCooperativeKernel: (
        function: usize, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: usize, table: usize
    ) {
        launch(machine, function, ([gx, gy, gz], [bx, by, bz], shared), stream, table, true)
    }
}

fn launch(
    machine: &mut Machine,
    function: usize,
    range: crate::execute::Range,
    stream: usize,
    table: usize,
    is_cooperative: bool,
) -> Result {
    if machine.is_idle && stream < FIRST {
        machine.clock += 1.0;
        return Ok(());
    }
    let (grid, block, _) = range;
    let threads = block.iter().product::<u32>();
    if !(1..=1024).contains(&threads) || grid.contains(&0) || grid[1].max(grid[2]) > 65_535 {
        return Err(Error::InvalidValue);
    }
    let parameters = get(&mut machine.functions, function)?
        .kernel
        .parameters
        .iter();
    let arguments = parameters
        .zip(0..)
        .map(|(it, index)| memory(word(table + 8 * index), it.0).to_vec());
    let arguments = arguments.collect();
    machine.submit(
        stream,
        Work::Launch {
            function,
            range,
            arguments,
            is_cooperative,
        },
    )
}

fn status(capture: Option<(usize, bool)>) -> i32 {
    capture.map_or(0, |(_, is_invalid)| 1 + i32::from(is_invalid))
}

// Captures and graphs
exports! { machine;
    cudaStreamBeginCapture | cuStreamBeginCapture_v2: (stream: usize, _mode: i32) {
        let stream = get(&mut machine.streams, stream).map_err(|_| Error::CaptureUnsupported)?;
        let graph = add(&mut machine.graphs, Some(Vec::new()));
        stream.capture.replace((graph, false)).map_or(Ok(()), |_| Err(Error::IllegalState))
    }
    cudaStreamEndCapture | cuStreamEndCapture: (stream: usize, out: Out<usize>) {
        match get(&mut machine.streams, stream)?.capture.take() {
            Some((graph, false)) => out.set(graph),
            Some((_, true)) => Err(Error::CaptureInvalidated),
            None => Err(Error::IllegalState),
        }
    }
    cudaStreamIsCapturing | cuStreamIsCapturing: (stream: usize, out: Out<i32>) {
        out.set(status(machine.capture(stream)?))
    }
    cuStreamGetCaptureInfo_v2: (stream: usize, out: Out<i32>, _id: usize, graph: Out<usize>) {
        let capture = machine.capture(stream)?;
        out.set(status(capture)).and(graph.set(capture.map_or(0, |it| it.0)))
    }
    cuGraphGetNodes: (graph: usize, out: Out<usize>, count: Out<usize>) {
        let nodes = machine.graph(graph)?;
        let room = if out.0.is_null() { usize::MAX } else { word(count.0 as usize) };
        (nodes.iter().take(room).enumerate()).try_for_each(|(index, &it)| out.set_at(index, it))?;
        count.set(nodes.len().min(room))
    }
    cuGraphGetEdges: (graph: usize, from: Out<usize>, to: Out<usize>, count: Out<usize>) {
        let edges = machine.graph(graph)?.windows(2).take(word(count.0 as usize));
        count.set(edges.len())?;
        edges.enumerate().try_for_each(|(index, it)| from.set_at(index, it[0]).and(to.set_at(index, it[1])))
    }
    cuGraphNodeGetType: (node: usize, out: Out<i32>) {
        out.set(match get(&mut machine.nodes, node)?.work {
            Work::Launch { .. } => 0,
            Work::Copy { .. } => 1,
            Work::Fill { .. } => 2,
        })
    }
    cuGraphKernelNodeGetParams_v2: (node: usize, out: Out<[usize; 9]>) {
        let node = get(&mut machine.nodes, node)?;
        let Work::Launch { function, range: ([gx, gy, gz], [bx, by, bz], shared), .. } = node.work else {
            return Err(Error::InvalidValue);
        };
        let table = node.table.as_ptr() as usize;
        out.set([function, pair(gx, gy), pair(gz, bx), pair(by, bz), pair(shared, 0), table, 0, 0, 0])
    }
    cuGraphKernelNodeGetAttribute: (node: usize, which: i32, out: Out<[u32; 16]>) {
        let work = &get(&mut machine.nodes, node)?.work;
        out.set([u32::from(which == 2 && matches!(work, Work::Launch { is_cooperative: true, .. })); 16])
    }
    cuGraphMemcpyNodeGetParams: (node: usize, out: Out<usize>) {
        let Work::Copy { to, from, bytes } = get(&mut machine.nodes, node)?.work else {
            return Err(Error::InvalidValue);
        };
        let side = |address| [0, 0, 0, 0, 2, 0, address, 0, 0, bytes, 1];
        let words = [&side(from)[..], &side(to), &[bytes, 1, 1]].concat();
        words.into_iter().enumerate().try_for_each(|(index, it)| out.set_at(index, it))
    }
    cuGraphMemsetNodeGetParams: (node: usize, out: Out<[usize; 5]>) {
        let Work::Fill { to, value, unit, count } = get(&mut machine.nodes, node)?.work else {
            return Err(Error::InvalidValue);
        };
        out.set([to, 0, pair(value, unit as u32), count, 1])
    }
    cudaGraphInstantiate | cuGraphInstantiateWithFlags: (out: Out<usize>, graph: usize) {
        let nodes = machine.graph(graph)?.clone();
        out.set(add(&mut machine.graphs, Some(nodes)))
    }
    cudaGraphLaunch | cuGraphLaunch: (graph: usize, stream: usize) {
        machine.graph(graph)?.clone().into_iter().try_for_each(|node| {
            let work = get(&mut machine.nodes, node)?.work.clone();
            machine.submit(stream, work)
        })
    }
    cudaGraphDestroy | cudaGraphExecDestroy | cuGraphDestroy | cuGraphExecDestroy: (graph: usize) {
        get(&mut machine.graphs, graph)?.take().map(drop).ok_or(Error::InvalidHandle)
    }
}

// For tests
exports! { machine;
    stand_in_unsupported: () { Err(Error::NotSupported) }
    stand_in_set_idle: (is_idle: i32) {
        machine.is_idle = is_idle != 0;
        Ok(())
    }
    stand_in_set_handicap: (milliseconds: i32) {
        machine.handicap = milliseconds.into();
        Ok(())
    }
    stand_in_take_log: (start: usize, room: usize) {
        let log = std::mem::take(&mut machine.log);
        let place = memory(start, room).get_mut(..log.len());
        place.map(|it| it.copy_from_slice(log.as_bytes())).ok_or(Error::InvalidValue)
    }
}
