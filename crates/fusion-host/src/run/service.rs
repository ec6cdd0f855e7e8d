//! The functions of the device that compiled kernels call.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use fusion_llvm::{Attributes, Function, Ir, Module, Place};

use super::fault::Fault;
use super::fiber::{self, Pause};
use super::meeting::Arrival;
use super::print::{self, Message};
use super::worker::current;

macro_rules! services {
    ($($(#[$doc:meta])* $name:ident = $function:ident($parameters:literal) -> $result:literal;)*) => {
        /// A function of the device.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Service {
            $($(#[$doc])* $name),*
        }

        impl Service {
            pub fn symbol(self) -> &'static str {
                match self {
                    $(Self::$name => concat!("host.", stringify!($name))),*
                }
            }

            /// A letter for each type: `p`ointer, `i`32, `l` for i64, or `v`oid.
            fn signature(self) -> (&'static str, char) {
                match self {
                    $(Self::$name => ($parameters, $result)),*
                }
            }

            pub(super) fn imports() -> impl Iterator<Item = (&'static str, usize)> {
                [$((Self::$name.symbol(), $function as *const () as usize)),*].into_iter()
            }
        }
    };
}

services! {
    /// The address of the work-item's [`State`](super::State).
    State = state("") -> 'p';
    /// The same, for code that depends on how the range is cut into groups.
    GroupState = state("") -> 'p';
    /// Takes a meeting's number and position, then a value, an argument and a mask.
    Meet = meet("iilll") -> 'l';
    /// Takes an address, a length, the pointer that the address came from, and 1 for a write.
    Admit = admit("plpi") -> 'v';
    Tick = tick("") -> 'v';
    Trap = trap("") -> 'v';
    Unreachable = unreachable("") -> 'v';
    /// The [`Region`](super::Region) that a pointer points into.
    Region = region("p") -> 'l';
    /// Takes a destination and a source, each with its stride in bytes, a count and an element size.
    Copy = copy("plplll") -> 'v';
    /// Takes a format and packed arguments.
    Print = print("pp") -> 'v';
    /// Starts a message of which the kernel fills in this many bytes, and gives their address.
    /// The second argument is the table of formats.
    PrintRecord = print_record("lp") -> 'p';
    /// Starts a message that comes in pieces.
    PrintBegin = print_begin("") -> 'v';
    /// Adds a number, or if the second argument is 1 the string at that address.
    PrintPiece = print_piece("li") -> 'v';
    /// A number that grows.
    Clock = clock("") -> 'l';
}

impl Service {
    pub fn declare<'ctx>(self, module: &Module<'ctx>) -> Function<'ctx> {
        module.function(self.symbol()).unwrap_or_else(|| {
            let (ir, (parameters, result)) = (module.ir(), self.signature());
            let ty = |letter| match letter {
                'p' => ir.pointer(0),
                'i' => ir.int(32),
                'l' => ir.int(64),
                _ => ir.void(),
            };
            let function = module.add_function(
                self.symbol(),
                ty(result).function(&parameters.chars().map(ty).collect::<Vec<_>>()),
            );
            let attributes = function.attributes(Place::Function);
            attributes.set_flag("nounwind");
            match self {
                Self::State | Self::GroupState => mark_pure(attributes, ir),
                // A copy in each branch would count as another barrier.
                Self::Meet => attributes.set_flag("convergent"),
                Self::Trap | Self::Unreachable => ["noreturn", "cold"]
                    .into_iter()
                    .for_each(|flag| attributes.set_flag(flag)),
                _ => {}
            }
            function
        })
    }

    /// Whether `function` calls it directly.
    pub fn is_called_by(self, module: &Module, functions: &[Function]) -> bool {
        let calls = module
            .function(self.symbol())
            .map(Function::calls)
            .unwrap_or_default();
        calls
            .iter()
            .any(|call| functions.contains(&call.block().function()))
    }
}

/// Lets LLVM move, merge and drop the calls of a function.
pub(crate) fn mark_pure<'ctx>(attributes: Attributes<'ctx>, ir: Ir<'ctx>) {
    attributes.add(ir.attribute("memory", 0));
    ["nounwind", "willreturn", "speculatable"]
        .into_iter()
        .for_each(|flag| attributes.set_flag(flag));
}

extern "C" fn state() -> usize {
    current(|worker| worker.state_address())
}

extern "C" fn meet(number: u32, position: u32, value: u64, argument: u64, mask: u64) -> u64 {
    let meeting = current(|worker| worker.job.code.facts.meetings[number as usize]);
    fiber::pause(Pause::Waiting(Arrival {
        meeting,
        position,
        value,
        argument,
        mask,
    }))
}

extern "C" fn admit(address: usize, length: usize, origin: usize, write: u32) {
    current(|worker| worker.admit(address, length, origin, write != 0));
}

extern "C" fn tick() {
    current(|worker| worker.tick());
}

extern "C" fn trap() {
    fiber::fail(Fault::Trap)
}

extern "C" fn unreachable() {
    fiber::fail(Fault::Unreachable)
}

extern "C" fn region(address: usize) -> u64 {
    current(|worker| worker.region(address)) as u64
}

extern "C" fn copy(
    to: usize,
    to_stride: usize,
    from: usize,
    from_stride: usize,
    count: usize,
    size: usize,
) {
    let checking = current(|worker| worker.job.order().is_some());
    for index in 0..count {
        let at = |start: usize, stride| start.wrapping_add(index.wrapping_mul(stride));
        if checking {
            admit(at(from, from_stride), size, from, 0);
            admit(at(to, to_stride), size, to, 1);
        }
        // SAFETY: these are the kernel's own accesses, made on its fiber, where a crash is caught.
        unsafe { libc::memmove(at(to, to_stride) as _, at(from, from_stride) as _, size) };
    }
}

extern "C" fn print(format: usize, arguments: usize) {
    // SAFETY: as for `copy`. Nothing is locked or borrowed meanwhile.
    let text = unsafe { print::packed(format, arguments) };
    current(|worker| {
        worker.begin_message(Message::None);
        worker.record.borrow_mut().printed.extend(text);
    });
}

extern "C" fn print_record(size: usize, formats: usize) -> usize {
    // SAFETY: as for `print`.
    let formats = String::from_utf8_lossy(&unsafe { print::string(formats) }).into_owned();
    // A null pointer tells the kernel that there is no room.
    if size > 1 << 20 {
        return 0;
    }
    let mut bytes = vec![0; size];
    let address = bytes.as_mut_ptr() as usize;
    current(|worker| worker.begin_message(Message::Record { bytes, formats }));
    address
}

extern "C" fn print_begin() {
    current(|worker| worker.begin_message(Message::Pieces(Vec::new())));
}

extern "C" fn print_piece(value: usize, is_string: u32) {
    let piece = if is_string == 0 {
        value.to_le_bytes().to_vec()
    } else {
        // SAFETY: as for `print`.
        unsafe { print::string(value) }
    };
    current(|worker| {
        if let Message::Pieces(pieces) = &mut *worker.message.borrow_mut() {
            pieces.push(piece);
        }
    });
}

extern "C" fn clock() -> u64 {
    static TICKS: AtomicU64 = AtomicU64::new(0);
    TICKS.fetch_add(1000, Ordering::Relaxed)
}
