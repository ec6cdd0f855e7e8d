//! Which device the scheduler plans for: the target's usual one, the real one, or the stated kind.

use fusion_core::Profile;
use fusion_frontend::target_named;
use kfuse::Processor::{Cpu, Gpu};
use kfuse::host::Host;
use kfuse::runtime::{Cuda, Device, OpenCl, opencl3};
use kfuse::{Compiler, Options, Origin};

use crate::queue_cuda::mock_driver;
use crate::support::{Folder, chain, kernels};

fn profile(options: &Options, target: &str, arch: &str) -> Profile {
    options.profile_for(target_named(target).unwrap(), arch)
}

fn suited_to(device: &dyn Device) -> Options {
    Options::default().suited_to(device).unwrap()
}

#[test]
fn a_target_gives_the_default_and_the_host_leaves_it() {
    for options in [Options::default(), suited_to(&Host::default())] {
        assert_eq!(profile(&options, "spirv", "v1.4"), Profile::of(Cpu));
        assert_eq!(profile(&options, "nvptx", "sm_90"), Profile::of(Gpu));
        for (arch, lanes, kib) in [("gfx90a", 64, 64), ("gfx950", 64, 160), ("gfx1100", 32, 64)] {
            let amd = profile(&options, "amdgcn", arch);
            let found = (amd.processor, amd.lanes, amd.local_bytes);
            assert_eq!(found, (Gpu, lanes, kib << 10), "{arch}");
        }
    }
}

#[test]
fn an_opencl_device_gives_its_cores_unless_another_kind_is_stated() {
    let ids = opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_CPU).unwrap();
    let cores = opencl3::device::Device::new(ids[0])
        .max_compute_units()
        .unwrap();
    let mut options = suited_to(&OpenCl::open(0).unwrap());
    for stated in [None, Some(Cpu)] {
        options.profile = stated;
        let own = profile(&options, "spirv", "v1.4");
        assert_eq!((own.processor, own.units), (Cpu, cores.into()));
    }
    options.profile = Some(Gpu);
    assert_eq!(profile(&options, "spirv", "v1.4"), Profile::of(Gpu));
}

#[test]
fn a_cuda_device_gives_its_multiprocessors() {
    let _driver = mock_driver();
    let card = profile(&suited_to(&Cuda::open(0).unwrap()), "nvptx", "sm_90");
    assert_eq!((card.processor, card.units), (Gpu, 66));
}

#[test]
fn code_for_another_profile_is_compiled_anew() {
    let (compiler, plan) = (Compiler::with_disk(None), chain(kernels(), 64));
    let mut options = suited_to(&Host::default());
    let origins = [Cpu, Gpu, Cpu].map(|processor| {
        options.profile = Some(processor);
        compiler.fuse(&plan, &options).unwrap().origin
    });
    assert_eq!(
        origins,
        [Origin::Compiled, Origin::Compiled, Origin::Memory]
    );
}

#[test]
fn the_commands_take_a_profile() {
    let folder = Folder::new();
    folder
        .kfuse("check plan.toml --device opencl --profile gpu")
        .succeeds();
    let refused = folder.kfuse("fuse plan.toml -o fused --profile fpga");
    refused.fails(2, &["fpga", "cpu, gpu"]);
}
