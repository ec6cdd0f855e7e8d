//! Loads, stores, atomics, and addresses between state spaces.
//!
//! An address in global, shared or local memory is the same number as on the device. One in constant
//! memory or among a kernel's parameters is always kept as a generic address, since fusing moves
//! what is there to global and to private memory.

use super::Outcome;
use super::body::Body;
use super::form::{Form, Type};
use super::ir::{GENERIC, GLOBAL, LOCAL, LONG, SHARED, TRUTH, Ty, Value, WORD};
use super::names::Meaning;
use super::operands::{Lane, undeclared};
use crate::words::listed;
use crate::{Operand, Term};

/// These change no value.
const HINTS: &str = "
    weak nc ca cs lu wb L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last
    L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B
    L2::cache_hint";

/// What the modifiers of an access say.
#[derive(Default)]
struct Access<'a> {
    space: u32,
    lanes: Option<u32>,
    is_volatile: bool,
    order: Option<&'static str>,
    scope: Option<&'static str>,
    /// The one modifier that is none of those.
    operation: Option<&'a str>,
}

/// LLVM's name for an order.
pub(super) fn order(word: &str) -> Option<&'static str> {
    Some(match word {
        "relaxed" => "monotonic",
        "acquire" => "acquire",
        "release" => "release",
        "acq_rel" => "acq_rel",
        "sc" => "seq_cst",
        _ => return None,
    })
}

/// LLVM's spelling of a scope.
pub(super) fn scope(word: &str) -> Option<&'static str> {
    Some(match word {
        "cta" => "syncscope(\"block\")",
        "cluster" => "syncscope(\"cluster\")",
        "gpu" => "syncscope(\"device\")",
        "sys" => "",
        _ => return None,
    })
}

fn whole_type(lanes: &[Lane], own: Type) -> String {
    match lanes.len() {
        1 => own.ty.to_string(),
        count => format!("<{count} x {}>", own.ty),
    }
}

impl<'a> Body<'_, 'a> {
    /// The address space in which addresses of a state space are kept.
    fn space(&self, word: &str) -> Option<u32> {
        Some(match word {
            "global" => GLOBAL,
            "shared" | "shared::cta" => SHARED,
            "local" | "param::func" => LOCAL,
            "param" if !self.function.is_kernel => LOCAL,
            "const" | "param" | "param::entry" => GENERIC,
            _ => return None,
        })
    }

    /// `None` if it has more than one modifier that is not known.
    fn access(&self, form: &Form<'a>) -> Option<Access<'a>> {
        let mut access = Access::default();
        for &word in &form.modifiers {
            match word {
                _ if let Some(space) = self.space(word) => access.space = space,
                "v2" | "v4" | "v8" => access.lanes = word[1..].parse().ok(),
                // These pass the multiprocessor's own cache, so they see other blocks' stores.
                "volatile" | "cg" | "cv" | "wt" => access.is_volatile = true,
                _ if word != "sc" && order(word).is_some() => access.order = order(word),
                _ if scope(word).is_some() => access.scope = scope(word),
                // LLVM's own sum of halves keeps denormals.
                "noftz" if form.only_type().is_some_and(|it| it.ty == Ty::Float(16)) => {}
                _ if listed(HINTS, word) => {}
                _ if access.operation.is_some() => return None,
                _ => access.operation = Some(word),
            }
        }
        Some(access)
    }

    /// The operands of an access, without the cache policy that may follow them.
    fn without_policy(form: &Form<'a>, count: usize) -> Outcome<&'a [Operand<'a>]> {
        let operands = &form.instruction.operands[..];
        match operands.len() == count + usize::from(form.has("L2::cache_hint")) {
            true => Ok(&operands[..count]),
            false => Err(form.miscounted(count)),
        }
    }

    /// The pointer to `bytes` at an address such as `[%rd1+8]`.
    fn pointer(&mut self, operand: &'a Operand<'a>, space: u32, bytes: u64) -> Outcome<Value<'a>> {
        let (base, offset) = match &operand.term {
            Term::Address(parts) if parts.len() == 1 => parts[0].base_and_offset(),
            Term::Element(name, index) => return Ok(self.element(name, index)?.pointer),
            _ => {
                return Err(format!(
                    "`{}` is not an address",
                    crate::error::excerpt(operand.text)
                ));
            }
        };
        if let Some(name) = base.name()
            && let Meaning::Place(place) = self.meaning(name)?.ok_or_else(|| undeclared(name))?
        {
            let end = u64::try_from(offset).ok().map(|it| it + bytes);
            if place.variable.space == "param" && (end.is_none() || end > place.variable.bytes()) {
                return Err(format!("the access is outside the parameter `{name}`"));
            }
            return Ok(self.code.offset(place.pointer, LONG.constant(offset)));
        }
        let (address, ty) = (self.fetch(base, LONG)?, Ty::Pointer(space));
        match address.ty.bits() {
            64 => {
                let address = self.code.fit(address, LONG, false);
                let start = self.code.cast("inttoptr", address, ty);
                Ok(self.code.offset(start, LONG.constant(offset)))
            }
            // The sum wraps at 32 bits.
            32 if matches!(space, SHARED | LOCAL) => {
                let address = self.code.fit(address, WORD, false);
                let address = self.code.binary("add", address, WORD.constant(offset));
                Ok(self.code.cast("inttoptr", address, ty))
            }
            bits => Err(format!(
                "kfuse cannot follow an address of {bits} bits into this memory"
            )),
        }
    }

    pub(super) fn load_or_store(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let access = self.access(form).filter(|it| it.operation.is_none());
        let (Some(access), Some(own)) = (access, form.only_type().filter(|it| it.ty != TRUTH))
        else {
            return Ok(false);
        };
        let (is_store, count) = (form.opcode == "st", access.lanes.unwrap_or(1));
        let (before, after) = match (access.order, access.scope) {
            (None, None) if access.is_volatile => ("volatile ", String::new()),
            (None, None) => ("", String::new()),
            (Some(order), Some(scope))
                if count == 1
                    && own.ty.bits() <= 64
                    && ["monotonic", if is_store { "release" } else { "acquire" }]
                        .contains(&order) =>
            {
                ("atomic ", format!(" {scope} {order}"))
            }
            _ => return Ok(false),
        };
        let operands = Self::without_policy(form, 2)?;
        let (address, data) = (
            &operands[usize::from(!is_store)],
            &operands[usize::from(is_store)],
        );
        let lanes = self.counted_lanes(data, count)?;
        // A lane that is left out is not accessed, and `[a].unified` is in other devices too.
        if address.term == Term::Other || count > 1 && lanes.iter().any(|it| it.is_sink()) {
            return Ok(false);
        }
        let bytes = u64::from(count * own.ty.bits() / 8);
        let pointer = self.pointer(address, access.space, bytes)?;
        // Addresses are passed on through these, which are easier to follow one by one.
        let is_apart = form.modifiers.iter().any(|it| it.starts_with("param"))
            || access.space == LOCAL && own.ty == LONG;
        let count = if is_apart { 1 } else { lanes.len() };
        let bytes = count as u64 * u64::from(own.ty.bits() / 8);
        for (index, lanes) in (0u64..).zip(lanes.chunks(count)) {
            let pointer = self.code.offset(pointer, LONG.constant(index * bytes));
            let place = format!("{pointer}{after}, align {bytes}");
            match is_store {
                true => self.store_lanes(lanes, own, (before, &place))?,
                false => self.load_lanes(lanes, own, (before, &place))?,
            }
        }
        Ok(true)
    }

    /// `kind` and `place` are the text before and after the value.
    fn store_lanes(
        &mut self,
        lanes: &[Lane<'a>],
        own: Type,
        (kind, place): (&str, &str),
    ) -> Outcome {
        let (ty, mut whole) = (whole_type(lanes, own), "poison".to_owned());
        for (index, &lane) in lanes.iter().enumerate() {
            let value = self.read_low(lane, own.ty)?;
            let insert = format_args!("insertelement {ty} {whole}, {value}, i32 {index}");
            whole = match lanes.len() {
                1 => format!("{value:#}"),
                _ => self.code.named(insert).to_string(),
            };
        }
        self.code
            .line(format_args!("store {kind}{ty} {whole}, {place}"));
        Ok(())
    }

    fn load_lanes(
        &mut self,
        lanes: &[Lane<'a>],
        own: Type,
        (kind, place): (&str, &str),
    ) -> Outcome {
        let ty = whole_type(lanes, own);
        let name = self.code.named(format_args!("load {kind}{ty}, {place}"));
        for (index, &lane) in lanes.iter().enumerate() {
            let extract = format_args!("extractelement {ty} {name}, i32 {index}");
            let value = match lanes.len() {
                1 => Value { ty: own.ty, name },
                _ => self.code.value(own.ty, extract),
            };
            self.write_extended(lane, value, own)?;
        }
        Ok(())
    }

    /// `atom` and `red`. Unless they say otherwise, they are relaxed and reach the device.
    pub(super) fn atomic(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let access = self
            .access(form)
            .filter(|it| it.lanes.is_none() && !it.is_volatile);
        let (Some(access), Some(own @ Type { ty, .. })) = (access, form.only_type()) else {
            return Ok(false);
        };
        let operation = match (access.operation, ty) {
            (Some("add"), Ty::Float(_)) => "fadd",
            (Some("cas"), Ty::Int(16 | 32 | 64)) => "cmpxchg",
            (Some(operation), WORD | LONG) => match operation {
                "add" | "and" | "or" | "xor" => operation,
                "exch" => "xchg",
                "min" => own.pick("min", "umin"),
                "max" => own.pick("max", "umax"),
                "inc" => "uinc_wrap",
                "dec" => "udec_wrap",
                _ => return Ok(false),
            },
            _ => return Ok(false),
        };
        let (first, compares) = (usize::from(form.opcode == "atom"), operation == "cmpxchg");
        let operands = Self::without_policy(form, first + 2 + usize::from(compares))?;
        let bytes = u64::from(ty.bits() / 8);
        let pointer = self.pointer(&operands[first], access.space, bytes)?;
        let operand = self.read(&operands[first + 1], ty)?;
        let order = access.order.unwrap_or("monotonic");
        let scope = access.scope.or(scope("gpu")).unwrap_or_default();
        let old = if compares {
            let new = self.read(&operands[first + 2], ty)?;
            let failure = if order.starts_with("acq") {
                "acquire"
            } else {
                "monotonic"
            };
            let both = self.code.named(format_args!(
                "cmpxchg {pointer}, {operand}, {new} {scope} {order} {failure}, align {bytes}"
            ));
            (self.code).value(ty, format_args!("extractvalue {{ {ty}, i1 }} {both}, 0"))
        } else {
            let update = format!("{operation} {pointer}, {operand} {scope} {order}");
            (self.code).value(ty, format_args!("atomicrmw {update}, align {bytes}"))
        };
        if first == 1 {
            self.write(&operands[0], old)?;
        }
        Ok(true)
    }

    /// `cvta` and `isspacep`.
    pub(super) fn address_space(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let generic = Ty::Pointer(GENERIC);
        let [word] = form.without(&["to"])[..] else {
            return Ok(false);
        };
        // Here `.param` is a kernel's, in whichever function.
        let Some(space) = self.space(if word == "param" {
            "param::entry"
        } else {
            word
        }) else {
            return Ok(false);
        };
        if form.opcode == "isspacep" {
            let name = match space {
                GLOBAL => "global",
                SHARED => "shared",
                LOCAL => "local",
                _ => {
                    return Err(
                        "kfuse cannot answer that, since fusing moves such memory".to_owned()
                    );
                }
            };
            let (to, [address]) = self.sources(form, [LONG])?;
            let pointer = self.code.cast("inttoptr", address, generic);
            let truth = (self.code).intrinsic(&format!("nvvm.isspacep.{name}"), TRUTH, &[pointer]);
            return self.write(to, truth).map(|()| true);
        }
        if form.only_type().is_none_or(|it| it.ty != LONG) {
            return Err("a generic address has 64 bits".to_owned());
        }
        let (from, into) = match form.has("to") {
            true => (generic, Ty::Pointer(space)),
            false => (Ty::Pointer(space), generic),
        };
        let (to, [address]) = self.sources(form, [LONG])?;
        let pointer = self.code.cast("inttoptr", address, from);
        let pointer = self.code.cast("addrspacecast", pointer, into);
        let address = self.code.cast("ptrtoint", pointer, LONG);
        self.write(to, address).map(|()| true)
    }
}
