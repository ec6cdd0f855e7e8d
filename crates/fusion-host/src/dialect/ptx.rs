//! Inline PTX without branches, such as CUDA's headers hold.

use std::collections::HashMap;

use fusion_llvm::{Type, TypeKind};

use super::nvptx;
use super::{Call, Party, Term, find};
use crate::library::{self, Rounding};
use crate::run::{Scope, Service};

/// Runs through the statements, keeping the value of each register.
pub(super) fn lower<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    let outputs = match call.result().kind() {
        TypeKind::Void => Vec::new(),
        TypeKind::Struct(fields) => fields,
        _ => vec![call.result()],
    };
    let mut block = Block {
        call,
        registers: HashMap::new(),
    };
    // An input that is tied to an output has that output's number as its constraint.
    let constraints = call.constraints();
    let constraints = constraints
        .split(',')
        .filter(|constraint| !constraint.starts_with(['=', '~']));
    for (index, (constraint, arg)) in constraints.zip(call.args()).enumerate() {
        block.registers.insert(
            format!("${}", constraint.parse().unwrap_or(outputs.len() + index)),
            arg,
        );
    }
    let code: Vec<_> = call
        .name()
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default())
        .collect();
    // LLVM escapes braces as `$(` and `$)`.
    let code = code.join(" ").replace("$(", "{").replace("$)", "}");
    for statement in code
        .split(';')
        .map(|statement| statement.trim_start_matches([' ', '\t', '{', '}']).trim())
    {
        if !statement.is_empty() && !statement.starts_with(".reg") {
            block.statement(statement)?;
        }
    }
    let values = outputs
        .iter()
        .enumerate()
        .map(|(index, &ty)| block.read(&format!("${index}"), ty))
        .collect::<Option<Vec<_>>>()?;
    Some(match values[..] {
        [] => call.nothing(),
        [only] => only,
        _ => call.structure(&values),
    })
}

struct Block<'a> {
    call: &'a Call<'a>,
    registers: HashMap<String, Term<'a>>,
}

/// Splits at the commas that are outside braces.
fn operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && depth == 0
    };
    text.split(is_separator)
        .map(str::trim)
        .filter(|operand| !operand.is_empty())
        .collect()
}

fn list(operand: &str) -> Option<Vec<&str>> {
    Some(operands(operand.strip_prefix('{')?.strip_suffix('}')?))
}

fn integer(text: &str) -> Option<u64> {
    let text = text.trim().trim_end_matches('U').to_lowercase();
    match text.split_at_checked(2) {
        Some(("0x" | "0f" | "0d", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => text.parse::<i128>().ok().map(|number| number as u64),
    }
}

impl<'a> Block<'a> {
    /// The type that a word such as `s32` or `f16x2` names, and whether it is signed.
    fn ty(&self, word: &str) -> Option<(Type<'a>, bool)> {
        let ir = self.call.ir();
        let ty = match word.trim_end_matches("x2") {
            "pred" => ir.int(1),
            "f16" => ir.half(),
            "bf16" => ir.bfloat(),
            "f32" => ir.float(),
            "f64" => ir.double(),
            word => ir.int(
                word.strip_prefix(['b', 's', 'u'])?
                    .parse()
                    .ok()
                    .filter(|bits| [8, 16, 32, 64].contains(bits))?,
            ),
        };
        Some((
            if word.ends_with("x2") {
                ty.vector(2)
            } else {
                ty
            },
            word.starts_with('s'),
        ))
    }

    fn read(&self, operand: &str, ty: Type<'a>) -> Option<Term<'a>> {
        let call = self.call;
        if let Some(parts) = list(operand) {
            let part = call.ir().int(
                super::width(ty)?
                    .checked_div(parts.len() as u32)
                    .filter(|&bits| bits > 0)?,
            );
            return Some(
                call.vector(
                    parts
                        .iter()
                        .map(|name| self.read(name, part))
                        .collect::<Option<Vec<_>>>()?,
                )
                .bits_as(ty),
            );
        }
        if let Some(negated) = operand.strip_prefix('!') {
            return Some(!self.read(negated, ty)?);
        }
        let special = || {
            nvptx::register(
                call,
                if operand == "WARP_SZ" {
                    "warpsize"
                } else {
                    operand.strip_prefix('%')?
                },
            )
        };
        let bits = self
            .registers
            .get(operand)
            .copied()
            .or_else(|| Some(call.int(64, integer(operand)?)))
            .or_else(special);
        bits.map(|bits| bits.bits_as(ty))
            .or_else(|| Some(call.term(ty.zero()).number(operand.parse::<f64>().ok()?)))
    }

    fn write(&mut self, operand: &str, value: Term<'a>, guard: Option<Term<'a>>) -> Option<()> {
        if let Some(parts) = list(operand) {
            let count = parts.len() as u32;
            let value = value.bits_as(
                self.call
                    .ir()
                    .int(value.width().checked_div(count).filter(|&bits| bits > 0)?)
                    .vector(count),
            );
            return parts
                .into_iter()
                .zip(value.lanes())
                .try_for_each(|(name, lane)| self.write(name, lane, guard));
        }
        // A register may be wider than a signed value in it.
        let value = if value.ty().int_bits().is_some() {
            value.int(64)
        } else {
            value
        };
        let kept = guard
            .zip(self.read(operand, value.ty()))
            .map_or(value, |(guard, old)| guard.choose(value, old));
        self.registers.insert(operand.to_owned(), kept);
        Some(())
    }

    /// The pointer that `[register + offset]` means.
    fn address(&self, operand: &str, words: &[&str]) -> Option<Term<'a>> {
        let inside = operand.strip_prefix('[')?.strip_suffix(']')?;
        let (base, offset) = inside.split_once('+').unwrap_or((inside, "0"));
        let base = *self.registers.get(base.trim())?;
        // A 32-bit address in shared memory is the low half of the whole one.
        let base = if words.contains(&"shared") && base.ty().int_bits().is_some() {
            self.call.nearest_address(self.call.local_memory(), base)
        } else {
            base
        };
        Some(base.step(self.call.ir().int(8), self.call.int(64, integer(offset)?)))
    }

    fn statement(&mut self, statement: &str) -> Option<()> {
        let call = self.call;
        let (guard, statement) = match statement
            .strip_prefix('@')
            .and_then(|rest| rest.split_once(char::is_whitespace))
        {
            Some((predicate, rest)) => (Some(self.read(predicate, call.ir().int(1))?), rest.trim()),
            None => (None, statement),
        };
        let (name, rest) = statement.split_at(
            statement
                .find([' ', '\t', '{', '$'])
                .unwrap_or(statement.len()),
        );
        let (words, operands) = (name.split('.').collect::<Vec<_>>(), operands(rest));
        let effect = match (words[0], &operands[..], guard) {
            ("prefetch" | "prefetchu" | "nanosleep" | "pragma", ..) => Some(call.nothing()),
            ("membar" | "fence", ..) => Some(call.fence()),
            ("trap", _, None) => Some(call.service(Service::Trap, &[])),
            ("bar", [mask], None) if words.contains(&"warp") => {
                Some(Party::masked(self.read(mask, call.ir().int(32))?).wait())
            }
            ("bar" | "barrier", [_], None) if words.contains(&"sync") => Some(call.barrier()),
            _ => None,
        };
        if effect.is_some() {
            return Some(());
        }
        let types: Vec<_> = words[1..].iter().filter_map(|word| self.ty(word)).collect();
        let (&(ty, signed), (&target, sources)) = (types.last()?, operands.split_first()?);
        if ["ld", "ldu", "st", "atom", "red"].contains(&words[0]) {
            let lanes = words
                .iter()
                .find_map(|word| find(&[("v2", 2), ("v4", 4)], word));
            let ty = lanes.map_or(ty, |lanes| {
                ty.scalar()
                    .vector(lanes * call.term(ty.zero()).lane_count())
            });
            return self.access(&words, &operands, ty, signed, guard);
        }
        let (target, second) = target.split_once('|').unwrap_or((target, "_"));
        let source = |index: usize, ty| Some(self.read(sources.get(index)?, ty)?.signed(signed));
        let (word, truth) = (call.ir().int(32), call.ir().int(1));
        let result = match words[0] {
            "mov" | "cvta" => source(0, ty)?,
            "activemask" => Party::of(call, Scope::Subgroup).members(),
            "selp" => source(2, truth)?.choose(source(0, ty)?, source(1, ty)?),
            "vote" => nvptx::vote(
                Party::masked(source(1, word)?.signed(false)),
                words.get(2)?,
                source(0, truth)?,
            )?,
            "shfl" => {
                let (value, valid) = nvptx::shuffle(
                    Party::masked(source(3, word)?),
                    words.get(2)?,
                    source(0, word)?,
                    source(1, word)?,
                    source(2, word)?,
                )?;
                self.write(second.trim(), valid, guard)?;
                value
            }
            "dp4a" => library::packed_dot(
                source(0, word)?.signed(types[0].1),
                source(1, word)?,
                source(2, word)?,
            ),
            "cvt" => {
                let values = (0..sources.len()).rev().map(|index| {
                    Some(convert(
                        name,
                        source(index, ty)?,
                        types[0].0.scalar(),
                        types[0].1,
                    ))
                });
                call.vector(values.collect::<Option<Vec<_>>>()?)
            }
            "set" | "setp" if sources.len() == 2 => {
                let (x, y) = (source(0, ty)?, source(1, ty)?);
                let truths = x
                    .lanes()
                    .zip(y.lanes())
                    .map(|(x, y)| compare(words[1], x, y))
                    .collect::<Option<Vec<_>>>()?;
                if words[0] == "setp" {
                    self.write(
                        second.trim(),
                        truths.get(1).copied().unwrap_or(!truths[0]),
                        guard,
                    )?;
                    truths[0]
                } else if types[0].0.scalar().is_float() {
                    call.vector(truths).to(types[0].0)
                } else {
                    call.vector(
                        truths
                            .iter()
                            .map(|truth| truth.signed(true).int(32 / truths.len() as u32)),
                    )
                }
            }
            _ => {
                let args = (0..sources.len())
                    .map(|index| source(index, ty))
                    .collect::<Option<Vec<_>>>()?;
                if ty.scalar().is_float() {
                    nvptx::float_instruction(name, &args)?
                } else {
                    integer_instruction(&words, &args)?
                }
            }
        };
        self.write(target.trim(), result, guard)
    }

    fn access(
        &mut self,
        words: &[&str],
        operands: &[&str],
        ty: Type<'a>,
        signed: bool,
        guard: Option<Term<'a>>,
    ) -> Option<()> {
        let at = usize::from(!["st", "red"].contains(&words[0]));
        let address = self.address(operands.get(at)?, words)?;
        // An access that is switched off goes to memory of its own.
        let address = guard.map_or(address, |guard| {
            guard.choose(address, self.call.scratch(64))
        });
        let value = |index: usize| Some(self.read(operands.get(at + index)?, ty)?.signed(signed));
        let result = match words[0] {
            "ld" | "ldu" => address.load(ty),
            "st" => address.store(value(1)?),
            _ if words.contains(&"cas") => address.compare_exchange(value(1)?, value(2)?).0,
            _ => {
                let operand = value(1)?;
                words
                    .iter()
                    .find_map(|operation| nvptx::atomic(operation, address, operand))?
            }
        };
        if at == 1 {
            self.write(operands[0], result.signed(signed), guard)
        } else {
            Some(())
        }
    }
}

fn convert<'a>(name: &str, x: Term<'a>, ty: Type<'a>, signed: bool) -> Term<'a> {
    let (rounding, has) = (Rounding::in_name(name), |word| {
        name.split('.').any(|other| other == word)
    });
    let to_whole = x.is_float() && ["rni", "rzi", "rmi", "rpi"].into_iter().any(has);
    let x = rounding
        .filter(|_| to_whole)
        .map_or(x, |rounding| rounding.whole(x));
    nvptx::finish(name, library::convert(x, ty, signed, has("sat"), rounding))
}

fn compare<'a>(relation: &str, x: Term<'a>, y: Term<'a>) -> Option<Term<'a>> {
    let unordered = x.is_nan() | y.is_nan();
    Some(match relation {
        "eq" => x.is(y),
        "ne" => x.below(y) | x.above(y),
        "lt" | "lo" => x.below(y),
        "le" | "ls" => x.at_most(y),
        "gt" | "hi" => x.above(y),
        "ge" | "hs" => x.at_least(y),
        "nan" => unordered,
        "num" => !unordered,
        _ => compare(relation.strip_suffix('u')?, x, y)? | unordered,
    })
}

fn integer_instruction<'a>(words: &[&str], args: &[Term<'a>]) -> Option<Term<'a>> {
    let (call, bits) = (args.first()?.call, args[0].width());
    // Carries, saturation and the modes of `prmt` are not kept.
    let (operation, variant) = match words {
        [operation, _] => (*operation, ""),
        [operation, variant, _] => (*operation, *variant),
        ["shf", direction, "wrap", _] => ("shf", *direction),
        _ => return None,
    };
    let too_far = |count: Term<'a>| count.int(32).signed(false).at_least(u64::from(bits));
    Some(match (operation, variant, args) {
        ("add", "", &[x, y]) => x + y,
        ("sub", "", &[x, y]) => x - y,
        ("mul", "lo", &[x, y]) => x * y,
        ("mul", "wide", &[x, y]) => x.int(2 * bits) * y,
        ("mad", "lo", &[x, y, z]) => x * y + z,
        ("mul" | "mad", "hi", _) => library::apply(call, &format!("{operation}_hi"), args)?,
        ("div", "", &[x, y]) => x / y,
        ("rem", "", &[x, y]) => x % y,
        ("and", "", &[x, y]) => x & y,
        ("or", "", &[x, y]) => x | y,
        ("xor", "", &[x, y]) => x ^ y,
        ("not", "", &[x]) => !x,
        ("neg", "", &[x]) => -x,
        ("shl", "", &[x, count]) => (x << count).unless(too_far(count), 0),
        ("shr", "", &[x, count]) => {
            (x >> count).unless(too_far(count), x >> u64::from(bits - 1) >> 1)
        }
        ("shf", "l", &[low, high, count]) => high.int_intrinsic("llvm.fshl", &[low, count]),
        ("shf", "r", &[low, high, count]) => high.int_intrinsic("llvm.fshr", &[low, count]),
        ("bfe", "", &[x, start, length]) => library::bit_field(x, start & 255, length & 255),
        ("prmt", "", &[low, high, selector]) => nvptx::permute(low, high, selector),
        ("lop3", "", &[x, y, z, table]) => {
            let pick =
                |row: u64, bit: u64, term: Term<'a>| if row >> bit & 1 == 1 { term } else { !term };
            let table = table.constant()?;
            (0..8)
                .filter(|row| table >> row & 1 == 1)
                .fold(x.number(0), |sum, row| {
                    sum | (pick(row, 2, x) & pick(row, 1, y) & pick(row, 0, z))
                })
        }
        (_, "", _) => {
            const FUNCTIONS: &[(&str, &str)] = &[
                ("min", "min"),
                ("max", "max"),
                ("abs", "abs"),
                ("clz", "clz"),
                ("popc", "popcount"),
                ("brev", "bit_reverse"),
                ("sad", "sad"),
            ];
            library::apply(call, find(FUNCTIONS, operation)?, args)?
        }
        _ => return None,
    })
}
