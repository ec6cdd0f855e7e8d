//! Solves `3 x[i] - x[i-1] - x[i+1] = 1` by Chebyshev iteration, on the program's own OpenCL queue
//! and buffers. The coefficients change at every step, and the kernels are compiled once.

use std::error::Error;
use std::ptr;

use kfuse::queue::{Outcome, Queue};
use kfuse::runtime::OpenCl;
use kfuse::runtime::opencl3::command_queue::CommandQueue;
use kfuse::runtime::opencl3::context::Context;
use kfuse::runtime::opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use kfuse::runtime::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use kfuse::runtime::opencl3::types::CL_BLOCKING;
use kfuse::{Launch, Origin, Source, SourceKind};

const N: usize = 1 << 16;
const STEPS: usize = 20;
/// The middle and the half-width of the matrix's spectrum, which lies between 1 and 5.
const CENTRE: f32 = 3.0;
const RADIUS: f32 = 2.0;

const KERNELS: &str = "
    kernel void apply(global float *y, global const float *x, int n) {
        int i = get_global_id(0);
        y[i] = 3 * x[i] - (i > 0 ? x[i - 1] : 0) - (i < n - 1 ? x[i + 1] : 0);
    }
    kernel void subtract(global float *z, global const float *x, global const float *y) {
        size_t i = get_global_id(0);
        z[i] = x[i] - y[i];
    }
    kernel void blend(global float *y, global const float *x, float of_y, float of_x) {
        size_t i = get_global_id(0);
        y[i] = of_y * y[i] + of_x * x[i];
    }";

/// Prints what became of the steps, and fails unless they solved the system.
#[allow(unsafe_code)]
pub fn main() -> Result<(), Box<dyn Error>> {
    let id = *get_all_devices(CL_DEVICE_TYPE_ALL)?
        .first()
        .ok_or("no OpenCL device")?;
    let context = Context::from_device(&Device::new(id))?;
    let commands = CommandQueue::create_default(&context, 0)?;
    let filled = |value: f32| -> Result<Buffer<f32>, Box<dyn Error>> {
        // SAFETY: no host pointer is kept, and the write blocks.
        unsafe {
            let mut buffer = Buffer::create(&context, CL_MEM_READ_WRITE, N, ptr::null_mut())?;
            commands.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &vec![value; N], &[])?;
            Ok(buffer)
        }
    };
    let solution = filled(0.0)?;

    let device = OpenCl::on(&commands)?;
    let x = device.memory(&solution)?;
    let b = device.memory(&filled(1.0)?)?;
    let direction = device.memory(&filled(0.0)?)?;
    let product = device.memory(&filled(0.0)?)?;
    let residual = device.memory(&filled(0.0)?)?;
    let mut queue = Queue::new(
        &device,
        [Source::from_memory("solver", SourceKind::OpenCl, KERNELS)],
    );

    let (mut momentum, mut gain, mut rho) = (0.0, 1.0 / CENTRE, RADIUS / CENTRE);
    for number in 1..=STEPS {
        let mut step = queue.record();
        let (x, b, direction) = (step.buffer(&x), step.buffer(&b), step.buffer(&direction));
        let (product, residual) = (step.temporary(&product), step.temporary(&residual));
        let (of_direction, of_residual) = (step.scalar(momentum), step.scalar(gain));
        let launch = |kernel| Launch::new(kernel, [N as u64]);
        step.launch(launch("apply").arg(product).arg(x).arg(N as i32));
        step.launch(launch("subtract").arg(residual).arg(b).arg(product));
        step.launch(
            launch("blend")
                .arg(direction)
                .arg(residual)
                .arg(of_direction)
                .arg(of_residual),
        );
        step.launch(launch("blend").arg(x).arg(direction).arg(1f32).arg(1f32));
        match step.complete()? {
            Outcome::Fused { report, origin, .. } if origin != Origin::Memory => {
                println!(
                    "step {number}: fused {} launches into {}",
                    report.before.launches, report.after.launches
                );
            }
            Outcome::Fallback(why) => println!("step {number}: not fused: {why}"),
            _ => {}
        }
        let next = 1.0 / (2.0 * CENTRE / RADIUS - rho);
        (momentum, gain, rho) = (next * rho, 2.0 * next / RADIUS, next);
    }

    let mut x = vec![0.0; N];
    // SAFETY: the read blocks.
    unsafe { commands.enqueue_read_buffer(&solution, CL_BLOCKING, 0, &mut x, &[])? };
    if !x
        .windows(3)
        .all(|x| (3.0 * x[1] - x[0] - x[2] - 1.0).abs() < 1e-5)
    {
        return Err("the iteration did not converge".into());
    }
    println!("converged in {STEPS} steps");
    Ok(())
}
