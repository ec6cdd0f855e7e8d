//! Makes the values that the client has given specialization constants their defaults.

use std::collections::{BTreeMap, HashMap};

use fusion_spirv::{Binary, op};

const DECORATION_SPEC_ID: u32 = 1;

const UNREAD: &str = "its program is not SPIR-V that kfuse can read";
const UNPLACED: &str = "its program has a specialization constant that kfuse cannot set";

pub fn apply(code: &[u8], values: &BTreeMap<u32, Vec<u8>>) -> Result<Vec<u8>, &'static str> {
    let binary = Binary::read(code).map_err(|_| UNREAD)?;
    let (mut changed, mut given) = (binary.header(), HashMap::new());
    let mut unplaced = values.clone();
    for (opcode, operands) in binary.instructions() {
        let (mut opcode, mut operands) = (opcode, operands.to_vec());
        match (opcode, &mut operands[..]) {
            (op::DECORATE, [id, DECORATION_SPEC_ID, number]) => {
                given.extend(values.get_key_value(number).map(|it| (*id, it)));
            }
            (
                op::SPEC_CONSTANT_TRUE | op::SPEC_CONSTANT_FALSE | op::SPEC_CONSTANT,
                [_, id, words @ ..],
            ) if let Some((number, value)) = given.get(id) => {
                let is_true = value.iter().any(|&byte| byte != 0);
                if opcode != op::SPEC_CONSTANT {
                    opcode = if is_true {
                        op::SPEC_CONSTANT_TRUE
                    } else {
                        op::SPEC_CONSTANT_FALSE
                    };
                } else if words.len() != value.len().div_ceil(4) {
                    return Err(UNPLACED);
                }
                // OpenCL's integers have no sign, so the bits above a narrow one are zeros.
                for (word, bytes) in words.iter_mut().zip(value.chunks(4)) {
                    *word = bytes
                        .iter()
                        .rfold(0, |word, &byte| word << 8 | u32::from(byte));
                }
                unplaced.remove(number);
            }
            _ => {}
        }
        changed.push(opcode, &operands);
    }
    unplaced
        .is_empty()
        .then(|| changed.to_bytes())
        .ok_or(UNPLACED)
}
