//! The functions of the device that compiled kernels call, as those see them.

use fusion_llvm::{Attributes, Function, Ir, Module, Place};

macro_rules! services {
    ($($(#[$doc:meta])* $name:ident($parameters:literal) -> $result:literal;)*) => {
        /// A function of the device.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Service {
            $($(#[$doc])* $name),*
        }

        impl Service {
            pub const ALL: &[Self] = &[$(Self::$name),*];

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
        }
    };
}

services! {
    /// The address of the work-item's [`State`](super::State).
    State("") -> 'p';
    /// The same, for code that depends on how the range is cut into groups.
    GroupState("") -> 'p';
    /// Takes a meeting's number and position, then a value, an argument and a mask.
    Meet("iilll") -> 'l';
    /// Takes an address, a length, the pointer that the address came from, and 1 for a write.
    Admit("plpi") -> 'v';
    Tick("") -> 'v';
    Trap("") -> 'v';
    Unreachable("") -> 'v';
    /// The [`Region`](super::Region) that a pointer points into.
    Region("p") -> 'l';
    /// Takes a destination and a source, each with its stride in bytes, a count and an element size.
    Copy("plplll") -> 'v';
    /// Takes a format and packed arguments.
    Print("pp") -> 'v';
    /// Starts a message of which the kernel fills in this many bytes, and gives their address.
    /// The second argument is the table of formats.
    PrintRecord("lp") -> 'p';
    /// Starts a message that comes in pieces.
    PrintBegin("") -> 'v';
    /// Adds a number, or if the second argument is 1 the string at that address.
    PrintPiece("li") -> 'v';
    /// A number that grows.
    Clock("") -> 'l';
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
