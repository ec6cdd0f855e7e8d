use fusion_plan::args::{Address, Bound, Parameter, bind};
use fusion_plan::{BufferId, ElementType};

fn bound(arg: &str, parameter: Parameter) -> Result<Bound, String> {
    let text = format!(
        "buffers.x = {{ type = 'f32', shape = 8 }}\nlaunch = [{{ kernel = 'k', global = 1, args = [{arg}] }}]"
    );
    let plan = crate::parse(&text, &[]).unwrap();
    let bound = bind(&plan, &plan.launches().next().unwrap().args, &[parameter]);
    bound
        .map(|mut bound| bound.remove(0))
        .map_err(|error| error.to_string())
}

fn plain(bytes: &[u8]) -> Result<Bound, String> {
    Ok(Bound::Bytes {
        bytes: bytes.into(),
        pointers: Vec::new(),
    })
}

#[test]
fn a_number_takes_the_type_of_its_parameter() {
    assert_eq!(
        bound("1", Parameter::Number(ElementType::F32)),
        plain(&1f32.to_le_bytes())
    );
    assert_eq!(bound("-2", Parameter::Integer(2)), plain(&[0xfe, 0xff]));
    assert_eq!(bound("65534", Parameter::Integer(2)), plain(&[0xfe, 0xff]));
    assert_eq!(
        bound("{ f16 = 1 }", Parameter::Integer(2)),
        plain(&[0, 0x3c])
    );
    assert_eq!(
        bound("{ fields = [3] }", Parameter::Integer(1)),
        plain(&[3])
    );
}

#[test]
fn a_number_is_never_reinterpreted() {
    for (arg, parameter, message) in [
        (
            "0.5",
            Parameter::Integer(4),
            "takes an integer of 32 bits, but the launch gives 0.5",
        ),
        (
            "65536",
            Parameter::Integer(2),
            "takes an integer of 16 bits, but the launch gives 65536",
        ),
        (
            "{ f32 = 1 }",
            Parameter::Integer(4),
            "but the launch gives the f32 1",
        ),
        (
            "{ i32 = 1 }",
            Parameter::Number(ElementType::F32),
            "takes f32, but the launch gives the i32 1",
        ),
        (
            "{ f64 = 1 }",
            Parameter::Word,
            "but the launch gives the f64 1",
        ),
        (
            "{ i64 = 1 }",
            Parameter::Opaque(Some(4)),
            "takes 4 bytes, but the launch gives 8",
        ),
        (
            "1",
            Parameter::Opaque(Some(4)),
            "state it, as in `{ i32 = 1 }`",
        ),
        (
            "0",
            Parameter::Pointer,
            "takes a buffer, but the launch gives the number 0",
        ),
        (
            "{ bytes = '0100000000000000' }",
            Parameter::Pointer,
            "takes a buffer",
        ),
        (
            "'x'",
            Parameter::Integer(8),
            "but the launch gives the buffer `x`",
        ),
    ] {
        let error = bound(arg, parameter).unwrap_err();
        assert!(
            error.starts_with("argument 1: ") && error.contains(message),
            "{error}"
        );
    }
}

#[test]
fn a_struct_of_one_pointer_may_be_passed_as_that_pointer() {
    assert_eq!(
        bound("{ fields = ['x'] }", Parameter::Pointer),
        bound("'x'", Parameter::Pointer)
    );
}

#[test]
fn tail_padding_may_be_left_out_but_not_fields() {
    let with_bytes = |count: u64| {
        let mut fields = vec![(0, Parameter::Integer(4)), (4, Parameter::Integer(2))];
        fields.extend((6..6 + count).map(|offset| (offset, Parameter::Integer(1))));
        Parameter::Aggregate {
            bytes: 6 + count,
            fields,
        }
    };
    assert_eq!(
        bound("{ fields = [1, 2] }", with_bytes(2)),
        plain(&[1, 0, 0, 0, 2, 0, 0, 0])
    );
    assert_eq!(
        bound("{ fields = [1, 2, 3, 4] }", with_bytes(2)),
        plain(&[1, 0, 0, 0, 2, 0, 3, 4])
    );
    assert!(bound("{ fields = [1] }", with_bytes(2)).is_err());
    assert!(bound("{ fields = [1, 2] }", with_bytes(6)).is_err());
}

#[test]
fn fields_of_an_unseen_type_are_laid_out_as_c_would() {
    let fields = "{ fields = [{ u8 = 1 }, [{ u8 = 2 }, { u32 = 3 }], { u16 = 4 }, { buffer = 'x', offset = 2 }] }";
    let mut bytes = vec![0; 24];
    (bytes[0], bytes[4], bytes[8], bytes[12]) = (1, 2, 3, 4);
    let pointers = vec![(
        16,
        Address {
            buffer: BufferId(0),
            offset: 8,
        },
    )];
    assert_eq!(
        bound(fields, Parameter::Opaque(Some(24))),
        Ok(Bound::Bytes { bytes, pointers })
    );
}
