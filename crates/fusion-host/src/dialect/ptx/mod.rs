//! Inline PTX without branches, such as CUDA's headers hold.

mod carry;
pub(super) mod cvt;
pub(super) mod float;
pub(super) mod integer;
pub(super) mod modifiers;
pub(super) mod thread;

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Type, TypeKind};

use self::cvt::Fp8;
use crate::abi::{Scope, Service};
use crate::library;
use crate::table::find;
use crate::term::{Call, Party, Term, width};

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
        predicates: HashSet::new(),
        carry: None,
    };
    // An input that is tied to an output has that output's number as its constraint.
    let constraints = call.constraints();
    let constraints = constraints
        .split(',')
        .filter(|constraint| !constraint.starts_with(['=', '~']));
    for (index, (constraint, arg)) in constraints.zip(call.args()).enumerate() {
        let name = format!("${}", constraint.parse().unwrap_or(outputs.len() + index));
        if arg.ty().int_bits() == Some(1) {
            block.predicates.insert(name.clone());
        }
        block.registers.insert(name, arg);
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
        if !statement.is_empty()
            && ![".reg", ".pragma"]
                .iter()
                .any(|it| statement.starts_with(it))
        {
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
    /// The registers among those that hold a truth.
    predicates: HashSet<String>,
    /// What the last instruction with `.cc` has left. One in other assembly cannot be read.
    carry: Option<Term<'a>>,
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
        Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ if text.starts_with('0') => u64::from_str_radix(&text, 8).ok(),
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
            "f32" | "tf32" => ir.float(),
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
                width(ty)?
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
        if ty == call.ir().int(1)
            && let Some(number) = integer(operand)
        {
            return Some(call.int(1, u64::from(number != 0)));
        }
        // A constant of 64 bits is rounded to the instruction's type.
        if ty == call.ir().float() && operand.starts_with("0d") {
            return Some(
                call.int(64, integer(operand)?)
                    .bits_as(call.ir().double())
                    .float(),
            );
        }
        let special = || {
            thread::register(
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
        if value.ty().int_bits() == Some(1) {
            self.predicates.insert(operand.to_owned());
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
        let base =
            if words.iter().any(|it| it.starts_with("shared")) && base.ty().int_bits().is_some() {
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
                .find([' ', '\t', '{', '[', '$'])
                .unwrap_or(statement.len()),
        );
        let (words, operands) = (name.split('.').collect::<Vec<_>>(), operands(rest));
        let is_no_type = |word: &&str| self.ty(word).is_none();
        modifiers::are_known(words[0], words[1..].iter().copied().filter(is_no_type))
            .then_some(())?;
        if let ["cvt", .., to, from] = words[..]
            && Fp8::of_pair(to).or(Fp8::of_pair(from)).is_some()
        {
            let (target, sources) = operands.split_first()?;
            let ty = call.ir().int(32);
            let sources = sources
                .iter()
                .map(|it| self.read(it, if from == "f32" { call.ir().float() } else { ty }));
            let sources = sources.collect::<Option<Vec<_>>>()?;
            return self.write(
                target,
                cvt::convert_pair(name, (to, from), &sources)?,
                guard,
            );
        }
        let effect = match (words[0], &operands[..], guard) {
            // Launches never overlap here, and a copy has ended before anything waits for it.
            ("prefetch" | "prefetchu" | "nanosleep" | "griddepcontrol", ..)
            | ("cp", [] | [_], _) => Some(call.nothing()),
            ("cp", ..) => Some(self.copy(&words, &operands, guard)?),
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
        if let ["add" | "sub" | "fma", .., "f32", "f16" | "bf16"] = words[..] {
            // The last source is as wide as the result, and the others are widened first.
            let args = (0..sources.len()).map(|index| match index + 1 == sources.len() {
                true => source(index, call.ir().float()),
                false => Some(source(index, ty)?.float()),
            });
            let result = float::float_instruction(name, &args.collect::<Option<Vec<_>>>()?)?;
            return self.write(target.trim(), result, guard);
        }
        // Only these others mix types.
        if types.len() > 1 && !["cvt", "set", "slct", "dp4a", "dp2a"].contains(&words[0]) {
            return None;
        }
        let result = match words[0] {
            "mov" | "cvta" => source(0, ty)?,
            "activemask" => Party::of(call, Scope::Subgroup).members(),
            // Only a cache reads it.
            "createpolicy" => call.int(64, 0),
            "selp" => source(2, truth)?.choose(source(0, ty)?, source(1, ty)?),
            "vote" => thread::vote(
                Party::masked(source(1, word)?.signed(false)),
                words.get(2)?,
                source(0, truth)?,
            )?,
            "shfl" => {
                let (value, valid) = thread::shuffle(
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
            "dp2a" => {
                let ir = call.ir();
                let halves = source(0, ir.int(16).vector(2))?.signed(types[0].1).lanes();
                let bytes = source(1, ir.int(8).vector(4))?.lanes();
                let pairs = halves.zip(bytes.skip(if words.contains(&"hi") { 2 } else { 0 }));
                pairs.fold(source(2, word)?, |sum, (x, y)| sum + x.int(32) * y.int(32))
            }
            "slct" => {
                let test = float::flush(name, source(2, ty)?);
                (test.at_least(0)).choose(source(0, types[0].0)?, source(1, types[0].0)?)
            }
            "testp" => float::test(words[1], source(0, ty)?)?,
            "cvt" if types.len() == 2 => {
                let (to, to_signed) = types[0];
                let values = (0..sources.len()).rev().map(|index| source(index, ty));
                let lanes = values
                    .collect::<Option<Vec<_>>>()?
                    .into_iter()
                    .flat_map(Term::lanes);
                call.vector(lanes.map(|x| cvt::convert(name, x, to.scalar(), to_signed)))
            }
            "set" | "setp" => {
                let flushed = |index| Some(source(index, ty)?.map(|x| float::flush(name, x)));
                let (x, y) = (flushed(0)?, flushed(1)?);
                let join = |own: Term<'a>| match *words.get(2)? {
                    "and" => Some(own & source(2, truth)?),
                    "or" => Some(own | source(2, truth)?),
                    "xor" => Some(own ^ source(2, truth)?),
                    _ => (sources.len() == 2).then_some(own),
                };
                let truths = x
                    .lanes()
                    .zip(y.lanes())
                    .map(|(x, y)| compare(words[1], x, y))
                    .collect::<Option<Vec<_>>>()?;
                let other = join(truths.get(1).copied().unwrap_or(!truths[0]))?;
                let truths = truths.into_iter().map(join).collect::<Option<Vec<_>>>()?;
                if words[0] == "setp" {
                    self.write(second.trim(), other, guard)?;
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
                let argument = |index| match (words[0], index) {
                    // Counts and positions of bits.
                    ("shl" | "shr" | "bfe" | "szext", 1..) | ("bfi", 2..) => {
                        Some(source(index, word)?.signed(false))
                    }
                    ("mad", 2) if words.contains(&"wide") => {
                        source(index, call.ir().int(2 * width(ty)?))
                    }
                    _ => source(index, ty),
                };
                let args = (0..sources.len())
                    .map(argument)
                    .collect::<Option<Vec<_>>>()?;
                if carry::is_used(&words) {
                    let (result, carry) = carry::apply(&words, &args, self.carry)?;
                    if words.contains(&"cc") {
                        self.carry = guard.is_none().then_some(carry);
                    }
                    result
                } else if ty.scalar().is_float() {
                    float::float_instruction(name, &args)?
                } else {
                    integer::apply(&words, &args)?
                }
            }
        };
        self.write(target.trim(), result, guard)
    }

    /// After the size come the bytes to read or a predicate that says none, and then a cache policy.
    fn copy(&self, words: &[&str], operands: &[&str], guard: Option<Term<'a>>) -> Option<Term<'a>> {
        let (call, word) = (self.call, self.call.ir().int(32));
        let count = operands.len() - usize::from(words.contains(&"L2::cache_hint"));
        let [to, from, size, rest @ ..] = &operands[..count] else {
            return None;
        };
        let size = self.read(size, word)?;
        let read = match rest {
            [] => size,
            [ignore] if self.predicates.contains(ignore.trim_start_matches('!')) => {
                size.unless(self.read(ignore, call.ir().int(1))?, 0)
            }
            [read] => self.read(read, word)?,
            _ => return None,
        };
        let (to, from) = (self.address(to, words)?, self.address(from, &[])?);
        let (to, read) = guard.map_or((to, read), |guard| {
            (guard.choose(to, call.scratch(16)), read.unless(!guard, 0))
        });
        thread::copy(to, from, size.constant()?, read)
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
                // Each lane of a vector is an atomic of its own.
                let lanes = (0..).zip(value(1)?.lanes()).map(|(index, operand)| {
                    let address = address.step(operand.ty(), self.call.int(64, index));
                    (words.iter()).find_map(|operation| thread::atomic(operation, address, operand))
                });
                self.call.vector(lanes.collect::<Option<Vec<_>>>()?)
            }
        };
        if at == 1 {
            self.write(operands[0], result.signed(signed), guard)
        } else {
            Some(())
        }
    }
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
