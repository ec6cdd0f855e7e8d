//! Tests of the devices: OpenCL on a real driver, and CUDA on a mock of one.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "opencl")]
mod opencl;

use std::path::Path;

use fusion_plan::Plan;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime");

fn plan(text: &str) -> Plan {
    Plan::parse(text, Path::new(FOLDER), &[]).unwrap()
}

#[test]
fn steps_keep_their_numbers_through_loops() {
    let plan = plan(
        "launch = [
            { external = 'a' },
            { repeat = 2, launch = [{ external = 'b' }, { repeat = 2, launch = [{ external = 'c' }] }] },
            { repeat = 9223372036854775807, launch = [{ repeat = 0, launch = [{ external = 'd' }] }] },
            { external = 'e' },
        ]",
    );
    let mut numbers = Vec::new();
    let walked = fusion_runtime::walk(&plan.steps, |number, step, _| {
        numbers.push(number);
        (plan.entries().nth(number - 1) == Some(step))
            .then_some(())
            .ok_or(number)
    });
    assert_eq!(walked, Ok(()));
    assert_eq!(numbers, [1, 2, 3, 3, 2, 3, 3, 5]);
}

/// What the tests of the two drivers share.
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod sessions {
    use fusion_plan::{BufferId, Number, Plan};
    use fusion_runtime::{Device, Session};

    pub fn start(device: &dyn Device, plan: &Plan) -> Box<dyn Session> {
        let mut session = device.load(plan).unwrap();
        for (index, buffer) in plan.buffers.iter().enumerate() {
            session
                .write(BufferId(index), &buffer.initial_bytes().unwrap())
                .unwrap();
        }
        session
    }

    pub fn contents(session: &mut dyn Session, plan: &Plan, name: &str) -> Vec<f64> {
        let id = plan.buffer_named(name).unwrap();
        let ty = plan.buffers[id.0].ty;
        let bits = |element: &[u8]| {
            element
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let bytes = session.read(id).unwrap();
        bytes
            .chunks(ty.size() as usize)
            .map(|element| Number::from_bits(bits(element), ty).to_f64())
            .collect()
    }

    pub fn check_steps_without_kernels(device: &dyn Device) {
        let plan = crate::plan(
            "buffers.a = { type = 'i8', shape = 5 }
             buffers.b = { type = 'f16', shape = 5 }
             buffers.c = { type = 'f32', shape = 5 }
             buffers.d = { type = 'f64', shape = 5 }
             buffers.e = { type = 'f64', shape = 5 }
             launch = [
                { fill = 'a', value = -3 }, { fill = 'b', value = 1.5 }, { fill = 'c', value = 7 }, { fill = 'd', value = 0.1 },
                { repeat = 2, launch = [{ external = 'double', reads = 'd', writes = 'd' }] },
                { copy = 'd', to = 'e' },
             ]",
        );
        let mut session = start(device, &plan);
        assert!(
            session
                .run()
                .unwrap_err()
                .to_string()
                .contains("external step `double`")
        );
        assert_eq!(
            contents(&mut *session, &plan, "a"),
            [0.0; 5],
            "a refusal runs nothing"
        );
        let mut double = |name: &str, session: &mut dyn Session| {
            assert_eq!(name, "double");
            let doubled = contents(session, &plan, "d")
                .into_iter()
                .flat_map(|x| (2.0 * x).to_le_bytes());
            session.write(BufferId(3), &doubled.collect::<Vec<_>>())
        };
        session.run_with(&mut double).unwrap();
        for (name, value) in [("a", -3.0), ("b", 1.5), ("c", 7.0), ("e", 0.4)] {
            assert_eq!(contents(&mut *session, &plan, name), [value; 5]);
        }
        assert_eq!(
            session.write(BufferId(0), &[0; 6]).unwrap_err().to_string(),
            "buffer `a` has 5 bytes, not 6"
        );
    }

    /// Loads `prefix` with one launch of each set of keys, and expects the message.
    pub fn check_refusals(device: &dyn Device, prefix: &str, cases: &[(&str, &str)]) {
        for (keys, message) in cases {
            let plan = crate::plan(&format!("{prefix}\nlaunch = [{{ {keys} }}]"));
            let error = device.load(&plan).err().expect(keys).to_string();
            assert!(
                error.starts_with("launch 1 (`") && error.contains(message),
                "{keys}: {error}"
            );
        }
    }
}
