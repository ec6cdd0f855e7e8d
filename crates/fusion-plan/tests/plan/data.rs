use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use fusion_plan::{Buffer, ElementType, ErrorKind, Number};

use crate::parse;

fn buffer(name: &str, keys: &str) -> Buffer {
    parse(&format!("buffers.{name} = {{ {keys} }}"), &[])
        .unwrap()
        .buffers
        .remove(0)
}

fn numbers(ty: ElementType, bytes: &[u8]) -> Vec<f64> {
    let bits = |element: &[u8]| {
        element
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    };
    bytes
        .chunks(ty.size() as usize)
        .map(|element| Number::from_bits(bits(element), ty).to_f64())
        .collect()
}

fn initial(name: &str, keys: &str) -> Vec<f64> {
    let buffer = buffer(name, keys);
    numbers(buffer.ty, &buffer.initial_bytes().unwrap())
}

fn numpy(folder: &Path, script: &str) {
    let status = Command::new("python3")
        .arg("-c")
        .arg(format!("import numpy as np\n{script}"))
        .current_dir(folder)
        .status();
    assert!(
        status.unwrap().success(),
        "NumPy failed; `cargo xtask test` installs it"
    );
}

#[test]
fn constants_and_iota() {
    assert_eq!(initial("x", "type = 'f16', shape = 7, init = 1"), [1.0; 7]);
    assert_eq!(initial("x", "type = 'i64', shape = 3"), [0.0; 3]);
    assert_eq!(
        initial("x", "type = 'bf16', shape = [2, 2], init = 'iota'"),
        [0.0, 1.0, 2.0, 3.0]
    );
    assert_eq!(
        initial("x", "type = 'i8', shape = 130, init = 'iota'")[127..],
        [127.0, -128.0, -127.0]
    );
}

/// The values come from a separate implementation of the formulas in the manual.
#[test]
fn random_contents_never_change() {
    assert_eq!(
        initial("x", "type = 'u32', shape = 4, init = 'random'"),
        [20.0, 80.0, 64.0, 82.0]
    );
    assert_eq!(
        initial(
            "y",
            "type = 'f64', shape = 2, init = 'random', range = [-1, 3]"
        ),
        [2.5913317050934856, 1.5552071735676605]
    );
}

#[test]
fn random_contents_cover_their_range_and_stay_inside() {
    let distinct = |keys: &str| {
        let values = initial("x", &format!("shape = 4096, init = 'random', {keys}"));
        values
            .into_iter()
            .map(|x| (x * 128.0) as i64)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(distinct("type = 'i8', range = [-128, 128]").len(), 256);
    assert_eq!(distinct("type = 'i16', range = [-1, 1]"), [-128, 0].into());
    // Near 1, bf16 has steps of 1/128, so rounding alone would reach both ends.
    assert_eq!(
        distinct("type = 'bf16', range = [1.001, 1.03125]"),
        [129, 130, 131].into()
    );
    assert_eq!(
        distinct("type = 'bf16', range = [-1.03, -1]"),
        [-131, -130, -129].into()
    );
    let widest = initial(
        "x",
        "type = 'f64', shape = 64, init = 'random', range = [-1.7e308, 1.7e308]",
    );
    assert!(widest.iter().all(|x| x.abs() < 1.7e308));
}

#[test]
fn numpy_reads_what_is_written_and_the_reverse() {
    let folder = tempfile::tempdir().unwrap();
    let buffers = ElementType::ALL.map(|ty| {
        buffer(
            "x",
            &format!("type = '{ty}', shape = [2, 3, 4], init = 'iota'"),
        )
    });
    for each in &buffers {
        each.write_npy(
            &folder.path().join(format!("{}.npy", each.ty)),
            &each.initial_bytes().unwrap(),
        )
        .unwrap();
    }
    numpy(
        folder.path(),
        "
for name in 'i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64 bf16'.split():
    array, iota = np.load(f'{name}.npy'), np.arange(24).reshape(2, 3, 4)
    if name == 'bf16':
        assert ((array.astype('u4') << 16).view('f4') == iota).all()
        np.save(f'{name}-plain.npy', array.view('V2'))
    else:
        assert f'{array.dtype.kind}{array.itemsize * 8}' == name and (array == iota).all()
        np.save(f'{name}-plain.npy', array[None])
    np.save(f'{name}-fortran.npy', np.asfortranarray(array))
    np.save(f'{name}-big.npy', array.astype(array.dtype.newbyteorder('>')))
",
    );
    for each in &buffers {
        for form in ["plain", "fortran", "big"] {
            let read = each.read_npy(&folder.path().join(format!("{}-{form}.npy", each.ty)));
            assert_eq!(
                read.unwrap(),
                each.initial_bytes().unwrap(),
                "{} {form}",
                each.ty
            );
        }
    }
}

#[test]
fn an_unsuitable_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    let file = |descr: &str, shape: &str, data: usize| {
        let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
        [
            b"\x93NUMPY\x01\0",
            &(header.len() as u16).to_le_bytes()[..],
            header.as_bytes(),
            &vec![0; data],
        ]
        .concat()
    };
    let not_numbers = "is not a .npy file of plain numbers";
    for (bytes, message) in [
        (
            file("'<f8'", "(2, 3)", 48),
            "holds f64, but buffer `x` is f32",
        ),
        (file("'|O'", "(2, 3)", 48), "holds NumPy's type '|O'"),
        (
            file("'<f4'", "(3, 2)", 24),
            "has shape [3, 2], but buffer `x` has shape [2, 3]",
        ),
        (
            file("'<f4'", "(2, 3)", 23),
            "is cut short: it has 23 of 24 bytes",
        ),
        (file("'<f4'", "(4294967296, 4294967296)", 0), not_numbers),
        (file(&"[".repeat(2000), "(2, 3)", 24), not_numbers),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(), not_numbers),
        (b"1.0, 2.0, 3.0\n".to_vec(), not_numbers),
        (Vec::new(), not_numbers),
    ] {
        std::fs::write(&path, bytes).unwrap();
        let error = buffer("x", "type = 'f32', shape = [2, 3]")
            .read_npy(&path)
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Data);
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn a_full_disk_is_reported() {
    let error = buffer("x", "type = 'u8', shape = 1")
        .write_npy(Path::new("/dev/full"), &[0])
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Write);
}
