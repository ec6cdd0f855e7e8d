//! OpenCL C on every target.

use fusion_core::{Effect, Error, Touch};

use crate::pipeline::{ALL, AMDGCN, Job, NVPTX, SPIRV, assert_in_order};
use crate::run::noise;

#[test]
fn every_index_query_is_answered_with_or_without_a_known_range() {
    const SOURCE: &str = "kernel void k(global uint *out) {
        out += get_global_linear_id() * 30;
        for (uint d = 0; d < 4; d++) {
            *out++ = get_global_id(d);
            *out++ = get_local_id(d);
            *out++ = get_group_id(d);
            *out++ = get_global_size(d);
            *out++ = get_local_size(d);
            *out++ = get_num_groups(d);
            *out++ = get_global_offset(d);
        }
        *out++ = get_local_linear_id();
        *out++ = get_work_dim();
    }";
    let (global, local) = ([6, 4, 2, 1], [3, 2, 1, 1]);
    let expected: Vec<_> = (0..48)
        .flat_map(|item| {
            let id = [item % 6, item / 6 % 4, item / 24, 0];
            let along = (0..4).flat_map(move |d| {
                let (id, all, group) = (id[d], global[d], local[d]);
                [id, id % group, id / group, all, group, all / group, 0]
            });
            along
                .chain([id[0] % 3 + id[1] % 2 * 3, 3])
                .map(|answer| answer as u32)
        })
        .collect();
    let sizes = (&global[..3], &local[..3]);
    for target in ALL {
        let job = Job::opencl(target, SOURCE);
        assert_eq!(job.effects(), [], "{}", target.name());
        for job in [job.clone(), job.over(sizes.0, sizes.1)] {
            assert_eq!(
                job.run_on_host(sizes, &[9; 48 * 30]),
                expected,
                "{}",
                target.name()
            );
        }
    }
}

#[test]
fn ids_past_32_bits_do_not_wrap() {
    const SOURCE: &str = "kernel void k(global char *out) { out[get_global_id(0)] = 1; }";
    let lowered = |items| {
        Job::opencl(NVPTX, SOURCE)
            .over(&[items], &[1000])
            .finished_text()
    };
    assert_in_order(
        &lowered(4000),
        &["range(i32 0, 4)", "range(i32 0, 1000)", "mul nuw nsw i32"],
    );
    assert_in_order(
        &lowered(5_000_000_000),
        &["range(i32 0, 5000000)", "mul nuw nsw i64"],
    );
}

#[test]
fn accesses_and_index_arithmetic_become_instructions() {
    const SOURCE: &str = "kernel void k(global uint *w) {
        uint i = get_global_id(0);
        uint3 v = vload3(i, w + 1);
        vstore3((uint3)(min(v.x, v.y), max((int)v.x, (int)v.y), abs((int)v.z)), i, w + 1);
        vstore2((uint2)(clamp((int)i - 2, -1, 1), mad24(i, 3u, 4u)), i, w + 13);
        vstore_half(vload_half(0, (global half *)w) + i, i, (global half *)(w + 21));
        atomic_max((global int *)w + 23, v.x);
        atomic_min(w + 24, v.x);
        atomic_fetch_sub((global atomic_uint *)w + 25, i);
        atomic_cmpxchg(w + 26, 7, 8);
        atomic_inc(w + 27);
    }";
    let mut input = noise(28);
    (input[0], input[26]) = (0x3c00, 7);
    let mut expected = input.clone();
    for (i, &[x, y, z]) in input[1..13].as_chunks().0.iter().enumerate() {
        let larger = x.cast_signed().max(y.cast_signed()).cast_unsigned();
        expected[1 + 3 * i..][..3].copy_from_slice(&[
            x.min(y),
            larger,
            z.cast_signed().unsigned_abs(),
        ]);
        expected[13 + 2 * i] = (i as i32 - 2).clamp(-1, 1).cast_unsigned();
        expected[14 + 2 * i] = i as u32 * 3 + 4;
        expected[23] = expected[23]
            .cast_signed()
            .max(x.cast_signed())
            .cast_unsigned();
        expected[24] = expected[24].min(x);
    }
    // The halves 1, 2, 3 and 4.
    (expected[21], expected[22]) = (0x4000_3c00, 0x4400_4200);
    (expected[25], expected[26], expected[27]) = (input[25] - 6, 8, input[27] + 4);
    for target in ALL {
        let job = Job::opencl(target, SOURCE);
        let is_builtin = |line: &str| line.contains("call spir_func") && line.contains("@_Z");
        assert!(!job.raised_text().lines().any(is_builtin));
        assert!(job.effects().iter().all(|effect| *effect == Effect::Pure));
        assert_eq!(
            job.run_on_host((&[4], &[2]), &input),
            expected,
            "{}",
            target.name()
        );
        job.checked_assembly();
    }
    assert_eq!(
        Job::opencl(SPIRV, SOURCE).run_on_opencl((&[4], &[2]), &input),
        expected
    );
}

#[test]
fn the_calls_that_stay_say_what_they_do() {
    const SOURCE: &str = "float mystery(float) __attribute__((const));
    kernel void k(global float *f, global float4 *v) {
        f[0] = tgamma(f[0]);
        v[0] = sincos(v[0], v + 1);
        f[1] = sub_group_reduce_add(f[1]);
        f[2] = work_group_reduce_max(f[2]);
        printf(\"%f\\n\", f[3]);
        f[4] = mystery(f[4]);
    }";
    let writes = |argument, bytes| {
        Effect::Memory(vec![Touch {
            argument,
            bytes: Some(bytes),
            reads: false,
            writes: true,
        }])
    };
    let expected = [
        Effect::Pure,
        writes(1, 16),
        Effect::SubGroup,
        Effect::WorkGroup,
        Effect::Print,
        Effect::Unknown,
    ];
    for target in ALL {
        assert_eq!(
            Job::opencl(target, SOURCE).effects(),
            expected,
            "{}",
            target.name()
        );
    }
}

#[test]
fn an_indirect_call_is_unknown_and_unused_math_is_deleted() {
    const SOURCE: &str = "declare float @_Z4erfcf(float) convergent
    declare void @liar() memory(none) nounwind willreturn
    define void @body(ptr %callee) {
        %unused = call float @_Z4erfcf(float 1.0) convergent
        call void %callee()
        call void @liar()
        ret void
    }";
    for (target, convention) in [(SPIRV, "spir"), (NVPTX, "ptx"), (AMDGCN, "amdgpu")] {
        let source = SOURCE.replace("void @body", &format!("{convention}_kernel void @k"));
        assert_eq!(
            Job::ir(target, &source).effects(),
            [Effect::Unknown, Effect::Unknown]
        );
    }
}

const MATH: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global float *f, global float4 *v, global double *d, global half *h) {
    float whole;
    f[0] = exp(f[0]) + log(f[1]) + tanh(f[2]) + native_sin(f[3]) + fract(f[4], &whole) + whole;
    v[0] = normalize(v[0]) + ldexp(v[1], (int)f[5]) + clamp(v[2], 0.0f, 1.0f);
    d[0] = log(d[0]) + sqrt(d[1]);
    h[0] = sign(h[0]) + any(isnan(v[3]));
    printf(\"%s %f\\n\", \"f is\", f[0]);
}";

#[test]
fn math_and_printf_leave_nothing_undefined() {
    for target in ALL {
        let assembly = Job::opencl(target, MATH).checked_assembly();
        let is_foreign = |line: &&str| line.contains(" Import") || line.contains(".extern");
        let mut foreign = assembly.lines().filter(is_foreign);
        assert_eq!(foreign.find(|line| !line.contains("vprintf")), None);
    }
}

#[test]
fn the_output_is_the_same_every_time() {
    const SOURCE: &str = "kernel void k(global float *f) { f[get_global_id(0)] = erf(f[0]); }";
    for target in ALL {
        let job = Job::opencl(target, SOURCE);
        // The later ones are made by programs that were started ahead.
        let first = job.emit().unwrap();
        target.expect_emit(job.arch);
        assert_eq!(job.emit().unwrap(), first);
        assert_eq!(job.emit().unwrap(), first);
    }
}

#[test]
fn a_product_and_a_sum_that_may_not_contract_stay_apart() {
    const SOURCE: &str = "kernel void k(global float *f) {
        float t = f[0] * f[1];
        f[3] = t + f[2];
        f[4] = sqrt(f[4]) / f[5];
    }";
    let assembly = |target| Job::opencl(target, SOURCE).checked_assembly();
    assert!(assembly(SPIRV).contains("ContractionOff"));
    assert_in_order(
        &assembly(NVPTX),
        &["mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"],
    );
    assert_in_order(&assembly(AMDGCN), &["v_mul_f32", "v_add_f32"]);
}

#[test]
fn an_undefined_function_is_an_error_that_names_it() {
    const SOURCE: &str =
        "float mystery(float); kernel void k(global float *f) { *f = mystery(*f); }";
    for target in ALL {
        let error = Job::opencl(target, SOURCE).emit().unwrap_err();
        assert!(
            matches!(&error, Error::Unsupported(text) if text.contains("`mystery`")),
            "{error}"
        );
    }
}

#[test]
fn an_unknown_architecture_is_refused_with_the_known_ones() {
    for target in ALL {
        let Err(Error::BadInput(message)) = target.machine("sm_90 -x") else {
            panic!("{} took it", target.name());
        };
        assert_in_order(&message, &["`sm_90 -x`", target.default_arch()]);
    }
}

#[test]
fn other_architectures_get_valid_code() {
    const SOURCE: &str = "kernel void k(global float *f) { *f = sub_group_reduce_add(exp(*f)); }";
    for (target, arch) in [(SPIRV, "v1.2"), (NVPTX, "sm_120"), (AMDGCN, "gfx1201")] {
        let job = Job {
            arch,
            ..Job::opencl(target, SOURCE)
        };
        let expected = match arch {
            "v1.2" => "Version: 1.2",
            "sm_120" => ".target sm_120",
            _ => "ds_bpermute_b32",
        };
        assert_in_order(&job.checked_assembly(), &[expected]);
    }
}
