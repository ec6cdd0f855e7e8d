//! The commands that go into a CUDA stream.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaSlice, sys};
use fusion_plan::variable::{self, Kind, Variable};
use fusion_plan::{BufferId, Launch, Plan, Source, SourceId};

use super::kernel::{Kernel, Module};
use super::{Cuda, borrowed, failed};
use crate::args::{Address, Bound, Parameter};
use crate::driver::{Commands, Result, host_room};
use crate::{DeviceError, Driver, Memory};

impl Cuda {
    fn synchronize(&self) -> Result<()> {
        self.stream
            .synchronize()
            .map_err(failed("finish the stream"))
    }

    fn copy_bytes(&self, from: u64, to: u64, bytes: u64) -> Result<()> {
        // SAFETY: callers name ranges inside memory that is alive.
        self.call("copy a buffer", |stream| unsafe {
            sys::cuMemcpyDtoDAsync_v2(to, from, bytes as usize, stream)
        })
    }

    fn set_words(&self, start: u64, word: [u8; 4], count: u64) -> Result<()> {
        // SAFETY: callers name ranges inside memory that is alive.
        self.call("fill a buffer", |stream| unsafe {
            sys::cuMemsetD32Async(start, u32::from_le_bytes(word), count as usize, stream)
        })
    }
}

impl Driver for Cuda {
    fn read(&self, memory: &Memory<Self>) -> Result<Vec<u8>> {
        let mut bytes = host_room(memory)?;
        // SAFETY: `bytes` has room for what is read, and outlives the wait below.
        self.call("read a buffer", |stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(
                bytes.as_mut_ptr().cast(),
                memory.bytes.start,
                bytes.len(),
                stream,
            )
        })?;
        self.synchronize().map(|()| bytes)
    }
}

impl Commands for Cuda {
    /// `None` for the caller's own memory.
    type Allocation = Option<Arc<CudaSlice<u8>>>;
    type Program = Module;
    type Kernel = Kernel;
    /// The bytes of each argument.
    type Arguments = Vec<Vec<u8>>;

    const ALIGNMENT: u64 = 256;

    fn build(&self, source: &Source) -> Result<Module> {
        Module::load(self, source)
    }

    fn symbols(module: &Module) -> Vec<&str> {
        module.headers.entries.keys().map(String::as_str).collect()
    }

    fn variables(
        &self,
        modules: &[Arc<Module>],
        plan: &Plan,
    ) -> Result<Vec<(BufferId, Memory<Self>)>> {
        if plan.buffers.iter().all(|buffer| buffer.symbol.is_none()) {
            return Ok(Vec::new());
        }
        let (mut variables, mut memory) = (Vec::new(), Vec::new());
        for (source, module) in (0..).map(SourceId).zip(modules) {
            for (symbol, addresses) in module.variables() {
                variables.push(Variable {
                    source,
                    symbol: symbol.into(),
                    bytes: addresses.end - addresses.start,
                    kind: Kind::Defined,
                });
                memory.push(borrowed(addresses));
            }
        }
        let found = variable::find(plan, &variables).map_err(DeviceError::BadPlan)?;
        Ok((found
            .into_iter()
            .map(|(id, index)| (id, memory[index].clone())))
        .collect())
    }

    fn kernel(
        &self,
        module: &Module,
        symbol: &str,
        launch: &Launch,
    ) -> Result<(Kernel, Vec<Parameter>)> {
        Ok((
            Kernel::new(self, module, symbol, launch)?,
            module.headers.entries[symbol].parameters.clone(),
        ))
    }

    fn bind(
        &self,
        _: &Kernel,
        args: Vec<Bound>,
        buffers: &[Memory<Self>],
    ) -> Result<Self::Arguments> {
        let address =
            |Address { buffer, offset }| (buffers[buffer.0].bytes.start + offset).to_le_bytes();
        let bytes = |arg| match arg {
            Bound::Buffer(at) => Ok(address(at).to_vec()),
            Bound::Null => Ok(0u64.to_le_bytes().to_vec()),
            Bound::Local(_) => Err(DeviceError::NeedsCompiling(
                "CUDA cannot pass local memory as an argument; use `shared`".into(),
            )),
            Bound::Bytes {
                mut bytes,
                pointers,
            } => {
                for (offset, at) in pointers {
                    bytes[offset..][..size_of::<u64>()].copy_from_slice(&address(at));
                }
                Ok(bytes)
            }
        };
        args.into_iter().map(bytes).collect()
    }

    fn launch(&self, kernel: &Kernel, arguments: &Self::Arguments) -> Result<()> {
        kernel.launch(self, arguments)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory<Self>> {
        // SAFETY: any contents are valid bytes.
        let slice =
            unsafe { self.stream.alloc::<u8>(bytes as usize) }.map_err(failed("allocate it"))?;
        // SAFETY: the result owns the slice, and only this stream uses it.
        let memory = unsafe { self.memory(&slice) };
        Ok(Memory {
            allocation: Some(Arc::new(slice)),
            ..memory
        })
    }

    fn write(&self, memory: &Memory<Self>, bytes: &[u8]) -> Result<()> {
        // SAFETY: `bytes` is as long as `memory`, and outlives the wait below.
        self.call("write a buffer", |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(
                memory.bytes.start,
                bytes.as_ptr().cast(),
                bytes.len(),
                stream,
            )
        })?;
        self.synchronize()
    }

    fn fill(&self, memory: &Memory<Self>, element: &[u8]) -> Result<()> {
        let (start, size) = (memory.bytes.start, memory.size());
        match (element, element.as_chunks().0) {
            // SAFETY: the range is that of `memory`.
            (&[byte], _) => self.call("fill a buffer", |stream| unsafe {
                sys::cuMemsetD8Async(start, byte, size as usize, stream)
            }),
            // SAFETY: the range is that of `memory`.
            (&[low, high], _) => self.call("fill a buffer", |stream| unsafe {
                sys::cuMemsetD16Async(
                    start,
                    u16::from_le_bytes([low, high]),
                    size as usize / 2,
                    stream,
                )
            }),
            (_, &[low, high]) if low != high => {
                // The driver has no 64-bit fill, so one element is set and doubled.
                self.set_words(start, low, 1)?;
                self.set_words(start + 4, high, 1)?;
                let mut done = std::iter::successors(Some(8), |done| Some(done * 2))
                    .take_while(|&done| done < size);
                done.try_for_each(|done| {
                    self.copy_bytes(start, start + done, done.min(size - done))
                })
            }
            (_, words) => self.set_words(start, words[0], size / 4),
        }
    }

    fn copy(&self, from: &Memory<Self>, to: &Memory<Self>) -> Result<()> {
        self.copy_bytes(from.bytes.start, to.bytes.start, from.size())
    }

    fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let event = || {
            let event = self
                .stream
                .context()
                .new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
            event.map_err(failed("create an event"))
        };
        let (start, end) = (event()?, event()?);
        start
            .record(&self.stream)
            .map_err(failed("record an event"))?;
        let queued =
            enqueue().and_then(|()| end.record(&self.stream).map_err(failed("record an event")));
        // What was queued before a failure is still waited for.
        queued.and(self.synchronize())?;
        let milliseconds = start.elapsed_ms(&end).map_err(failed("read the time"))?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default())
    }
}
