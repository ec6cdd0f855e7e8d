//! OpenCL's sub-group and work-group functions, where kfuse builds them itself.

use crate::pipeline::{ALL, AMDGCN, Job, NVPTX};
use crate::run::noise;

/// Not a multiple of any width, so the last sub-group is short.
const ITEMS: usize = 76;
const SIZES: crate::run::Sizes = (&[38, 2], &[38, 2]);

fn source(results: &[&str]) -> String {
    let stores = results
        .iter()
        .map(|result| format!("*(w += {ITEMS}) = {result};"));
    format!(
        "kernel void k(global uint *w) {{ w += get_local_linear_id(); uint x = *w; {} }}",
        stores.collect::<String>()
    )
}

fn sum(words: &[u32]) -> u32 {
    words.iter().fold(0, |sum, word| sum.wrapping_add(*word))
}

fn signed_max(words: &[u32]) -> u32 {
    let signed = words.iter().map(|word| word.cast_signed());
    signed.max().unwrap_or(i32::MIN).cast_unsigned()
}

/// An expression, and its value from the inputs of those who take part and the item's place there.
type Case = (&'static str, fn(&[u32], usize) -> u32);

fn collectives() -> [Case; 7] {
    [
        ("@reduce_add(x)", |all, _| sum(all)),
        ("@reduce_min(x)", |all, _| *all.iter().min().unwrap()),
        ("@scan_inclusive_add(x)", |all, own| sum(&all[..=own])),
        ("@scan_exclusive_max((int)x)", |all, own| {
            signed_max(&all[..own])
        }),
        ("@reduce_add((ulong)x) >> 32", |all, _| {
            (all.iter().map(|&word| u64::from(word)).sum::<u64>() >> 32) as u32
        }),
        ("@reduce_max((float)(x >> 20))", |all, _| {
            all.iter().max().unwrap() >> 20
        }),
        ("2 * @any(x % 16 == 0) + @all(x % 16)", |all, _| {
            if all.iter().any(|word| word % 16 == 0) {
                2
            } else {
                1
            }
        }),
    ]
}

fn check(job: impl Fn(&str) -> Job, prefix: &str, cases: &[Case], width: usize) {
    let texts: Vec<_> = cases.iter().map(|(text, _)| *text).collect();
    let job = job(&source(&texts).replace('@', prefix));
    let input = noise((ITEMS * (cases.len() + 1)) as u32);
    let output = job.run_on_host(SIZES, &input);
    for ((text, value), got) in cases.iter().zip(output.chunks(ITEMS).skip(1)) {
        let parts = input[..ITEMS].chunks(width);
        let expected = parts.flat_map(|all| (0..all.len()).map(move |own| value(all, own)));
        assert_eq!(
            got,
            expected.collect::<Vec<_>>(),
            "{text} by {width} on {}",
            job.target.name()
        );
    }
}

#[test]
fn sub_groups_are_the_hardware_s_or_narrower() {
    let mut cases = collectives().to_vec();
    cases.extend::<[Case; 3]>([
        ("@broadcast(x, 3)", |all, _| all[3]),
        ("get_sub_group_local_id()", |_, own| own as u32),
        ("get_sub_group_size()", |all, _| all.len() as u32),
    ]);
    for (target, width) in [(NVPTX, 32), (NVPTX, 8), (AMDGCN, 64), (AMDGCN, 16)] {
        let job = |text: &str| Job {
            subgroup: Some(width),
            ..Job::opencl(target, text).over(SIZES.0, SIZES.1)
        };
        check(job, "sub_group_", &cases, width as usize);
    }
}

#[test]
fn work_group_functions_span_the_sub_groups() {
    let mut cases = collectives().to_vec();
    cases.push(("@broadcast(x, 33, 1)", |all, _| all[71]));
    check(
        |text| Job::opencl(NVPTX, text).over(SIZES.0, SIZES.1),
        "work_group_",
        &cases,
        ITEMS,
    );
    check(
        |text| Job::opencl(AMDGCN, text),
        "work_group_",
        &cases,
        ITEMS,
    );
}

#[test]
fn a_sub_group_wider_than_the_hardware_s_is_refused() {
    let job = Job::opencl(NVPTX, &source(&["sub_group_reduce_add(x)"])).over(&[64], &[64]);
    let error = Job {
        subgroup: Some(64),
        ..job
    }
    .emit()
    .unwrap_err();
    assert_eq!(
        error.to_string(),
        "`k` needs sub-groups of 64, but this architecture's have 32 lanes"
    );
}

#[test]
fn asynchronous_copies_arrive() {
    const SOURCE: &str = "kernel void k(global uint2 *w) {
        local uint2 tile[10];
        event_t done = async_work_group_strided_copy(tile, w, 10, 2, 0);
        wait_group_events(1, &done);
        done = async_work_group_copy(w + 20, tile, 10, 0);
        wait_group_events(1, &done);
    }";
    let input = noise(60);
    let expected: Vec<_> = input[..40]
        .chunks(4)
        .flat_map(|four| [four[0], four[1]])
        .collect();
    for target in ALL {
        let job = Job::opencl(target, SOURCE);
        assert_eq!(job.run_on_host((&[4], &[4]), &input)[40..], expected);
        job.checked_assembly();
    }
}

#[test]
fn a_shuffle_in_a_branch_names_only_the_lanes_that_take_it() {
    const SOURCE: &str = "kernel void k(global uint *w) {
        uint lane = get_sub_group_local_id(), v = w[lane];
        if (lane < 16) v += 1000 * sub_group_shuffle_xor(v, 1);
        for (uint round = 0; round < lane / 8; round++) v += sub_group_shuffle(v, lane | 7);
        w[lane] = sub_group_shuffle_xor(v, 16);
    }";
    let mut values: Vec<u32> = (0..32)
        .map(|lane| lane + if lane < 16 { 1000 * (lane ^ 1) } else { 0 })
        .collect();
    for round in 1..4 {
        let old = values.clone();
        (8 * round..32).for_each(|lane| values[lane] += old[lane | 7]);
    }
    let expected: Vec<_> = (0..32).map(|lane| values[lane ^ 16]).collect();
    let mut job = Job::opencl(NVPTX, SOURCE).over(&[32], &[32]);
    job.source
        .options
        .push("-cl-ext=+cl_khr_subgroup_shuffle".to_owned());
    let input: Vec<_> = (0..32).collect();
    assert_eq!(job.run_on_host((&[32], &[32]), &input), expected);
    // The last shuffle must wait for all lanes, however they come.
    let ptx = job.checked_assembly();
    let shuffles = ptx.lines().filter(|line| line.contains("shfl.sync"));
    assert_eq!(
        shuffles.filter(|line| line.ends_with("-1;")).count(),
        1,
        "{ptx}"
    );
}
