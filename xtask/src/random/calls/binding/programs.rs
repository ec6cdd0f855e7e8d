//! Programs, kernels and their arguments.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use super::{Calls, Handle, Kind, Region, call, cl};

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Buffer(Handle),
    /// A null pointer in place of a buffer's address.
    Nothing,
    Usm(Region),
    /// So many bytes of local memory.
    Local(usize),
    Value(Vec<u8>),
    /// A value with addresses in it, which the transcript cannot show.
    Pointers(Vec<u8>, [Region; 2]),
}

impl Calls {
    pub fn program_from_source(&mut self, source: &str) -> Handle {
        let context = self.driver.context.raw();
        // In two pieces, of which neither ends in a zero.
        let pieces = <[&str; 2]>::from(source.split_at(source.len() / 2));
        let (starts, lengths) = (pieces.map(|it| it.as_ptr().cast()), pieces.map(str::len));
        self.create(
            Kind::Program,
            format_args!("clCreateProgramWithSource()"),
            |code| {
                call!(clCreateProgramWithSource(
                    context,
                    2,
                    starts.as_ptr(),
                    lengths.as_ptr(),
                    code
                ))
            },
        )
    }

    pub fn program_from_binary(&mut self, binary: &[u8]) -> Handle {
        let (context, device) = (self.driver.context.raw(), self.driver.device());
        let (start, length) = (binary.as_ptr(), binary.len());
        self.create(
            Kind::Program,
            format_args!("clCreateProgramWithBinary()"),
            |code| {
                call!(clCreateProgramWithBinary(
                    context,
                    1,
                    &device,
                    &length,
                    &start,
                    null_mut(),
                    code
                ))
            },
        )
    }

    pub fn program_from_il(&mut self, il: &[u8]) -> Handle {
        let context = self.driver.context.raw();
        self.create(
            Kind::Program,
            format_args!("clCreateProgramWithIL()"),
            |code| {
                call!(clCreateProgramWithIL(
                    context,
                    il.as_ptr().cast(),
                    il.len(),
                    code
                ))
            },
        )
    }

    pub fn build(&self, program: Handle, options: &str) -> i32 {
        let text = CString::new(options).expect("options hold no zero");
        let code = call!(clBuildProgram(
            program.raw(),
            0,
            null(),
            text.as_ptr(),
            None,
            null_mut()
        ));
        self.returned(
            format_args!("clBuildProgram({program:?}, {options:?})"),
            code,
        );
        code
    }

    /// The binary of a built program. It is empty if there is none.
    pub fn binary(&self, program: Handle) -> Vec<u8> {
        let size = super::query(program, cl::CL_PROGRAM_BINARY_SIZES).value;
        let mut binary = vec![0u8; size as usize];
        let mut list = [binary.as_mut_ptr()];
        let (name, room) = (cl::CL_PROGRAM_BINARIES, size_of_val(&list));
        let to = list.as_mut_ptr().cast();
        if call!(clGetProgramInfo(program.raw(), name, room, to, null_mut())) != 0 {
            binary.clear();
        }
        binary
    }

    pub fn kernel(&mut self, program: Handle, name: &str) -> Handle {
        let text = CString::new(name).expect("a name holds no zero");
        self.create(
            Kind::Kernel,
            format_args!("clCreateKernel({program:?}, {name})"),
            |code| call!(clCreateKernel(program.raw(), text.as_ptr(), code)),
        )
    }

    /// The kernel of a program that has just one.
    pub fn only_kernel(&mut self, program: Handle) -> Handle {
        let mut raw = null_mut();
        let code = call!(clCreateKernelsInProgram(
            program.raw(),
            1,
            &mut raw,
            null_mut()
        ));
        let kernel = self.name(Kind::Kernel, raw);
        self.returned(
            format_args!("{kernel:?}: clCreateKernelsInProgram({program:?})"),
            code,
        );
        kernel
    }

    pub fn clone_kernel(&mut self, kernel: Handle) -> Handle {
        self.create(
            Kind::Kernel,
            format_args!("clCloneKernel({kernel:?})"),
            |code| call!(clCloneKernel(kernel.raw(), code)),
        )
    }

    pub fn set_argument(&self, kernel: Handle, index: usize, argument: &Argument) {
        let (raw, number) = (kernel.raw(), index as u32);
        let by_value = |mut bytes: Vec<u8>| {
            let code = call!(clSetKernelArg(
                raw,
                number,
                bytes.len(),
                bytes.as_ptr().cast()
            ));
            // The caller may use the memory again at once.
            bytes.fill(0xa5);
            std::hint::black_box(bytes);
            code
        };
        let code = match argument {
            Argument::Buffer(buffer) => by_value(buffer.address.to_ne_bytes().into()),
            Argument::Nothing => call!(clSetKernelArg(raw, number, size_of::<usize>(), null())),
            Argument::Local(bytes) => call!(clSetKernelArg(raw, number, *bytes, null())),
            Argument::Value(bytes) | Argument::Pointers(bytes, _) => by_value(bytes.clone()),
            // SAFETY: the driver only keeps the address.
            Argument::Usm(region) => unsafe {
                self.usm(|it| it.set_argument)(raw, number, region.raw())
            },
        };
        let shown = match argument {
            Argument::Pointers(_, regions) => format!("{regions:?}"),
            Argument::Value(bytes) => format!("{bytes:x?}"),
            _ => format!("{argument:?}"),
        };
        self.returned(
            format_args!("setArgument({kernel:?}, {index}, {shown})"),
            code,
        );
    }

    /// Lets a kernel reach USM that is not among its arguments.
    pub fn allow_indirect_access(&self, kernel: Handle) {
        for name in [
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
        ] {
            let yes = cl::CL_TRUE;
            let code = call!(clSetKernelExecInfo(
                kernel.raw(),
                name,
                4,
                (&raw const yes).cast()
            ));
            self.returned(
                format_args!("clSetKernelExecInfo({kernel:?}, {name:#x})"),
                code,
            );
        }
    }
}
