//! Questions about the driver's objects.

use std::ffi::c_void;
use std::ptr;

use opencl_sys::*;

use super::{Context, Device, Event, Kernel, Program, Queue, Result, check, next};

/// The last three parameters of every query.
type Query<'a> = &'a dyn Fn(usize, *mut c_void, *mut usize) -> cl_int;

/// Takes only integers and arrays of them, for which any bytes are a value.
fn number<T: Copy + Default>(query: Query) -> Result<T> {
    let mut value = T::default();
    check(query(
        size_of::<T>(),
        (&raw mut value).cast(),
        ptr::null_mut(),
    ))
    .map(|()| value)
}

fn list<T: Copy + Default>(query: Query) -> Result<Vec<T>> {
    let mut size = 0;
    check(query(0, ptr::null_mut(), &mut size))?;
    let mut values = vec![T::default(); size.div_ceil(size_of::<T>())];
    check(query(size, values.as_mut_ptr().cast(), ptr::null_mut())).map(|()| values)
}

fn text(query: Query) -> Result<String> {
    let bytes = list::<u8>(query)?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .into())
}

fn handle(query: Query) -> Result<*mut c_void> {
    number(query).map(ptr::with_exposed_provenance_mut)
}

macro_rules! query {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the handles are alive, and the functions above give room of the stated size.
        &|size, value, size_out| unsafe { next!($function($($argument,)* size, value, size_out)) }
    };
}

impl Device {
    pub fn number<T: Copy + Default>(self, name: cl_device_info) -> Result<T> {
        number(query!(clGetDeviceInfo(self.0, name)))
    }

    /// Empty if the device does not know the question.
    pub fn text(self, name: cl_device_info) -> String {
        text(query!(clGetDeviceInfo(self.0, name))).unwrap_or_default()
    }

    pub fn most_items(self) -> Result<Vec<usize>> {
        list(query!(clGetDeviceInfo(
            self.0,
            CL_DEVICE_MAX_WORK_ITEM_SIZES
        )))
    }
}

impl Queue {
    pub fn properties(self) -> Result<cl_command_queue_properties> {
        number(query!(clGetCommandQueueInfo(self.0, CL_QUEUE_PROPERTIES)))
    }
}

impl Event {
    pub fn context(self) -> Result<Context> {
        handle(query!(clGetEventInfo(self.0, CL_EVENT_CONTEXT))).map(Context)
    }

    pub fn queue(self) -> Result<Queue> {
        handle(query!(clGetEventInfo(self.0, CL_EVENT_COMMAND_QUEUE))).map(Queue)
    }

    pub fn status(self) -> Result<cl_int> {
        number(query!(clGetEventInfo(
            self.0,
            CL_EVENT_COMMAND_EXECUTION_STATUS
        )))
    }
}

impl Kernel {
    pub fn name(self) -> Result<String> {
        text(query!(clGetKernelInfo(self.0, CL_KERNEL_FUNCTION_NAME)))
    }

    pub fn parameters(self) -> Result<cl_uint> {
        number(query!(clGetKernelInfo(self.0, CL_KERNEL_NUM_ARGS)))
    }

    pub fn on_device<T: Copy + Default>(
        self,
        device: Device,
        name: cl_kernel_work_group_info,
    ) -> Result<T> {
        number(query!(clGetKernelWorkGroupInfo(self.0, device.0, name)))
    }
}

impl Program {
    pub fn kernel_names(self) -> Result<String> {
        text(query!(clGetProgramInfo(self.0, CL_PROGRAM_KERNEL_NAMES)))
    }

    pub fn log(self, device: Device) -> String {
        let log = text(query!(clGetProgramBuildInfo(
            self.0,
            device.0,
            CL_PROGRAM_BUILD_LOG
        )));
        log.unwrap_or_default()
    }

    /// One for each of its devices.
    pub fn binary_sizes(self) -> Result<Vec<usize>> {
        list(query!(clGetProgramInfo(self.0, CL_PROGRAM_BINARY_SIZES)))
    }

    /// The binary of a program that is built for one device.
    pub fn binary(self) -> Result<Vec<u8>> {
        let sizes = self.binary_sizes()?.into_iter();
        let mut binaries: Vec<_> = sizes.map(|size| vec![0u8; size]).collect();
        let place = |it: &mut Vec<u8>| {
            if it.is_empty() {
                ptr::null_mut()
            } else {
                it.as_mut_ptr()
            }
        };
        let mut places: Vec<_> = binaries.iter_mut().map(place).collect();
        let query: Query = query!(clGetProgramInfo(self.0, CL_PROGRAM_BINARIES));
        let size = size_of_val(&places[..]);
        check(query(size, places.as_mut_ptr().cast(), ptr::null_mut()))?;
        Ok(binaries.concat())
    }
}
