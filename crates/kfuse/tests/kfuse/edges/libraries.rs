//! Sources with many kernels, of which a plan launches a few. Only those are read.

use fusion_frontend::choose_and_translate;
use kfuse::Emit;
use kfuse::host::{Host, Mode, Order};

use super::{Program, run};
use crate::support::assert_has;

const CXX: &str = "
    static __device__ int table[2] = {100, 200};
    static __device__ int spare = 7;
    __device__ int elsewhere(int);
    template <int N> __device__ int helper(int x) { return x + N; }
    template <int N> __global__ void __launch_bounds__(64) k(int *y) {
        __shared__ int mates[64];
        mates[threadIdx.x] = helper<N>(threadIdx.x);
        __syncthreads();
        y[threadIdx.x] += elsewhere(mates[63 - threadIdx.x]) + table[N % 2] + (N == 9 ? spare++ : 0);
    }
    #define THREE(n) template __global__ void k<n>(int *); \\
        template __global__ void k<n + 1>(int *); template __global__ void k<n + 2>(int *);
    THREE(0) THREE(3) THREE(6) THREE(9)";

const OPENCL: &str = "
    int elsewhere(int);
    #define K(n) kernel void k##n(global int *y) { y[get_global_id(0)] += elsewhere(63 + n) + 200; }
    K(0) K(1) K(2) K(3) K(4) K(5) K(6) K(7) K(8) K(9) K(10)
    kernel void caller(global int *y) { k3(y); }";

fn library(ending: &str, kernel: &str) -> Program {
    let (text, place) = match ending {
        "cl" => (OPENCL, ""),
        _ => (CXX, "__device__"),
    };
    let other = format!("{place} int elsewhere(int x) {{ return 1000 * x; }}");
    let [a, b] = ["a", "b"].map(|name| format!("{name}.{ending}"));
    let launch = format!("{{ kernel = '{kernel}', global = 64, local = 64, args = ['y'] }}");
    let plan = format!(
        "sources = ['{a}', '{b}']
        buffers.y = {{ type = 'i32', shape = 64 }}
        launch = [{launch}, {launch}]"
    );
    Program::new(&[(&a, text), (&b, &other)], &plan)
}

#[test]
fn a_launched_kernel_keeps_all_that_it_uses() {
    for (ending, kernel, target) in [
        ("cl", "caller", "spirv"),
        ("cu", "k<3>", "nvptx"),
        ("hip", "k<3>", "amdgcn"),
    ] {
        let fused = library(ending, kernel).fuse(target, Emit::Llvm).unwrap();
        let host = Host::new(Mode::Check(Order::Forward));
        assert_eq!(run(&fused.plan, &host, &["y"]), [2 * 66200], "{ending}");
    }
}

#[test]
fn other_kernels_are_left_out_unless_a_message_needs_them() {
    let library = library("cl", "k1");
    let mut plan = library.plan.clone();
    let (backend, translations) =
        choose_and_translate(&plan.sources, None, None, |_, _| {}).unwrap();
    let (context, target, arch) = (fusion_llvm::Context::new(), backend.target, &backend.arch);
    let link = |plan: &kfuse::Plan| {
        fusion_frontend::Program::link_for(plan, &context, &translations, target, arch).unwrap()
    };
    assert_eq!(link(&plan).kernels().len(), 1);

    let misspelt = kfuse::Launch::new("coller", [64]);
    plan.add_step(misspelt.clone());
    let message = link(&plan).kernel(&misspelt).unwrap_err().to_string();
    assert_has(&message, &["did you mean `caller`"]);
}
