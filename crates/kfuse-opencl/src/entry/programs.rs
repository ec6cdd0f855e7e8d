//! Calls that create and build programs, or read their binaries.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::*;

use super::list;
use super::objects::noting;
use crate::driver::{Context, Counted, Device, Program, next};
use crate::lock;
use crate::programs::{Code, Origin};

type Notify = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

/// `origin` is called only if the driver has accepted what it reads.
fn note_program(
    program: cl_program,
    context: cl_context,
    origin: impl FnOnce() -> Origin,
) -> cl_program {
    noting(program, |layer| {
        layer
            .world
            .programs
            .add(Program(program), Context(context), origin())
    })
}

pub unsafe extern "C" fn clCreateProgramWithSource(
    context: cl_context,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    error: *mut cl_int,
) -> cl_program {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let program = next!(clCreateProgramWithSource(
            context, count, strings, lengths, error
        ));
        let string = |index| {
            let (start, length) = (
                *strings.add(index),
                (!lengths.is_null()).then(|| *lengths.add(index)),
            );
            match length {
                None | Some(0) => CStr::from_ptr(start).to_bytes(),
                Some(length) => list(length, start.cast()).unwrap_or_default(),
            }
        };
        note_program(program, context, || {
            let mut text = Vec::from_iter((0..count as usize).map(string)).concat();
            // Clients often count the terminator.
            text.truncate(
                text.iter()
                    .rposition(|&it| it != 0)
                    .map_or(0, |last| last + 1),
            );
            Origin::Source(text.into())
        })
    }
}

pub unsafe extern "C" fn clCreateProgramWithIL(
    context: cl_context,
    code: *const c_void,
    size: usize,
    error: *mut cl_int,
) -> cl_program {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let program = next!(clCreateProgramWithIL(context, code, size, error));
        let code = || list(size, code.cast::<u8>()).unwrap_or_default();
        note_program(program, context, || {
            Origin::SpirV(code().into(), Default::default())
        })
    }
}

pub unsafe extern "C" fn clCreateProgramWithBinary(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    sizes: *const usize,
    binaries: *mut *const u8,
    statuses: *mut cl_int,
    error: *mut cl_int,
) -> cl_program {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let program = next!(clCreateProgramWithBinary(
            context, count, devices, sizes, binaries, statuses, error
        ));
        let binary = |index| list(*sizes.add(index), *binaries.add(index)).unwrap_or_default();
        note_program(program, context, || {
            Origin::Binary(Code::of_binaries(&Vec::from_iter(
                (0..count as usize).map(binary),
            )))
        })
    }
}

pub unsafe extern "C" fn clSetProgramSpecializationConstant(
    program: cl_program,
    id: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let code = next!(clSetProgramSpecializationConstant(program, id, size, value));
        lock::with(|layer| {
            let state = layer
                .world
                .programs
                .get(Program(program))
                .filter(|_| code == CL_SUCCESS)?;
            match &mut state.origin {
                Origin::SpirV(_, constants) => {
                    drop(constants.insert(id, list(size, value.cast())?.to_vec()))
                }
                other => {
                    *other =
                        Origin::Binary(Err("its program is a binary with specialization constants"))
                }
            }
            Some(())
        });
        code
    }
}

pub unsafe extern "C" fn clBuildProgram(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    // Before the call, since `notify` may create kernels.
    let before = lock::with(|layer| {
        layer.rebuild(Program(program));
        let origin = &layer.world.programs.get(Program(program))?.origin;
        // SAFETY: see the comment of `entry`. A `Device` is a `cl_device_id`.
        let (options, devices) = unsafe {
            let options = (!options.is_null()).then(|| CStr::from_ptr(options).to_bytes());
            (
                options.unwrap_or_default(),
                list(count as usize, devices.cast::<Device>()),
            )
        };
        let build = (origin.code(options), devices.unwrap_or_default().to_vec());
        layer.world.programs.rebuild(Program(program), build)
    });
    // SAFETY: see the comment of `entry`.
    let code = unsafe {
        next!(clBuildProgram(
            program, count, devices, options, notify, data
        ))
    };
    if code != CL_SUCCESS {
        // If there are kernels to be had now, they are those of the build before.
        lock::with(|layer| {
            layer
                .world
                .programs
                .get(Program(program))
                .map(|it| it.build = before.flatten())
        });
    }
    code
}

pub unsafe extern "C" fn clCompileProgram(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    names: *mut *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    lock::with(|layer| {
        layer.rebuild(Program(program));
        layer
            .world
            .programs
            .get(Program(program))
            .map(|it| it.build = None)
    });
    // SAFETY: see the comment of `entry`.
    unsafe {
        next!(clCompileProgram(
            program,
            count,
            devices,
            options,
            header_count,
            headers,
            names,
            notify,
            data
        ))
    }
}

pub unsafe extern "C" fn clGetProgramInfo(
    program: cl_program,
    name: cl_program_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    let status = unsafe { next!(clGetProgramInfo(program, name, size, value, size_out)) };
    if status == CL_SUCCESS && name == CL_PROGRAM_BINARIES && !value.is_null() {
        lock::with(|layer| {
            let code = layer.world.programs.code(Program(program)).1.ok()?;
            let sizes = Program(program).binary_sizes().ok()?;
            // SAFETY: the driver has just written a binary of each size to each place that is given.
            unsafe {
                let places = list(size / size_of::<usize>(), value.cast::<*const u8>())?;
                let binaries = sizes
                    .iter()
                    .zip(places)
                    .filter_map(|(&size, &place)| list(size, place));
                binaries
                    .filter(|it| !it.is_empty())
                    .for_each(|binary| code.note_binary(binary));
            }
            Some(())
        });
    }
    status
}

pub unsafe extern "C" fn clRetainProgram(program: cl_program) -> cl_int {
    lock::with(|layer| layer.world.programs.retain(Program(program)));
    Program(program).retain().err().unwrap_or(CL_SUCCESS)
}

pub unsafe extern "C" fn clReleaseProgram(program: cl_program) -> cl_int {
    lock::with(|layer| layer.world.programs.release(Program(program)));
    Program(program).release()
}
