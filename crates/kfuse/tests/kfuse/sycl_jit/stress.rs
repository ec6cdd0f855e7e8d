//! The 34 stress cases of the driver for Intel's fusion JIT, under their names there, on real DPC++
//! output. The JIT gets 15 of them wrong in silence, and dies on 3.
//!
//! Each runs as a plan, on the host and on OpenCL. It runs through the JIT's passes as well, unless
//! it is a request that they would have to trust and that is not safe.

use fusion_core::{NdRange, Owner};
use fusion_llvm::Context;
use kfuse::plan::BufferId;
use kfuse::runtime::{Device, OpenCl};
use kfuse::{Arg, Compiler, ErrorKind, Options, Source, SourceKind};

use super::chain::{Chain, OUT, Outcome, T, X, from, host, range};
use crate::support::assert_has;

const MODULE: &[u8] = include_bytes!("stress.spv");
const N: u64 = 1024;
const L: u64 = 64;

fn all() -> NdRange {
    range(&[N], &[L])
}

fn half() -> NdRange {
    range(&[N / 2], &[L])
}

fn nothing() -> Chain {
    let source = Source::from_memory("stress", SourceKind::SpirV, MODULE);
    let mut chain = Chain::of(fusion_frontend::target_named("spirv").unwrap(), source);
    chain.between = "always-inline,function(sroa,infer-address-spaces,simplifycfg)";
    chain
}

fn symbol(name: &str) -> String {
    format!("_ZTS{}{name}", name.len())
}

fn size(number: u64) -> Arg {
    Arg::Bytes(number.to_le_bytes().to_vec())
}

fn accessors(buffers: [BufferId; 2]) -> Vec<Arg> {
    let accessor = |buffer: BufferId| [buffer.into(), size(N), size(N), size(0)];
    buffers.map(accessor).concat()
}

fn two(first: &str, second: &str, ranges: [NdRange; 2]) -> Chain {
    nothing()
        .then(&symbol(first), ranges[0], accessors([X, T]))
        .then(&symbol(second), ranges[1], accessors([T, OUT]))
}

fn alike(first: &str, second: &str) -> Chain {
    two(first, second, [all(); 2])
}

/// What a plan becomes.
#[derive(Debug, PartialEq)]
enum Becomes {
    /// One launch, with `t` in global memory.
    Fused,
    /// One launch, and `t` is gone.
    Internalized,
    /// Two launches.
    Split,
}
use Becomes::{Fused, Internalized, Split};

impl Chain {
    /// Asserts what the plan becomes, and that this is right on both devices.
    #[track_caller]
    fn plan_becomes(self, expected: Becomes) -> Self {
        for device in [&host() as &dyn Device, &OpenCl::open(0).unwrap()] {
            let options = Options::default().suited_to(device).unwrap();
            let fused = Compiler::with_disk(None)
                .fuse(&self.plan(), &options)
                .unwrap();
            let became = match (fused.plan.launches().count(), fused.plan.buffer_named("t")) {
                (1, Some(_)) => Fused,
                (1, None) => Internalized,
                _ => Split,
            };
            assert_eq!(became, expected, "{:#?}", fused.report.decisions);
            self.assert_computed_by(&fused.plan, device);
        }
        self
    }

    #[track_caller]
    fn through_passes(self) -> Outcome {
        self.fuse().does_all().runs_right()
    }

    #[track_caller]
    fn request_fails(self, phrase: &str) {
        let error = self.request(&self.module(&Context::new())).unwrap_err();
        assert_has(&error.to_string(), &[phrase]);
    }

    #[track_caller]
    fn plan_fails(self, phrase: &str) -> Self {
        let fused = Compiler::with_disk(None).fuse(&self.plan(), &Options::default());
        let error = fused.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        assert_has(&error.to_string(), &[phrase]);
        self
    }

    fn private(self) -> Self {
        self.promoting(Owner::Item, 1)
    }

    fn local(self) -> Self {
        self.promoting(Owner::Group, L)
    }
}

#[test]
fn control() {
    alike("Map", "Map").plan_becomes(Fused).through_passes();
}

#[test]
fn control_private() {
    alike("Map", "Map")
        .private()
        .plan_becomes(Internalized)
        .through_passes();
}

#[test]
fn control_local_pair() {
    alike("Map", "Pair")
        .local()
        .plan_becomes(Internalized)
        .through_passes();
}

#[test]
fn stencil() {
    // Each item computes its neighbours' values again.
    alike("Map", "Stencil").plan_becomes(Fused);
}

#[test]
fn reduce_broadcast() {
    alike("Sum", "Bcast").plan_becomes(Split);
}

#[test]
fn private_neighbour() {
    alike("Map", "Pair").private().plan_becomes(Internalized);
}

#[test]
fn local_cross_group() {
    alike("Map", "Rotate").local().plan_becomes(Internalized);
}

#[test]
fn private_live_in() {
    alike("Accum", "Map").private().plan_becomes(Fused);
}

#[test]
fn early_return() {
    alike("Early", "Map").plan_becomes(Fused).through_passes();
}

#[test]
fn early_return_private() {
    alike("Early", "Map").private().plan_becomes(Fused);
}

fn usm(range: NdRange, skipped: u64) -> Chain {
    let view = Arg::Buffer {
        buffer: T,
        offset: skipped,
    };
    nothing()
        .then(&symbol("Usm"), range, vec![X.into(), T.into()])
        .then(&symbol("Usm"), range, vec![view, OUT.into()])
}

#[test]
fn usm_same() {
    usm(all(), 0).plan_becomes(Fused).through_passes();
}

#[test]
fn usm_overlap() {
    usm(range(&[N - L], &[L]), 16).plan_becomes(Split);
}

#[test]
fn local_size_differs() {
    let chain = two("Map", "Map", [all(), range(&[N], &[2 * L])]);
    chain
        .plan_becomes(Fused)
        .request_fails("different local sizes");
}

#[test]
fn local_size_one_unset() {
    two("Map", "Map", [all(), range(&[N], &[])])
        .plan_becomes(Fused)
        .through_passes();
}

#[test]
fn non_uniform() {
    let chain = two("Map", "Map", [range(&[N], &[]), range(&[48 * 15], &[48])]);
    chain
        .plan_becomes(Fused)
        .request_fails("non-uniform work-group sizes");
}

#[test]
fn offset_same() {
    two("Map", "Map", [from(L, N - L, L); 2])
        .plan_becomes(Fused)
        .through_passes();
}

#[test]
fn offset_same_hetero() {
    let chain = two("Map", "Sizes", [from(L, N - L, L), from(L, N / 2, L)]);
    chain.plan_becomes(Fused).through_passes();
}

#[test]
fn offset_zero_and_64() {
    two("Map", "Map", [from(0, N - L, L), from(L, N - L, L)]).plan_becomes(Split);
}

#[test]
fn offset_64_and_128() {
    let chain = two("Map", "Map", [from(L, N / 2, L), from(2 * L, N / 2, L)]);
    chain.plan_becomes(Split).request_fails("different offsets");
}

#[test]
fn hetero_sizes() {
    two("Map", "Sizes", [all(), half()])
        .plan_becomes(Fused)
        .through_passes();
}

#[test]
fn hetero_group_reduce() {
    two("Map", "GroupSum", [all(), half()])
        .plan_becomes(Fused)
        .through_passes();
}

#[test]
fn hetero_2d_1d() {
    let chain = two("Map2D", "Map", [range(&[16, 64], &[]), range(&[N], &[])]);
    chain.plan_becomes(Fused).through_passes();
}

#[test]
fn hetero_2d_2d() {
    let chain = two(
        "Map2D",
        "Map2D",
        [range(&[16, 64], &[]), range(&[64, 16], &[])],
    );
    chain.plan_becomes(Fused).through_passes();
}

#[test]
fn subgroup_8_then_8() {
    alike("Sub8", "Sub8")
        .plan_becomes(Fused)
        .through_passes()
        .runs_right_on(&OpenCl::open(0).unwrap());
}

#[test]
fn subgroup_4_then_4() {
    alike("Sub4", "Sub4")
        .plan_becomes(Fused)
        .through_passes()
        .runs_right_on(&OpenCl::open(0).unwrap());
}

#[test]
fn subgroup_16_then_16() {
    alike("Sub16", "Sub16")
        .plan_becomes(Fused)
        .through_passes()
        .runs_right_on(&OpenCl::open(0).unwrap());
}

#[test]
fn subgroup_8_then_16() {
    alike("Sub8", "Sub16")
        .plan_becomes(Split)
        .fuse()
        .refuses("required sub-group size");
}

#[test]
fn subgroup_hetero() {
    two("Map", "Sub8", [all(), half()])
        .plan_becomes(Fused)
        .through_passes();
}

#[test]
fn private_via_call() {
    let chain = alike("Callee", "Map").private().plan_becomes(Internalized);
    chain.fuse().warns("addrspacecast").runs_right();
}

#[test]
fn padded_struct() {
    let padded = [
        [3, 0, 0, 0, 5, 0, 0, 0],
        7u64.to_le_bytes(),
        11u64.to_le_bytes(),
    ];
    let mut chain = alike("ByValue", "Map");
    chain.launches[0].2.push(Arg::Bytes(padded.concat()));
    chain.plan_becomes(Fused).through_passes();
}

#[test]
fn rounded_range() {
    let wrapper = "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1E8UsmRangeEE";
    let chain = [[X, T], [T, OUT]]
        .into_iter()
        .fold(nothing(), |chain, buffers| {
            let captures = Arg::Fields(buffers.map(Arg::from).to_vec());
            chain.then(wrapper, range(&[N], &[]), vec![size(N - 3), captures])
        });
    chain.plan_becomes(Fused).through_passes();
}

#[test]
fn unknown_kernel() {
    let mut chain = alike("Map", "Map");
    chain.launches[1].0 = "missing".to_owned();
    chain
        .plan_fails("`missing`")
        .request_fails("missing not present in the input module");
}

#[test]
fn truncated_module() {
    let mut chain = alike("Map", "Map");
    chain.source = Source::from_memory("cut", SourceKind::SpirV, &MODULE[..MODULE.len() / 8 * 4]);
    chain.plan_fails("cut short");
}

/// The JIT dies on an extension that its own compiler uses by default. All cases here have it.
#[test]
fn default_icpx_spirv() {
    assert_has(
        &String::from_utf8_lossy(MODULE),
        &["SPV_INTEL_memory_access_aliasing"],
    );
    alike("Map", "Sizes")
        .private()
        .plan_becomes(Internalized)
        .through_passes();
}
